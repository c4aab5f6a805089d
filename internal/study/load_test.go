package study

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/servebench/servebench/internal/topology/endpoint"
)

var update = flag.Bool("update", false, "rewrite the files that tests compare against")

const oneApp = "apps:\n  - command: ./app\n"

func read(text string, overrides Overrides) (*Study, error) {
	return parse("s.yaml", "", []byte(text), overrides)
}

func mustRead(t *testing.T, text string) *Study {
	t.Helper()
	s, err := read(text, Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func contenderNames(g Group) (names []string) {
	for _, c := range g.Contenders {
		names = append(names, c.Name())
	}
	return names
}

func groupNames(s *Study) (names []string) {
	for _, g := range s.Groups {
		names = append(names, g.Name)
	}
	return names
}

func matchFile(t *testing.T, path string, got []byte) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, got, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s is out of date (%v); run this test with -update, and read the diff", path, err)
	}
}

func TestFormat1StillOpensWhole(t *testing.T) {
	t.Setenv("SHOP_KEY", "k-123456")
	t.Setenv("SHOP_REGION", "")
	s, err := Load("testdata/format1/study.yaml", Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, s.Secrets, []string{"k-123456"})
	got, _ := json.MarshalIndent(s, "", " ")
	dir, _ := filepath.Abs("testdata/format1")
	quoted, _ := json.Marshal(dir)
	matchFile(t, "testdata/format1/study.json", append(bytes.ReplaceAll(got, bytes.Trim(quoted, `"`), []byte("DIR")), '\n'))

	full, err := Load("testdata/format1/study.yaml", Overrides{Full: true})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, groupNames(full), []string{"order c=50", "order c=5000", "PUT /cart c=50", "PUT /cart c=5000"})
	s.Method.Kernel = KernelTuned
	equal(t, full.Method, s.Method)
}

func TestSweepMakesAGroupOfEachCombination(t *testing.T) {
	s := mustRead(t, `
apps:
  - {name: a, command: "./a -size {SIZE} -home ${HOME} | awk '{print}'"}
  - {name: b, command: ./b, gomaxprocs: 3}
vias: [{kind: nginx-http, pool: "{POOL}"}]
requests: {path: "/n/{SIZE}"}
sweep: {connections: 10, gomaxprocs: [1, all], keepalive: [on, off], vars: {SIZE: [1e3, 010], POOL: 4}}
`)
	equal(t, groupNames(s)[:5], []string{
		"gomaxprocs=1 keepalive=on SIZE=1e3", "gomaxprocs=all keepalive=on SIZE=1e3",
		"gomaxprocs=1 keepalive=off SIZE=1e3", "gomaxprocs=all keepalive=off SIZE=1e3", "gomaxprocs=1 keepalive=on SIZE=010",
	})
	equal(t, len(s.Groups), 8)
	last := s.Groups[7]
	a, b := last.Contenders[0], last.Contenders[1]
	equal(t, last.Request, Request{Path: "/n/010", PerConnection: 1})
	equal(t, a.App.Command, "./a -size 010 -home ${HOME} | awk '{print}'")
	equal(t, a.App.Env, map[string]string{"SIZE": "010", "POOL": "4"})
	equal(t, []int{last.Connections, a.App.GOMAXPROCS, b.App.GOMAXPROCS, *a.Via.Settings.Pool}, []int{10, AllCPUs, 3, 4})
	equal(t, s.Groups[0].Contenders[0].App.GOMAXPROCS, 1)
}

func TestSharedViasGoToTheAppsThatSpeakThem(t *testing.T) {
	s := mustRead(t, `
apps:
  - {name: a, command: x}
  - {name: b, command: x, speaks: fcgi}
  - {name: c, command: x, speaks: fcgi, vias: direct}
  - {name: d, url: "fcgi://127.0.0.1:9000"}
vias: [direct, nginx-fcgi]
`)
	equal(t, contenderNames(s.Groups[0]), []string{"a/direct", "b/nginx-fcgi", "c/direct", "d/direct", "d/nginx-fcgi"})
}

