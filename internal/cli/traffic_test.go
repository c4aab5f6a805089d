package cli_test

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

const shopTraffic = `data: {users: users.csv}
login:
  - {path: /login, capture: {token: 'name="csrf" value="([^"]+)"'}}
  - {path: /login, body: "csrf={{token}}&name={{users.name}}&password={{users.password}}&tenant=${TENANT}",
     headers: {Content-Type: application/x-www-form-urlencoded}}
routes:
  - {name: item, weight: 80, path: "/items/{{int 1 10000}}"}
  - {name: order, weight: 15, path: /orders, body: '{"id":"{{uuid}}","n":{{seq}}}'}
  - {name: report, weight: 5, path: /report}
`

// store is a database that shops share.
type store struct {
	sync.Mutex
	keys, sessions map[string]string
	duplicates     int
}

func newStore() *store { return &store{keys: map[string]string{}, sessions: map[string]string{}} }

// shop serves shopTraffic. quirk may answer in its place.
func (s *store) shop(t *testing.T, quirk func(w http.ResponseWriter, r *http.Request, item int) bool) string {
	return startLoadServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
		item, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/items/"))
		if quirk != nil && quirk(w, r, item) {
			return
		}
		var order struct {
			ID string
			N  json.Number
		}
		if r.URL.Path == "/orders" {
			_ = json.NewDecoder(r.Body).Decode(&order)
		}
		_ = r.ParseForm()
		s.Lock()
		defer s.Unlock()
		switch user := s.sessions[strings.TrimPrefix(r.Header.Get("Cookie"), "s=")]; {
		case r.URL.Path == "/login" && r.FormValue("csrf") == "c-"+r.FormValue("tenant") && r.FormValue("password") == "tr0ub4dor&3":
			id := rand.Text()
			s.sessions[id] = r.FormValue("name")
			http.SetCookie(w, &http.Cookie{Name: "s", Value: id})
		case r.URL.Path == "/login":
			fmt.Fprint(w, `<input name="csrf" value="c-acme-4711">`)
		case user == "":
			http.Redirect(w, r, "/login", http.StatusFound)
		case r.URL.Path == "/orders":
			s.duplicates += len(s.keys[order.ID] + s.keys[order.N.String()])
			s.keys[order.ID], s.keys[order.N.String()] = "x", "x"
			fmt.Fprintf(w, `{"created":%q}`, order.ID)
		case r.URL.Path == "/report":
			fmt.Fprintf(w, `<h1>Orders so far</h1><p>%d, says %s</p><input value="%x">`, len(s.keys), user, sha256.Sum224([]byte(r.Header.Get("Cookie"))))
		case item%500 == 0: // data too rare for the first responses
			fmt.Fprintf(w, `{"id":%d,"name":null,"price":3,"note":"sold out"}`, item)
		default:
			fmt.Fprintf(w, `{"id":%d,"name":"chair","price":3}`, item)
		}
	}).URL
}

func (s *store) isFirst(r *http.Request) bool {
	s.Lock()
	defer s.Unlock()
	return s.sessions[strings.TrimPrefix(r.Header.Get("Cookie"), "s=")] == "ann"
}

func shopDesk(t *testing.T) studyDesk {
	d := studyDesk{t, t.TempDir()}
	d.write("traffic.yaml", shopTraffic)
	d.write("users.csv", "name,password\nann,tr0ub4dor&3\nbo,tr0ub4dor&3\ncy,tr0ub4dor&3\ndi,tr0ub4dor&3\n")
	return d
}

func (d studyDesk) saved(code int, args ...string) (run record.Run) {
	d.t.Helper()
	out, _ := d.run(code, append(args, "--json")...)
	if err := json.Unmarshal([]byte(out), &run); err != nil {
		d.t.Fatalf("%q: %v\n%.2000s", args, err, out)
	}
	return run
}

