package study

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/servebench/servebench/load"
)

// desk writes files into a new directory, and returns it.
func desk(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
			t.Fatal("cannot write", name, err)
		}
	}
	return dir
}

func readTraffic(t *testing.T, text string) (*Traffic, error) {
	t.Helper()
	dir := desk(t, map[string]string{"traffic": text, "users.csv": "name,password\nann,pw\n", "bad.csv": "a,b\n1\n"})
	return ReadTraffic(filepath.Join(dir, "traffic"), Request{})
}

func mustReadTraffic(t *testing.T, text string) *Traffic {
	t.Helper()
	traffic, err := readTraffic(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return traffic
}

func TestTheManualsTrafficIsRead(t *testing.T) {
	page, _ := os.ReadFile("../../docs/traffic.md")
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	validate := validator(t)
	var got []string
	for _, example := range examples {
		traffic := mustReadTraffic(t, example[1])
		got = append(got, fmt.Sprint(traffic.Routes, traffic.LogsIn))
		if err := validate([]byte("apps: {command: x}\ntraffic:\n  " + strings.ReplaceAll(example[1], "\n", "\n  "))); err != nil {
			t.Error(err)
		}
	}
	if want := "[[{item 80} {order 15} {report 5}] false [{GET /admin/auth/user/{{int 1 300}}/change/ 3} {GET /admin/ 1}] true]"; fmt.Sprint(got) != want {
		t.Error(got)
	}
}

func TestAProxyMustAllowForTheLoginToo(t *testing.T) {
	traffic := mustReadTraffic(t, "login: {path: /login, body: abc, headers: {api_key: x}}\nroutes: [{path: /}]")
	if largest, underscores := (Request{Traffic: traffic}).Extremes(); largest != 3 || !underscores {
		t.Error(largest, underscores)
	}
}

func TestBadTrafficIsRefusedAtItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"routes:":                                             "has no routes",
		"routes:\n- path: /a\n- wieght: 2":                    `traffic:3:3: unknown key "wieght"; did you mean "weight"`,
		"routes:\n- {path: /a, weight: 0}":                    "not a weight",
		"routes:\n- {}\n- path: /{{token}}":                   "traffic:3:3: route GET /{{token}}: {{token}} is not a value",
		"routes: [{name: a}, {name: a}]":                      "two routes",
		"routes: [{path: /a, samples: [/b]}]":                 "keep one",
		"routes: [{samples: [b]}]":                            "start it with /",
		"routes: [{http2: true}, {}]":                         "belong to a connection",
		"routes: [{capture: {a: (b)}}]":                       `unknown key "capture"`,
		"login:\n- capture: {a: b}\nroutes: [{}]":             "traffic:2:3: step 1 of the login: a has a regular expression with no group",
		"data: {u: users.csv}\nroutes: [{path: '/{{u.id}}'}]": `no column "id"`,
		"data: {u: bad.csv}\nroutes: [{}]":                    "bad.csv: line 2 has 1 values",
		"data: {u: none.csv}\nroutes: [{}]":                   "there is no file",
		"routes: [" + strings.Repeat("{},", 101) + "]":        "up to 100 routes",
	} {
		if _, err := readTraffic(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
}

func TestTheDigestFollowsWhatIsSentButNotTheEnvironment(t *testing.T) {
	const text = "routes: [{path: '/a?k=${KEY}', headers: {X-Key: '${KEY}'}, body: 'k=${KEY}', weight: 2}]"
	t.Setenv("KEY", "first&{{seq}}")
	first := mustReadTraffic(t, text)
	t.Setenv("KEY", "second")
	if mustReadTraffic(t, text).Digest != first.Digest {
		t.Error("a renewed key changed the digest")
	}
	for _, edit := range [][2]string{{"/a", "/b"}, {"X-Key", "X-Other"}, {"'k=", "'j="}, {"2", "3"}} {
		if mustReadTraffic(t, strings.Replace(text, edit[0], edit[1], 1)).Digest == first.Digest {
			t.Errorf("%v left the digest alone", edit)
		}
	}
}

func TestWhatInitWritesIsReadBackAsTheRecording(t *testing.T) {
	recorded := mustReadTraffic(t, `curl 'http://a.test/plain' -H 'X-A: "1": #2' -H 'X-B: {{seq}} ${HOME}'
curl 'http://a.test/items/1?q={{seq}}' -d $'\xff\x01' -H 'X-C: 1'
curl 'http://a.test/items/2' -d $'two\nlines \\ \u2028 ${HOME}'
curl 'http://a.test/one' -d '{"a":{"b":"{{uuid}}"}}'
curl 'http://a.test/simple' -d 'null'
curl 'http://a.test/7' 'http://a.test/8' 'http://a.test/8'`)
	written := recorded.Recording().YAML()
	sent := func(routes []load.Target) (all []string) {
		for _, r := range routes {
			if len(r.Samples) == 0 {
				r.Samples = []load.Sample{{Path: r.Path, Body: r.Body}}
			}
			all = append(all, fmt.Sprintf("%q %q %v %q %q", r.Name, r.Method, r.Weight, r.Header, r.Samples))
		}
		return all
	}
	if got, want := sent(mustReadTraffic(t, string(written)).Workload().Routes), sent(recorded.Workload().Routes); !reflect.DeepEqual(got, want) || len(got) != 5 {
		t.Errorf("%s\ngave %v\nnot  %v", written, got, want)
	}
}

func TestWhatInitWritesOfALargeRecordingIsWithinTheLimits(t *testing.T) {
	var commands strings.Builder
	for i := range 40_000 {
		fmt.Fprintf(&commands, "POST http://a.test/%c%c/%d\nA: %[3]d\nB: %[3]d\nC: %[3]d\n", 'a'+i%20, 'a'+i/20%2, i)
	}
	if again := mustReadTraffic(t, string(mustReadTraffic(t, commands.String()).Recording().YAML())); len(again.Routes) != 40 {
		t.Errorf("%d routes", len(again.Routes))
	}
}

func TestAStudyHasItsTrafficInlineInAFileOrFromTheFlag(t *testing.T) {
	const apps = "apps: {command: x}\nrequests: {headers: {Host: b.test}}\nsweep: {vars: {N: [1, 2]}}\n"
	dir := desk(t, map[string]string{
		"inline.yaml": apps + "traffic: {routes: [{name: 'n{N}'}]}", "file.yaml": apps + "traffic: sub/t.yaml", "log.yaml": apps + "traffic: sub/urls",
		"sub/t.yaml": "data: {u: u.csv}\nroutes: {name: own, http2: on}", "sub/u.csv": "a\n1", "sub/urls": "http://a.test/a\nhttp://a.test/a\nhttp://b.test/b",
		"both.yaml":   "apps: {command: x}\nrequests: [{path: /a}, {path: /b}]\ntraffic: sub/t.yaml",
		"params.yaml": "apps: {command: x, speaks: fcgi}\nvias: nginx-fcgi\ntraffic: {routes: [{params: {A: a}}, {params: {A: b}}]}",
	})
	flag := Overrides{Traffic: mustReadTraffic(t, "/flag"), Request: func(*Request) {}}
	for _, c := range []struct {
		file      string
		overrides Overrides
		want      string
	}{
		{"inline.yaml", Overrides{}, "n1 false n2 false "}, {"file.yaml", Overrides{}, "own true own true "}, {"log.yaml", Overrides{}, "GET /b false GET /b false "},
		{"both.yaml", flag, "GET /flag false "}, {"both.yaml", Overrides{}, "both.yaml:2:12: each route"}, {"params.yaml", Overrides{}, "different params"},
	} {
		s, err := Load(filepath.Join(dir, c.file), c.overrides)
		if err != nil {
			if !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: %v", c.file, err)
			}
			continue
		}
		got := ""
		for _, g := range s.Groups {
			got += fmt.Sprint(g.Request.Traffic.Routes[0].Name, " ", g.Request.HTTP2, " ")
		}
		if got != c.want {
			t.Errorf("%s: %q", c.file, got)
		}
	}
}
