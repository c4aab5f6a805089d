package export

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

var shop = study.App{Name: "shop", Command: "./shop", Dir: "/home/ann/lab", Speaks: []endpoint.Link{endpoint.HTTP, endpoint.HTTPUnix, endpoint.FCGI, endpoint.FCGIUnix}}

func via(kind string) study.Via { return study.Via{Name: kind, Kind: kind} }

// runOf is a finished race in which each via is faster than the next.
func runOf(app study.App, vias ...study.Via) *record.Run {
	plan, group := study.Group{}, record.Group{Complete: true, Params: record.Params{Connections: 100}}
	for i, v := range vias {
		c := study.Contender{App: app, Via: v}
		plan.Contenders = append(plan.Contenders, c)
		group.Contenders = append(group.Contenders, record.Contender{Name: c.Name(), App: app.Name, Via: v.Name, Status: record.StatusOK, RPS: float64(1000 - i)})
	}
	group.Verdict = record.Verdict{Kind: record.Winner, Best: []string{group.Contenders[0].Name}}
	return &record.Run{Schema: 1, Kind: record.KindCompare, Host: record.Host{CPUs: 4, ServerCPUs: []int{2, 3}},
		Study: &study.Study{Groups: []study.Group{plan}}, Groups: []record.Group{group}}
}