func (d studyDesk) holdsNone(dir string, secrets ...string) {
	d.t.Helper()
	_ = filepath.WalkDir(filepath.Join(d.dir, dir), func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		if i := slices.IndexFunc(secrets, func(secret string) bool { return strings.Contains(string(data), secret) }); i >= 0 || err != nil {
			d.t.Errorf("%s holds secret %d: %v", path, i, err)
		}
		return nil
	})
}

func twoAgents(t *testing.T) []string {
	agent := "env PATH='" + filepath.Dir(tooltest.Servebench(t)) + ":/usr/bin:/bin'"
	return []string{"--generator", agent, "--generator", agent}
}

func wantRoutes(t *testing.T, routes []record.Route) {
	t.Helper()
	var names []string
	for _, r := range routes {
		if names = append(names, r.Name); r.Failed > 0 || r.OK != r.Requests || r.OK > 0 != (r.Latency.P99 > 0) {
			t.Errorf("%+v", r)
		}
	}
	if !slices.Equal(names, []string{"item", "order", "report"}) || routes[0].OK == 0 {
		t.Fatalf("%+v", routes)
	}
}

func TestLoadSendsAMixAsLoggedInUsers(t *testing.T) {
	t.Parallel()
	s, d := newStore(), shopDesk(t)
	url := s.shop(t, nil)
	for i, flags := range [][]string{{"-t2"}, twoAgents(t), {"-R", "100k", "--arrivals", "poisson"}} {
		var got loadDocument
		d.decode(&got, append([]string{"load", "--traffic", "traffic.yaml", "-c4", "-n2048", "--json", "--out", fmt.Sprint(i), url}, flags...)...)
		wantRoutes(t, got.Routes)
		for j, weight := range []float64{0.8, 0.15, 0.05} {
			if off := float64(got.Routes[j].OK) - weight*2048; off*off > 36 {
				t.Errorf("%q: %+v", flags, got.Routes[j])
			}
		}
		users := map[string]int{}
		for id, name := range s.sessions {
			users[name]++
			d.holdsNone(fmt.Sprint(i), id, "tr0ub4dor", "acme-4711")
		}
		if n := i + 1; fmt.Sprint(users) != fmt.Sprint(map[string]int{"ann": n, "bo": n, "cy": n, "di": n}) || s.duplicates > 0 || got.Poisson != (i == 2) {
			t.Errorf("%q: %v logged in, and %d keys came twice", flags, users, s.duplicates)
		}
	}
	for _, format := range []string{"text", "md", "csv", "html", "benchstat"} {
		out, _ := d.run(0, "report", "0", "--format", format)
		wantText(t, out, "item", "order", "report")
	}

	d.write("users.csv", "name,password\nann,wrong\n")
	_, complaint := d.run(1, "load", "--traffic", "traffic.yaml", "-n4", url)
	wantText(t, complaint, "redirected to the login")
	if strings.Contains(complaint, "--expect-status") {
		t.Errorf("it is advised to count that as a success: %s", complaint)
	}
}

func TestEveryCommandRunsAMix(t *testing.T) {
	long(t)
	t.Parallel()
	s, d := newStore(), shopDesk(t)
	common := []string{"--traffic", "traffic.yaml", "--url", s.shop(t, nil), "--warmup", "200ms", "-c", "4"}
	for i, command := range [][]string{
		{"compare", "--via", "direct,nginx-http", "--budget", "2s", "-R", "100", "--arrivals", "poisson"},
		append([]string{"compare", "--budget", "1s", "--no-latency"}, twoAgents(t)...),
		{"capacity", "--slo", "p50<1s", "--budget", "3s", "--arrivals", "poisson"},
		{"soak", "-d", "2s"},
		{"tune", "--via", "nginx-http", "--search", "pool", "--budget", "2s"},
	} {
		run := d.saved(0, slices.Concat(command, common, []string{"--out", fmt.Sprint(i)})...)
		for _, c := range run.Groups[0].Contenders {
			if c.Status != record.StatusOK || i == 0 && c.Routes[0].OpenLoop == nil {
				t.Fatalf("%q: %s is %s: %s", command, c.Name, c.Status, c.Reason)
			}
			wantRoutes(t, c.Routes)
		}
		for _, format := range []string{"text", "csv"} {
			out, _ := d.run(0, "report", fmt.Sprint(i), "--format", format)
			wantText(t, out, "item", "order")
		}
	}
	if s.duplicates > 0 || len(s.keys) < 100 {
		t.Errorf("%d of %d keys came twice", s.duplicates, len(s.keys))
	}
}

