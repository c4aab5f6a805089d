package report

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"strings"

	"github.com/servebench/servebench/internal/record"
)

//go:embed page/page.html page/page.css page/charts.js page/uplot
var assets embed.FS

// page.css has this many colours and page.html this many shapes. They share no
// factor, so that the pairs go on differing after the colours run out.
const (
	colours = 8
	shapes  = 7
)

func writeHTML(out *bytes.Buffer, run *record.Run) error {
	doc := build(run)
	doc.Sections = summariesFirst(doc.Sections)
	page, err := template.New("page.html").Funcs(template.FuncMap{
		"colour":    func(style int) int { return (style-1)%colours + 1 },
		"shape":     func(style int) int { return (style-1)%shapes + 1 },
		"lastLines": lastLines,
		"json": func(c *chart) (template.JS, error) {
			data, err := json.Marshal(c) // escapes <, so that no name can end the script element
			return template.JS(data), err
		},
	}).ParseFS(assets, "page/page.html")
	if err != nil {
		return err
	}
	script := "/*\n" + asset("uplot/LICENSE") + "\n*/\n" + asset("uplot/uPlot.iife.min.js") + "\n" + asset("charts.js")
	digest := sha256.Sum256([]byte(script))
	return page.Execute(out, map[string]any{
		"Doc":    doc,
		"Style":  template.CSS(asset("uplot/uPlot.min.css") + "\n" + asset("page.css")),
		"Script": template.JS(script),
		// The browser itself then refuses any request, and any script but ours.
		"Policy": fmt.Sprintf("default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-%s'", base64.StdEncoding.EncodeToString(digest[:])),
	})
}

// asset drops carriage returns, as a browser does before it checks a script's hash.
func asset(name string) string {
	data, err := assets.ReadFile("page/" + name)
	if err != nil {
		panic(err) // embedded at build time
	}
	return strings.ReplaceAll(string(data), "\r", "")
}