func TestFlagsOverrideEitherSize(t *testing.T) {
	for _, full := range []bool{false, true} {
		s, err := Load("links", Overrides{Connections: []int{8, 16}, GOMAXPROCS: []int{2}, Budget: time.Second, Full: full})
		if err != nil {
			t.Fatal(err)
		}
		equal(t, groupNames(s), []string{"c=8", "c=16"})
		equal(t, s.Groups[1].Budget, time.Second)
		equal(t, s.Groups[1].Contenders[0].App.GOMAXPROCS, 2)
		equal(t, s.Method.Kernel == KernelTuned, full)
	}
	if _, err := read(oneApp, Overrides{Full: true}); err == nil || !strings.Contains(err.Error(), "no full: block") {
		t.Errorf("--full without a block: %v", err)
	}
}

func TestFlagsApplyBeforeTheSweep(t *testing.T) {
	const file = oneApp + "requests: [{path: /a}, {path: /b}, {method: PUT, path: /b}]\nsweep: {keepalive: [on, off]}\n"
	s, err := read(file, Overrides{SetsKeepAlive: true, Request: func(r *Request) { r.Path, r.PerConnection = "/c", 1 }})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, groupNames(s), []string{"GET /c", "PUT /c"})
	equal(t, s.Groups[0].Request.PerConnection, 1)

	s, err = read(oneApp+"requests: [{path: /a}, {path: /b}, {path: /c, headers: {A: b}}]", Overrides{Request: func(r *Request) { r.Path = "/b" }})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, groupNames(s), []string{"GET /b", "GET /b (2)"})
}

func TestFlagsAndAFileGiveTheSameStudy(t *testing.T) {
	file := mustRead(t, "name: apps\napps: {name: a, command: ./a, speaks: [http, fcgi]}\nsweep: {connections: [5, 2k], gomaxprocs: [1, all]}\nrequests: {path: /x}")
	flags, err := Load("", Overrides{Apps: []App{{Name: "a", Command: "./a", Speaks: []endpoint.Link{endpoint.HTTP, endpoint.FCGI}}},
		Connections: []int{5, 2000}, GOMAXPROCS: []int{1, AllCPUs}, Request: func(r *Request) { r.Path = "/x" }})
	equal(t, err, nil)
	equal(t, flags, file)
	equal(t, mustRead(t, oneApp+"latency: {buckets: [2ms, 4 ms]}").Groups[0].Latency.Buckets, []time.Duration{0, 2 * time.Millisecond, 4 * time.Millisecond})
	equal(t, len(mustRead(t, oneApp+"latency: {buckets: 0}").Groups[0].Latency.Buckets), 0)
}

func TestValuesAreTheTextAsTyped(t *testing.T) {
	for _, value := range []string{"on", "no", "1e3", "010", "0x1F", "1.10", "1_000", "TRUE", ".inf", "+1", "22:22", "2026-01-02", "12345678901234567890123", "a#b", "é"} {
		s := mustRead(t, oneApp+"    env:\n      V: "+value+" # why\n")
		equal(t, s.Groups[0].Contenders[0].App.Env["V"], value)
	}
	equal(t, mustRead(t, oneApp+"sweep: {connections: 1e3}").Groups[0].Connections, 1000)
	equal(t, mustRead(t, oneApp+"latency: off").Groups[0].Latency.Off, true)
}

func TestEveryWayOfWritingHeaders(t *testing.T) {
	for _, headers := range []string{"{A: b, C: 1}", `["A: b", "C: 1"]`, "\n    - A: b\n    - C: 1"} {
		s := mustRead(t, oneApp+"requests:\n  headers: "+headers)
		equal(t, s.Groups[0].Request.Headers, []string{"A: b", "C: 1"})
	}
}