func build(t *testing.T, run *record.Run, o Options) *Export {
	t.Helper()
	e, err := Build(run, o)
	check(t, err)
	return e
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (e *Export) text(name string) string {
	if i := slices.IndexFunc(e.Files, func(f File) bool { return f.Name == name }); i >= 0 {
		return e.Files[i].Text
	}
	return ""
}

// has wants each part in text, or absent from it if the part starts with "!".
func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if plain, absent := strings.CutPrefix(part, "!"); strings.Contains(text, plain) == absent {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func TestChoice(t *testing.T) {
	const direct, http, unix = "shop/direct", "shop/nginx-http", "shop/nginx-fcgi-unix"
	verdict := func(kind string, best ...string) func(*record.Run) {
		return func(r *record.Run) { r.Groups[0].Verdict = record.Verdict{Kind: kind, Best: best} }
	}
	capacity := func(rates ...*record.Interval) func(*record.Run) {
		return func(r *record.Run) {
			for i, rate := range rates {
				r.Capacity = append(r.Capacity, record.Capacity{Contender: r.Groups[0].Contenders[i].Name, Outcome: "found", Rate: rate})
			}
		}
	}
	around := func(rate float64) *record.Interval {
		return &record.Interval{Estimate: rate, Low: rate - 10, High: rate + 10}
	}
	invalid := func(r *record.Run) { r.Groups[0].Contenders[1].Status = record.StatusInvalid }
	for _, tc := range []struct {
		change  func(*record.Run)
		options Options
		want    string
		says    string
	}{
		{nil, Options{}, direct, "won"},
		{verdict(record.Tie, unix, http), Options{}, http, "was a tie"},
		{verdict(record.Undecided, unix, http), Options{}, http, "undecided. With no winner"},
		{verdict(record.Undecided), Options{}, "", "nothing to export: the run names no best"},
		{func(r *record.Run) { r.Groups[0].Proxied = &record.Verdict{Kind: record.Winner, Best: []string{unix}} }, Options{Proxied: true}, unix, "won"},
		{invalid, Options{Proxied: true}, unix, "beaten nothing"},
		{nil, Options{Contender: "nginx-http"}, http, "You chose"},
		{nil, Options{Contender: "shop"}, "", "give the whole name"},
		{nil, Options{Contender: "shop/nginx-htpp"}, "", http},
		{invalid, Options{Contender: http}, "", "nothing to export: shop/nginx-http was invalid"},
		{nil, Options{Group: 2}, "", "no group 2"},
		{func(r *record.Run) { r.Tune = &record.Tune{Outcome: "gain", Start: http, Best: unix} }, Options{}, unix, "tuned"},
		{func(r *record.Run) { r.Tune = &record.Tune{Outcome: "no-gain", Start: http, Best: unix} }, Options{}, http, "no gain"},
		{capacity(nil, around(100), around(200)), Options{}, unix, "!undecided"},
		{capacity(nil, around(195), around(200)), Options{}, unix, "undecided against " + http},
		{capacity(nil, nil), Options{}, "", "no contender met the objective"},
		{func(r *record.Run) { r.Kind, r.Study = record.KindLoad, nil }, Options{}, "", "this load run has no contenders"},
		{nil, Options{Name: "../etc"}, "", "--name"},
		{nil, Options{Listen: "80; evil"}, "", "--listen"},
		{nil, Options{Contender: unix, Upstream: "9000"}, "", "uses a unix socket"},
		{func(r *record.Run) { r.Host.Sysctls = map[string]string{"net.a": "1\nkernel.b = 2"} }, Options{}, "", "not a network sysctl"},
	} {
		run := runOf(shop, via("direct"), via("nginx-http"), via("nginx-fcgi-unix"))
		if tc.change != nil {
			tc.change(run)
		}
		switch e, err := Build(run, tc.options); {
		case err != nil && tc.want == "":
			has(t, err.Error(), tc.says)
		case err != nil || e.Contender != tc.want:
			t.Errorf("%s: got %+v, %v; want %q", tc.says, e, err, tc.want)
		default:
			has(t, e.Basis, tc.says)
		}
	}
}

func TestEachGroupHasItsOwnSettings(t *testing.T) {
	app := shop
	app.GOMAXPROCS = 8
	run, second := runOf(shop, via("nginx-http")), runOf(app, via("nginx-http"))
	second.Groups[0].Name, second.Study.Groups[0].Name, second.Groups[0].Params.Connections = "big", "big", 5000
	run.Groups, run.Study.Groups = append(run.Groups, second.Groups...), append(run.Study.Groups, second.Study.Groups...)

	e := build(t, run, Options{})
	has(t, e.text("shop.service")+e.text("nginx.conf")+e.text("README.txt"), "GOMAXPROCS=2", "worker_processes 2;", "keepalive 100;", "2 (big)")
	e = build(t, run, Options{Group: 2})
	has(t, e.text("shop.service")+e.text("nginx.conf"), "GOMAXPROCS=8", "keepalive 5000;")
	run.Groups[0].SizedFor = 1000
	has(t, build(t, run, Options{}).text("nginx.conf"), "keepalive 1000;")
}

func TestMeasuredSettingsAndProductionValues(t *testing.T) {
	tuned := via("nginx-fcgi-unix")
	tuned.Settings = study.Settings{Workers: 3, Pool: new(7), Buffering: new(false)}
	run := runOf(shop, tuned)
	run.Host.Sysctls = map[string]string{"net.core.somaxconn": "65535"}
	e := build(t, run, Options{})
	has(t, e.text("nginx.conf"), "worker_processes 3;", "keepalive 7;", "fastcgi_buffering off;", "listen 0.0.0.0:80 ", "server unix:/run/shop/app.sock ", "!1h;")
	has(t, e.text("shop.service"), `ExecStart=/bin/sh -c "exec ./shop"`, "LISTEN=fcgi+unix:///run/shop/app.sock\n", "Requires=shop.socket")
	has(t, e.text("shop.socket"), "ListenStream=/run/shop/app.sock\n", "!Not in use")
	has(t, e.text("sysctl.conf"), "listen queue", "\nnet.core.somaxconn = 65535\n")
	for _, f := range e.Files {
		has(t, f.Text, "!/tmp/", "!/home/", "!<no value>")
	}
}

func TestHAProxyFromALargeMachine(t *testing.T) {
	for workers, want := range map[int][]string{0: {"nbthread 64 "}, 65: {"nbthread 65 ", "thread-groups 2 "}} {
		v := via("haproxy-http")
		v.Settings.Workers = workers
		run := runOf(shop, v)
		run.Host = record.Host{CPUs: 72}
		config := build(t, run, Options{}).text("haproxy.cfg")
		has(t, config, want...)
		if workers == 0 && strings.Contains(config, "thread-groups") {
			t.Errorf("HAProxy 2.6 would refuse:\n%s", config)
		}
	}
}

func TestAppThatOpensItsOwnSocket(t *testing.T) {
	app := study.App{Name: "My API", Command: "gunicorn -b unix:{socket} app:app", Speaks: shop.Speaks}
	e := build(t, runOf(app, via("nginx-http-unix")), Options{})
	has(t, e.text("my-api.service"), "-b unix:/run/my-api/app.sock", "RuntimeDirectory=my-api", "!Requires=")
	has(t, e.text("my-api.socket"), "Not in use")
	has(t, e.text("README.txt"), "enable --now my-api.service", "!system/my-api.socket")
}

func TestRunningServer(t *testing.T) {
	app := study.App{Name: "api", URL: "http://ann:***@10.0.0.5:3000/items"}
	run := runOf(app, via("direct"), via("nginx-http"))
	if _, err := Build(run, Options{}); !errors.Is(err, ErrNoResult) {
		t.Errorf("got %v, want nothing to export", err)
	}
	e := build(t, run, Options{Proxied: true})
	has(t, e.text("nginx.conf"), "server 10.0.0.5:3000 ", "!ann:")
	has(t, e.text("README.txt"), "no unit", "!api.service")
}

func TestAFastCGIServerIsExportedAsItWasMeasured(t *testing.T) {
	run := runOf(study.App{Name: "php", URL: "fcgi://10.0.0.5"}, via("nginx-fcgi"))
	run.Study.Groups[0].Request.Params = map[string]string{"SCRIPT_FILENAME": "/srv/index.php"}
	has(t, build(t, run, Options{}).text("nginx.conf"), "server 10.0.0.5:9000 ", "fastcgi_param SCRIPT_FILENAME /srv/index.php;")
}

func TestSecretsStayMasked(t *testing.T) {
	app := shop
	app.Command = "./shop --password hunter2hunter2"
	app.Env = map[string]string{"API_TOKEN": "s3cr3t-s3cr3t", "DSN": "{db.dsn}", "GOGC": "400"}
	app.Services = []study.Service{{Name: "db", Kind: "mariadb"}}
	e := build(t, record.Masked(runOf(app, via("direct"))), Options{})
	has(t, e.text("shop.env"), `API_TOKEN="***"`, `DSN="{db.dsn}"`)
	has(t, e.text("shop.service"), `Environment="GOGC=400"`, "EnvironmentFile=/etc/shop/env", "--password ***", "!API_TOKEN")
	has(t, strings.Join(e.Notes, "\n"), "shop.env has ***", "shop.service has ***", "service db")

	dir := t.TempDir()
	check(t, e.Write(dir))
	if info, err := os.Stat(filepath.Join(dir, "shop.env")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("shop.env: %v, %v", info, err)
	}
}

func TestWriteIsAllOrNothing(t *testing.T) {
	dir := t.TempDir()
	mine := filepath.Join(dir, "nginx.conf")
	check(t, os.WriteFile(mine, []byte("mine"), 0o600))
	err := build(t, runOf(shop, via("nginx-http")), Options{}).Write(dir)
	left, _ := os.ReadDir(dir)
	if data, _ := os.ReadFile(mine); !errors.Is(err, fs.ErrExist) || string(data) != "mine" || len(left) != 1 {
		t.Errorf("got %v, and left %v with %q", err, left, data)
	}
}

func TestOnlyAnAppThatReplacesItsShellInheritsTheSocket(t *testing.T) {
	for command, want := range map[string]bool{
		"./shop": true, "./shop 'a;b' 2>&1": true, "cd web && exec ./shop": true,
		"cd web && ./shop": false, "./shop | tee log": false, "./shop -listen {listen}": false,
	} {
		app := shop
		app.Command = command
		unit := build(t, runOf(app, via("nginx-http")), Options{}).text("shop.service")
		if strings.Contains(unit, "Requires=shop.socket") != want || strings.Contains(unit, "exec cd") {
			t.Errorf("%s: want inheriting %v in:\n%s", command, want, unit)
		}
	}
}
