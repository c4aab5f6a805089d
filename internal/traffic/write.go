package traffic

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/load"
)

// A file to edit has an even selection of a route's samples, within these bounds on each route and on all.
const (
	writtenSamples = 1000
	writtenBytes   = 8 << 20
	writtenValues  = 150_000
)

// YAML writes the routes as a traffic file.
func (r *Recording) YAML() []byte {
	var out bytes.Buffer
	for _, sentence := range append([]string{r.Summary()}, r.Omissions()...) {
		fmt.Fprintf(&out, "# %s\n", format.Printable(sentence, false))
	}
	out.WriteString("# A weight is a route's share of the requests. Each request is one of its samples, as recorded.\n" +
		"# For changing values, replace those by a path such as \"/items/{{int 1 1000}}\".\nroutes:\n")
	for _, route := range r.Routes {
		fmt.Fprintf(&out, "  - name: %s\n    weight: %.0f\n", strconv.Quote(route.Name), route.Weight)
		if route.Method != "GET" {
			fmt.Fprintf(&out, "    method: %s\n", strconv.Quote(route.Method))
		}
		if len(route.Header) > 0 {
			out.WriteString("    headers:\n")
			for _, line := range headerLines(route.Header) {
				fmt.Fprintf(&out, "      - %s\n", line)
			}
		}
		writeSamples(&out, route.Samples, len(r.Routes))
	}
	return out.Bytes()
}

// filledIn matches text that would not be read back as it is, outside a sample.
var filledIn = regexp.MustCompile(`\{[{A-Za-z_]`)

func writeSamples(out *bytes.Buffer, samples []load.Sample, routes int) {
	if s := samples[0]; len(samples) == 1 && len(s.Header) == 0 && utf8.Valid(s.Body) && !filledIn.MatchString(s.Path+" "+string(s.Body)) {
		fmt.Fprintf(out, "    path: %s\n", strconv.Quote(s.Path))
		if len(s.Body) > 0 {
			fmt.Fprintf(out, "    body: %s\n", strconv.Quote(string(s.Body)))
		}
		return
	}
	size, values := 0, 0
	for _, s := range samples {
		size, values = size+len(sampleText(s)), values+1+len(s.Header)+6*min(1, len(s.Header)+len(s.Body))
	}
	count := max(1, min(len(samples), writtenSamples, len(samples)*writtenBytes/routes/size, len(samples)*writtenValues/routes/values))
	if count < len(samples) {
		fmt.Fprintf(out, "    # These are %s of %s. Fewer values stay in a cache more easily; the original file has them all.\n", format.Count(count), format.Count(len(samples)))
	}
	texts := make([]string, count)
	for i := range texts {
		texts[i] = sampleText(samples[i*len(samples)/count])
	}
	// Bare paths take one line, so that the routes stay in view.
	if line := strings.Join(texts, ", "); !strings.Contains(line, `{path: "`) {
		fmt.Fprintf(out, "    samples: [%s]\n", line)
	} else {
		fmt.Fprintf(out, "    samples:\n      - %s\n", strings.Join(texts, "\n      - "))
	}
}

func sampleText(s load.Sample) string {
	if len(s.Header)+len(s.Body) == 0 {
		return strconv.Quote(s.Path)
	}
	text := "{path: " + strconv.Quote(s.Path)
	if len(s.Header) > 0 {
		text += ", headers: [" + strings.Join(headerLines(s.Header), ", ") + "]"
	}
	switch {
	case !utf8.Valid(s.Body):
		text += ", body_base64: " + strconv.Quote(base64.StdEncoding.EncodeToString(s.Body))
	case len(s.Body) > 0:
		text += ", body: " + strconv.Quote(string(s.Body))
	}
	return text + "}"
}

func headerLines(headers []load.Header) (lines []string) {
	for _, h := range headers {
		lines = append(lines, strconv.Quote(h.Name+": "+h.Value))
	}
	return lines
}