func TestSecretsComeFromTheEnvironment(t *testing.T) {
	t.Setenv("KEY", "s3cret{N}")
	s := mustRead(t, oneApp+"sweep: {vars: {N: 1}}\nrequests:\n  - path: /?k=${KEY}&raw=$${KEY}\n  - path: /b\n")
	equal(t, s.Groups[0].Request.Path, "/?k=s3cret{N}&raw=${KEY}")
	equal(t, s.Groups[0].Name, "GET /?k=${KEY}&raw=$${KEY}")
	equal(t, s.Secrets, []string{"s3cret{N}"})
	if _, err := read(oneApp+"requests: {path: '${KEY}'}", Overrides{}); err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("want an error without the secret, got %v", err)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	clean := "# café\napps:\n  - name: café # why\n    command: |\n      ./app \\\n      \t-v\n\nvias:\n  - direct\n"
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		return text
	}
	want := mustRead(t, clean)
	equal(t, want.Groups[0].Contenders[0].App.Command, "./app \\\n\t-v\n")
	for name, text := range map[string]string{
		"BOM":             "\ufeff" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":          utf16(unicode.LittleEndian),
		"UTF-16 BE":       utf16(unicode.BigEndian),
		"no last newline": strings.TrimSpace(clean),
		"markers":         "%YAML 1.2\n---\n" + clean + "...\n",
		"blank lines":     "\n \n\t\n" + clean + "\n\t\n  \n",
		"tab after colon": strings.Replace(clean, "name: ", "name:\t", 1),
		"trailing tab":    strings.Replace(clean, "direct", "direct\t", 1),
		"empty sections":  clean + "sweep:\nservices:\nlatency:\nfull:\n",
		"JSON with tabs":  "{\n\t\"apps\": [{\"name\": \"café\",\n\t\t\"command\": \"./app \\\\\\n\\t-v\\n\"}],\n\t\"vias\": [\"direct\"]\n}",
	} {
		t.Run(name, func(t *testing.T) { equal(t, mustRead(t, text), want) })
	}
}

