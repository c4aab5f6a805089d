package golden

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/fcgi"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

func TestConfigs(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out whole races")
	}
	if limit := host.MaxOpenFiles(); limit < 4096 {
		t.Skipf("the configs are sized down to the limit of %d open files", limit)
	}
	// With a long or unusual TMPDIR, sockets would get a directory of their own.
	t.Setenv("TMPDIR", "/tmp")
	startRunningApps(t)
	// One CPU for the servers gives the same default workers on every machine.
	cpu := strconv.Itoa(slices.Max(host.AllowedCPUs()))
	var run record.Run
	must(t, json.Unmarshal(tooltest.Output(t, 0, "compare", everyVia, "--cpus", cpu, "--out", filepath.Join(t.TempDir(), "run"), "--json"), &run))

	got := map[string]string{}
	for _, c := range run.Groups[0].Contenders {
		if c.Status != record.StatusOK {
			t.Errorf("%s is %s: %s", c.Name, c.Status, c.Reason)
		}
		if len(c.Configs) > 0 {
			got[fileFor(c.Name)] = anywhere(joined(c.Configs))
		}
	}
	matches(t, "configs", got)
}

// startRunningApps serves the apps that the study gives by their URLs.
func startRunningApps(t *testing.T) {
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
	plain, secure := httptest.NewServer(hello), httptest.NewTLSServer(hello)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() { _ = fcgi.Serve(listener, hello) }()
	t.Setenv("RUNNING_HTTP", plain.URL)
	t.Setenv("RUNNING_HTTPS", secure.URL)
	t.Setenv("RUNNING_FCGI", "fcgi://"+listener.Addr().String())
}

var (
	privateDir = regexp.MustCompile("/[^\\s\"'`]*servebench-tmp-\\d+(/\\d+)?")
	port       = regexp.MustCompile(`(:|port = )(\d{4,5})\b`)
	asRoot     = regexp.MustCompile(`(?m)^user (root \S+;|= root)\n`)
	// nginx has a directive for HTTP/2 from 1.25.1 on, and a word in listen before.
	http2On = regexp.MustCompile(`( ssl)( backlog.*)\n *http2 on;`)
)

// anywhere takes out what depends on the machine. Directories and ports are
// numbered as they appear, so that it still shows which of them are the same.
func anywhere(text string) string {
	text = http2On.ReplaceAllString(asRoot.ReplaceAllString(text, ""), "$1 http2$2")
	seen := map[string][]string{}
	numbered := func(kind, value string) string {
		if !slices.Contains(seen[kind], value) {
			seen[kind] = append(seen[kind], value)
		}
		return kind + strconv.Itoa(slices.Index(seen[kind], value)+1)
	}
	text = privateDir.ReplaceAllStringFunc(text, func(dir string) string { return numbered("DIR", dir) })
	return port.ReplaceAllStringFunc(text, func(match string) string {
		parts := port.FindStringSubmatch(match)
		return parts[1] + numbered("PORT", parts[2])
	})
}