func TestAGateJudgesEachRoute(t *testing.T) {
	long(t)
	t.Parallel()
	var s *store
	type quirk = func(w http.ResponseWriter, r *http.Request, item int) bool
	say := func(when func(*http.Request, int) bool, status int, body string) quirk {
		return func(w http.ResponseWriter, r *http.Request, item int) bool {
			if when(r, item) {
				w.WriteHeader(status)
				fmt.Fprint(w, body)
			}
			return when(r, item)
		}
	}
	onReport := func(r *http.Request, _ int) bool { return r.URL.Path == "/report" }
	onSome := func(_ *http.Request, item int) bool { return item%50 == 7 }
	for says, q := range map[string]quirk{
		"time for the route report": func(_ http.ResponseWriter, r *http.Request, _ int) bool {
			// The first user is spared, as an administrator with no orders would be.
			if onReport(r, 0) && !s.isFirst(r) {
				time.Sleep(50 * time.Millisecond)
			}
			return false
		},
		"new/direct": func(w http.ResponseWriter, r *http.Request, item int) bool {
			if item%10 == 7 {
				http.Redirect(w, r, "/oops", http.StatusFound)
			}
			return item%10 == 7
		},
		"on the route report":                      say(onReport, 200, "oops"),
		"its route report answers with status 500": say(onReport, 500, "oops"),
		"item": say(onSome, 200, `{"error":"no such table"}`),
	} {
		s = newStore()
		run := shopDesk(t).saved(3, "compare", "--traffic", "traffic.yaml", "--name", "old", "--name", "new", "--url", s.shop(t, nil), "--url", s.shop(t, q), "--warmup", "100ms", "-c", "4",
			"--budget", "3s", "--max-budget", "30s", "--fail-if-slower", "50%")
		wantText(t, run.Gate.Summary+run.Groups[0].Contenders[1].Reason, says)
	}
}

func TestBuildsThatShareWhatTheyCreateAndUpdateStayValid(t *testing.T) {
	long(t)
	t.Parallel()
	var known sync.Map
	app := func() string {
		return startLoadServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
			switch _, old := known.LoadOrStore(r.URL.Path, true); {
			case !old:
				w.WriteHeader(http.StatusCreated)
				fmt.Fprintf(w, `{"key":%q,"status":"created"}`, r.URL.Path)
			case r.Method == http.MethodPut:
				w.WriteHeader(http.StatusNoContent)
			default:
				fmt.Fprintf(w, `{"key":%q,"status":"updated"}`, r.URL.Path)
			}
		}).URL
	}
	d := studyDesk{t, t.TempDir()}
	d.write("t.yaml", "routes: [{method: PUT, path: '/a{{int 1 50000}}'}, {method: POST, path: '/b{{int 1 50000}}'}]")
	gate := quickly("--traffic", "t.yaml", "--name", "old", "--name", "new", "--url", app(), "--url", app(), "--fail-if-slower", "90%")
	wantStatuses(t, d.saved(0, gate...).Groups[0], "old/direct ok", "new/direct ok")
}