func TestErrorsSayWhereAndWhat(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for _, c := range []struct{ text, place, says string }{
		{"", "", "empty"},
		{"# nothing\n", "", "empty"},
		{"hello", ":1:1", "key: value"},
		{"name: x\n", ":1:1", "no apps"},
		{"app:\n  - command: x\n", ":1:1", `did you mean "apps"`},
		{"apps:\n  - comand: x\n", ":2:5", `did you mean "command"`},
		{oneApp + "    start-timeout: 3s\n", ":3:5", `did you mean "start_timeout"`},
		{oneApp + "vias: [direct, ngnix-http]\n", ":3:16", `did you mean "nginx-http"`},
		{oneApp + "    speaks: [fgci]\n", ":3:14", `did you mean "fcgi"`},
		{oneApp + "method:\n  kernel: tunned\n", ":4:11", `did you mean "tuned"`},
		{oneApp + "method:\n  budget: 30\n", ":4:11", "give a unit"},
		{oneApp + "sweep:\n  connections: [1, 0]\n", ":4:20", "whole number from 1"},
		{oneApp + "sweep:\n  connections: 1.000\n", ":4:16", "whole number"},
		{oneApp + "sweep:\n  connections: [5, 5]\n", ":4:20", "twice"},
		{oneApp + "sweep:\n  connections: []\n", ":4:16", "empty"},
		{oneApp + "sweep:\n  vars: {port: 1}\n", ":4:10", "sets port itself"},
		{oneApp + "sweep:\n  vars: {A: &v [1,2,3,4,5,6,7], B: *v, C: *v}\n", ":4:3", "343 groups, and the limit is 256"},
		{oneApp + "sweep: {vars: {A: [1s, 2s]}}\nmethod: {slice: '{A}'}\n", ":4:9", "only the budget"},
		{oneApp + "    env: {A: 1}\nsweep: {vars: {A: [1, 2]}}\n", ":3:11", "also a knob or a swept var"},
		{oneApp + "latency: {buckets: [2ms, 1ms]}\n", ":3:20", "must rise"},
		{oneApp + "full:\n  sweap: {}\n", ":4:3", `did you mean "sweep"`},
		{oneApp + "full:\n  name: x\n", ":4:3", "unknown key"},
		{oneApp + "full:\n  method: {budget: soon}\n", ":4:20", "give a unit"},
		{oneApp + "    command: y\n", ":3:5", "already on line 2"},
		{oneApp + "    url: http://localhost\n", ":3:5", "keep one"},
		{oneApp + "    dir: nowhere\n", ":3:10", "no directory"},
		{oneApp + "    env:\n      A: ${SERVEBENCH_TEST_UNSET}\n", ":4:10", "SERVEBENCH_TEST_UNSET is not set"},
		{oneApp + "    env: [A=b]\n", ":3:10", "NAME: value"},
		{oneApp + "    env:\n      A: {db.dsn}\n", ":4:10", `"{db.dsn}" in quotes`},
		{oneApp + "    env:\n      A: '{bd.dsn}'\nservices: {name: db, kind: mariadb}\n", ":4:10", `did you mean "db.dsn"`},
		{oneApp + "    services: [bd]\nservices: {name: db, kind: mariadb}\n", ":3:16", `did you mean "db"`},
		{oneApp + "    vias: [nginx-fcgi]\n", ":3:12", "does not speak"},
		{oneApp + "vias: [direct, nginx-fcgi]\n", ":3:16", "no app uses"},
		{oneApp + "vias: [direct, direct]\n", ":3:16", "two vias"},
		{oneApp + "vias:\n  - kind: direct\n    pool: 3\n", ":5:5", "no proxy"},
		{oneApp + "vias:\n  - kind: caddy-http\n    stock: false\n", ":5:5", "no setting"},
		{oneApp + "vias:\n  - name: mine\n", ":4:5", "needs a kind"},
		{oneApp + "vias: {kind: nginx-http, template: nowhere}\n", ":3:36", "no file"},
		{oneApp + "requests: {body_file: .}\n", ":3:23", "not a regular file"},
		{oneApp + "requests: {path: items}\n", ":3:18", "slash"},
		{oneApp + "requests: {headers: {A: \"b\\r\\nC: d\"}}\n", ":3:22", "line break"},
		{oneApp + "requests: [{path: /a}, {path: /a}]\n", ":3:24", "its own name"},
		{oneApp + "  - command: ./other\n", ":2:5", "needs a name"},
		{oneApp + "colour: red\nversion: 2\n", ":4:10", "newer servebench"},
		{oneApp + "---\n" + oneApp, ":4:1", "second YAML document"},
		{"apps:\n  - command: ./app -p {prot}\n", ":2:14", `did you mean "port"`},
		{"apps:\n  - command: {servebench} app hello\n", ":2:", "in quotes"},
		{"apps:\n  - url: localhost:80\n", ":2:10", "http://HOST:PORT"},
		{"apps:\n  - url: http://localhost\n    build: make\n", ":3:5", "no effect"},
		{"apps:\n  - command: *x\n", ":2:14", "in quotes"},
		{"apps: &x\n  - *x\n", ":2:5", "its own anchor"},
		{"apps:\n  - command: !!binary eA==\n", ":2:14", "tags"},
		{"apps:\n\t- command: x\n", ":2:1", "tab"},
		{oneApp + "\tready: /\n", ":3:1", "tab"},
		{oneApp + "  \tready: /\n", ":3:3", "tab"},
		{"apps:\n  - command: caf\xe9\n", ":2:17", "UTF-8"},
		{"a\x00p\x00p\x00s\x00", ":1:2", "save the file as UTF-8"},
		{"version:\u00a01\n" + oneApp, ":2:", "no-break space"},
		{"```yaml\n" + oneApp + "```\n", ":1:1", "fence"},
		{oneApp + "    build: x" + strings.Repeat("{A}", 30_000), ":3:12", "200 placeholders"},
		{bomb, ":5:", "aliases"},
		{"apps: " + strings.Repeat("[", 100_000), ":1:", "dep"},
		{"apps:\n  - command: './app\nvias: direct\n", ":2:14", "quotes"},
		{strings.Repeat("- ", 4000) + "x", ":1:", "nested"},
	} {
		_, err := read(c.text, Overrides{})
		var bad *Error
		if !errors.As(err, &bad) || !strings.HasPrefix(err.Error(), "s.yaml"+c.place) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.120q:\n got %.300v\nwant s.yaml%s ... %s", c.text, err, c.place, c.says)
		}
	}
}

func TestLoadNamesWhatItCannotOpen(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"shop.yaml": oneApp, "links": oneApp, "huge.yaml": strings.Repeat("#", studyLimits.fileBytes+1)} {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for name, says := range map[string]string{
		"lniks": `did you mean "links"`, "shop.yml": "did you mean shop.yaml", ".": "directory", "huge.yaml": "256 KiB", "http://x/": "--url",
	} {
		var bad *Error
		if _, err := Load(name, Overrides{}); !errors.As(err, &bad) || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %s", name, err, says)
		}
	}
	s, err := Load("./links", Overrides{})
	if err != nil || !slices.Equal(contenderNames(s.Groups[0]), []string{"app/direct", "app/nginx-http"}) {
		t.Errorf("./links is the file, not the suite: %v, %v", s, err)
	}
}
