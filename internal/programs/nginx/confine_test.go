package nginx

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/programs/program"
)

var spec = program.Spec{Workers: 1, OpenFiles: 1024, Control: "/c.sock", BuildInfo: "--with-http_stub_status_module"}

func count(directives []directive, name string) (n int) {
	for _, d := range directives {
		if d.name == name {
			n++
		}
	}
	return n
}

func TestConfineSeesThroughQuotesAndComments(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	pieces := []string{"pid /run/a.pid;", "daemon\non;", "# pid x; http {\n", "# it's }\r\n", `env "a;}";`, `env 'pid "';`, `env ${a}b#c;`, "\n", "\t"}
	some := func(pieces []string) (text string) {
		for range random.IntN(5) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 500 {
		config := some(pieces) + "http{" + some(pieces[2:]) + "server { marker; }}" + some(pieces)
		got, counts := confine(config, spec)
		top := outline(got)
		http, _ := find(top, "http")
		line := func(text string) int { return strings.Count(text[:strings.Index(text, "marker")], "\n") }
		if !counts || count(top, "pid") != 1 || count(top, "daemon") != 1 || count(top, "events") != 1 ||
			count(http.inside, "server") != 2 || strings.Contains(got, "/run/") || line(got) != line(config) {
			t.Fatalf("%q became %q", config, got)
		}
	}
}

func FuzzConfine(f *testing.F) {
	f.Add("pid a; http { server { listen 1; } }")
	f.Fuzz(func(t *testing.T, config string) {
		if got, _ := confine(config, spec); !strings.Contains(got, "daemon off;") {
			t.Errorf("%q became %q", config, got)
		}
	})
}

func TestVersionsCompareByNumber(t *testing.T) {
	for build, want := range map[string]bool{
		"nginx version: nginx/1.9.15": false, "nginx version: nginx/1.25.0 (Ubuntu)": false,
		"nginx version: openresty/1.25.3.1": true, "nginx version: nginx/1.25.1": true, "": true,
	} {
		if (program.Spec{BuildInfo: build}).AtLeast(1, 25, 1) != want {
			t.Errorf("%q: want %v", build, want)
		}
	}
}