func TestAFormThatLeadsElsewhereAndASessionThatEndsAreNoSuccess(t *testing.T) {
	long(t)
	t.Parallel()
	const layout = "<nav>Home Notes Friends Settings Help About</nav>%s<footer>Made with care, and served from far away</footer>"
	// app goes wrong from its nth request on.
	app := func(fault string, from int64) string {
		return startLoadServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
			switch wrong := n >= from; {
			case r.URL.Path == "/add" && wrong && fault == "form":
				http.Redirect(w, r, "/oops?next=/notes", http.StatusSeeOther)
			case r.URL.Path == "/add" && fault == "rare" && n > 100 && n%from == 0:
				http.Redirect(w, r, "/beta", http.StatusSeeOther)
			case r.URL.Path == "/add":
				http.Redirect(w, r, fmt.Sprint("/notes/", n), http.StatusSeeOther)
			case wrong && fault == "session":
				fmt.Fprintf(w, layout, `<input type="password">`)
			default:
				fmt.Fprintf(w, layout, "<p>Your notes</p>")
			}
		}).URL
	}
	d := studyDesk{t, t.TempDir()}
	d.write("t.yaml", "login: {path: /login, method: POST}\nroutes: [{path: /notes}, {path: /add, method: POST}]")
	for says, url := range map[string]string{
		"redirects to /oops, not to /notes": app("form", 0), "redirect elsewhere than to /notes": app("form", 600),
		"asks for a password": app("session", 0), "requests failed (body": app("session", 600),
	} {
		run := d.saved(3, quickly("--traffic", "t.yaml", "--url", app("", 0), "--url", url, "--fail-if-slower", "90%")...)
		wantText(t, run.Gate.Summary+run.Groups[0].Contenders[1].Reason, says)
	}
	d.write("public.yaml", "login: {path: /login, method: POST}\nroutes: [{path: /notes, expect_body: password}]")
	d.run(0, quickly("--traffic", "public.yaml", "--url", app("session", 0))...)
	// A destination that the first responses did not show is judged by the rival's share of it.
	for every, code := range map[int64]int{50: 0, 5: 3} {
		d.run(code, quickly("--url", app("rare", 50), "--url", app("rare", every), "-m", "POST", "--path", "/add", "--fail-if-slower", "90%", "--budget", "2s")...)
	}
	form := func(flags ...string) string {
		return d.outcome(quickly(append(flags, "--url", app("form", 40), "-m", "POST", "--path", "/add")...)...).trouble()
	}
	wantText(t, form(), "elsewhere than to /notes, where none of its first ones", "--expect-status")
	if trouble := form("--expect-status", "303"); trouble != "" {
		t.Error(trouble)
	}
}

func TestASessionThatOnlySomeReplicasKnowIsInvalid(t *testing.T) {
	long(t)
	t.Parallel()
	app := func(replicas int64) string {
		return startLoadServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
			name := "guest"
			if c, err := r.Cookie("s"); err == nil && n%replicas == 0 {
				name = c.Value
			}
			if r.URL.Path == "/login" {
				http.SetCookie(w, &http.Cookie{Name: "s", Value: r.FormValue("name")})
			}
			fmt.Fprintf(w, "<h1>Hello %s</h1><p>Here is what is new today</p>", name)
		}).URL
	}
	d := shopDesk(t)
	d.write("t.yaml", "data: {users: users.csv}\nlogin: {path: '/login?name={{users.name}}'}\nroutes: [{path: /feed}]")
	run := d.saved(0, quickly("--traffic", "t.yaml", "--name", "one", "--name", "two", "--url", app(1), "--url", app(2))...)
	wantStatuses(t, run.Groups[0], "one/direct ok", "two/direct invalid")
	wantText(t, run.Groups[0].Contenders[1].Reason, "a stranger's answer in", "every worker")
	if warningOf(&run, "session-lapses").Code != "" {
		t.Errorf("%+v", run.Warnings)
	}
	// Where all do it alike, the page may be made so.
	run = d.saved(0, quickly("--traffic", "t.yaml", "--name", "one", "--name", "two", "--url", app(2), "--url", app(2))...)
	wantStatuses(t, run.Groups[0], "one/direct ok", "two/direct ok")
	wantText(t, warningOf(&run, "session-lapses").Message, "/feed")
}

func TestAViaThatCompressesLeavesARoutesOwnEncodings(t *testing.T) {
	long(t)
	t.Parallel()
	var seen sync.Map
	url := startLoadServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) {
		seen.Store(r.URL.Path+" "+r.Header.Get("Accept-Encoding"), true)
	}).URL
	d := studyDesk{t, t.TempDir()}
	d.write("s.yaml", "apps: {url: '"+url+`'}
vias: [{name: gz, kind: nginx-http, gzip: true}]
traffic:
  routes: [{path: /none}, {path: /own, headers: {Accept-Encoding: identity}}, {samples: [{path: /recorded, headers: ["accept-encoding: br"]}]}]`)
	d.run(0, quickly("s.yaml")...)
	for request, want := range map[string]bool{"/none gzip": true, "/own identity": true, "/recorded br": true, "/own gzip": false, "/recorded gzip": false} {
		if _, got := seen.Load(request); got != want {
			t.Errorf("%q was sent: %v", request, got)
		}
	}
}

func TestAGateTimesRoutesOnEqualData(t *testing.T) {
	long(t)
	t.Parallel()
	var writes, unbroken, longest [2]atomic.Int64
	app := func(number int, delay time.Duration) string {
		return startLoadServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/add":
				writes[number].Add(1)
				longest[number].Store(max(longest[number].Load(), unbroken[number].Add(1)))
			case "/take":
				unbroken[number].Store(0)
			default:
				time.Sleep(delay)
			}
		}).URL
	}
	d := studyDesk{t, t.TempDir()}
	d.write("t.yaml", "routes: [{path: /slow}, {path: /take, method: POST, weight: 5}, {path: /add, method: POST, weight: 5}]")
	d.saved(0, quickly("--traffic", "t.yaml", "--url", app(0, 10*time.Millisecond), "--url", app(1, time.Millisecond), "--fail-if-slower", "90%")...)
	if slow, fast := writes[0].Load(), writes[1].Load(); slow < fast*9/10 {
		t.Errorf("the slower build was sent %d writes, and the faster %d", slow, fast)
	}
	// A route is timed by up to 32 requests in a row, and that may come twice running.
	if n := longest[0].Load(); n > 100 {
		t.Errorf("%d were added with none taken", n)
	}
}

func TestARareRouteThatOftenFailsIsSeenAtOnce(t *testing.T) {
	t.Parallel()
	url := startLoadServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/3" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}).URL
	d := studyDesk{t, t.TempDir()}
	d.write("t.yaml", "routes: [{weight: 1000000}, {name: rare, path: '/{{int 1 3}}'}]")
	wantText(t, d.saved(1, quickly("--traffic", "t.yaml", "--url", url, "--seed", "1")...).Groups[0].Contenders[0].Reason, "its route rare", "status 500")
}

func TestAViaThatAnswersOneRouteDifferentlyIsInvalid(t *testing.T) {
	long(t)
	t.Parallel()
	s, d := newStore(), shopDesk(t)
	var cookies []string
	url := s.shop(t, func(w http.ResponseWriter, r *http.Request, _ int) bool {
		proxied := r.URL.Path == "/report" && r.Header.Get("X-Forwarded-For") != ""
		if proxied {
			s.Lock()
			defer s.Unlock()
			cookies = append(cookies, strings.TrimPrefix(r.Header.Get("Cookie"), "s="))
			fmt.Fprint(w, "Who is ", cookies[len(cookies)-1], "?")
		}
		return proxied
	})
	run := d.saved(0, quickly("--traffic", "traffic.yaml", "--name", "shop", "--url", url, "--via", "direct,nginx-http", "--out", "run")...)
	wantStatuses(t, run.Groups[0], "shop/direct ok", "shop/nginx-http invalid")
	wantText(t, run.Groups[0].Contenders[1].Reason, "on the route report", "Who")
	d.holdsNone("run", cookies[0][:8], fmt.Sprintf("%.6x", sha256.Sum224([]byte("s="+cookies[0]))))
}

func TestContendersGetTheSameRequestsInTheSameRound(t *testing.T) {
	long(t)
	t.Parallel()
	var mu sync.Mutex
	var turns [][]string
	last := -1
	app := func(number int) string {
		return startLoadServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			if number != last {
				turns, last = append(turns, nil), number
			}
			turns[len(turns)-1] = append(turns[len(turns)-1], fmt.Sprint(number, r.URL.Path))
		}).URL
	}
	d := studyDesk{t, t.TempDir()}
	d.write("t.yaml", "routes: [{path: '/a{{int 1 999999999999}}'}, {path: '/b{{int 1 999999999999}}'}]")
	run := d.saved(0, "compare", "--traffic", "t.yaml", "--url", app(0), "--url", app(1), "--warmup", "10ms", "-c", "1", "--budget", "2s", "--no-latency")
	sent, shared := map[string]int{}, int64(0)
	for _, request := range slices.Concat(turns...) {
		sent[request]++
	}
	for request, n := range sent {
		if request[0] == '0' && n == 1 && sent["1"+request[1:]] == 1 {
			shared++
		}
	}
	// A slice that the machine cuts short gets only the start of its rival's requests.
	if c := run.Groups[0].Contenders; shared < min(c[0].Requests, c[1].Requests)/3 {
		t.Errorf("%d of %d and %d requests went once to each", shared, c[0].Requests, c[1].Requests)
	}
}

func TestTheSecretsOfAHARFileAreSentAndNeverSaved(t *testing.T) {
	t.Parallel()
	const cookie, token = "qwertyuiopasdfgh", "4f9a1c0e7b2d8e61"
	d := studyDesk{t, t.TempDir()}
	d.write("a.har", `{"log": {"entries": [{"request": {"method": "POST", "url": "https://shop.invalid/a?access_token=`+token+`", "postData": {"text": "x"},
		"headers": [{"name": "cookie", "value": "a=1; b=`+cookie+`"}]}, "response": {"status": 200}}, {"request": {"method": "GET", "url": "https://cdn.invalid/"}}]}}`)
	url := startLoadServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
		b, _ := r.Cookie("b")
		http.Error(w, fmt.Sprint(b.Value, " ", r.FormValue("access_token"), " ", len(b.Value)), http.StatusTeapot)
	}).URL
	run := d.saved(1, quickly("--traffic", "a.har", "--url", url+"/base", "--out", "run")...)
	wantText(t, run.Groups[0].Contenders[0].Reason, "*** *** 16", "init --traffic")
	wantText(t, warningOf(&run, "traffic-left-out").Message+warningOf(&run, "path-unused").Message, "for other hosts: 1", "is not sent")
	d.holdsNone("run", cookie, token)
}

func TestTrafficThatCannotBeSentExits2(t *testing.T) {
	t.Parallel()
	d := studyDesk{t, t.TempDir()}
	d.write("prose", "Dear reader,\nthis is no log.\n")
	d.write("paths", "/a\n")
	const url = " http://127.0.0.1:1"
	for command, says := range map[string]string{
		"load --traffic prose" + url:                 "line 2 (no request with a status)",
		"init --traffic prose":                       "no request that can be sent",
		"init --traffic paths --host a.test":         "no request for a.test",
		"compare --traffic none":                     "none: there is no such file",
		"soak --traffic .":                           "is a directory",
		"load --traffic paths":                       "never contacted",
		"load --traffic paths -m PUT" + url:          "leave out --path, -m",
		"load --traffic paths --driver vegeta" + url: "cannot send the routes",
		"compare --traffic paths --driver wrk":       "leave out --driver",
		"load --arrivals poisson" + url:              "add -R",
		"capacity --slo p99<1s --arrivals poison":    `did you mean "poisson"`,
	} {
		_, complaint := d.run(2, strings.Fields(command)...)
		wantText(t, complaint, says)
	}
}
