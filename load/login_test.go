package load

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// gatedSite has a form with a token, and a page that says whose session asked for it.
func gatedSite(pages *diary) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, guest := r.Cookie("visit")
		switch {
		case r.URL.Path == "/account/login" && r.Method == http.MethodGet:
			w.Header()["Set-Cookie"] = []string{"visit=%31; Path=/; Secure; Domain=example.com", "narrow=1"}
			fmt.Fprint(w, `<html><input name="csrf" value="a&#43;b">`)
		case r.URL.Path == "/account/login" && (guest != nil || r.FormValue("csrf") != "a+b"):
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/account/login" && r.FormValue("password") == "p&w":
			w.Header()["Set-Cookie"] = []string{`session={"of":"` + r.FormValue("name") + `"}; Path=/`, "visit=; Path=/; Max-Age=0"}
			http.Redirect(w, r, "home", http.StatusFound)
		case r.URL.Path == "/account/login":
			fmt.Fprint(w, "wrong password")
		case r.URL.Path == "/account/home" && r.Method == http.MethodGet:
			w.Header().Set("X-Cookies", r.Header.Get("Cookie"))
			fmt.Fprint(w, `{"keys": [{"id": 12345678901234567890}]}`)
		case !strings.Contains(r.Header.Get("Cookie"), "session="):
			http.Redirect(w, r, "/account/login?next=/", http.StatusFound)
		default:
			pages.ServeHTTP(w, r)
		}
	}
}

func gatedMix(address, password string) Config {
	return mixOf(address, 3, Traffic{
		Data: map[string]Table{"users": {[]string{"name", "password"}, [][]string{{"u0", password}, {"u1", password}, {"u2", password}}}},
		Login: []Step{
			{Target{Path: "/account/login"}, []Capture{{Name: "csrf", Pattern: `name="csrf" value="([^"]+)"`}, {Name: "visit", Cookie: "visit"}}},
			{Target: Target{Method: "POST", Path: "/account/login", Body: []byte("csrf={{csrf}}&name={{users.name}}&password={{users.password}}"),
				Header: []Header{{"Content-Type", "application/x-www-form-urlencoded"}}}},
		},
	}, Target{Path: "/page?as={{users.name}}", Header: []Header{{"Cookie", "own={{visit}}"}}})
}

func logInAll(t rig, c Config) {
	t.Helper()
	for number := range c.Connections {
		user, err := LogIn(t.Context(), c, number)
		if err != nil {
			t.Fatal(err)
		}
		c.Traffic.Users = append(c.Traffic.Users, user)
	}
}

func TestEachConnectionIsAUserWithItsOwnSession(t *testing.T) {
	eachEngine(t, func(t rig) {
		pages := &diary{note: func(r *http.Request, _ string) string { return r.URL.RawQuery + " " + r.Header.Get("Cookie") }}
		c := gatedMix(handlerURL(t, gatedSite(pages)), "p&w")
		c.Traffic.Login[1].Capture = []Capture{{Name: "id", JSON: ".keys[0].id"}, {Name: "sent", Header: "x-cookies"}}
		if _, err := New(c); err == nil {
			t.Error("a generator was made with nobody logged in")
		}
		logInAll(t, c)
		equal(t, "from JSON", c.Traffic.Users[0].Values["id"], "12345678901234567890")
		equal(t, "cookies after the redirect", c.Traffic.Users[1].Values["sent"], `narrow=1; session={"of":"u1"}`)
		t.allOK(t.run(c, Burst{Requests: 30, Rate: 1000}), 30)
		got := slices.Compact(slices.Sorted(slices.Values(pages.take())))
		equal(t, "sessions", strings.Join(got, "\n"), `as=u0 own=1; session={"of":"u0"}`+"\n"+`as=u1 own=1; session={"of":"u1"}`+"\n"+`as=u2 own=1; session={"of":"u2"}`)
	})
}

func TestALoginThatDidNotHoldIsNoSuccess(t *testing.T) {
	eachEngine(t, func(t rig) {
		c := gatedMix(handlerURL(t, gatedSite(uris())), "wrong")
		logInAll(t, c)
		t.allFailed(t.run(c, Burst{Requests: 5}), CauseLogin, 5)
	})
}

func TestALoginSaysWhichStepFailed(t *testing.T) {
	address := handlerURL(t, gatedSite(uris()))
	for want, spoil := range map[string]func(login []Step){
		"step 1 of the login: there is nothing to capture as csrf": func(login []Step) { login[0].Capture[0].Pattern = "(absent)" },
		"step 1 of the login: csrf has a regular expression with":  func(login []Step) { login[0].Capture[0].Pattern = "csrf" },
		"step 1 of the login: {{csrf}} is not a value":             func(login []Step) { login[0].Path += "?{{csrf}}" },
		"step 2 of the login: it ended with status 403":            func(login []Step) { login[1].Body = nil },
		"step 2 of the login: its answer lacks":                    func(login []Step) { login[1].Expect.Contains = []byte("Welcome") },
	} {
		c := gatedMix(address, "p&w")
		spoil(c.Traffic.Login)
		if _, err := LogIn(t.Context(), c, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestALoginFollowsNoRedirectToAnotherHost(t *testing.T) {
	var asked atomic.Int64
	elsewhere := strings.Replace(handlerURL(t, func(http.ResponseWriter, *http.Request) { asked.Add(100) }), "127.0.0.1", "localhost", 1)
	address := handlerURL(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		http.Redirect(w, r, map[string]string{"/away": elsewhere, "/loop": "/loop"}[r.URL.Path], http.StatusTemporaryRedirect)
	})
	login := func(path string) error {
		_, err := LogIn(t.Context(), mixOf(address, 1, Traffic{Login: []Step{{Target: Target{Path: path}}}}, Target{}), 0)
		return err
	}
	if err := login("/away"); err != nil || asked.Load() != 1 {
		t.Errorf("%d requests: %v", asked.Load(), err)
	}
	if err := login("/loop"); err == nil || !strings.Contains(err.Error(), "redirected more than") {
		t.Error(err)
	}
}

func TestTheLoginIsItsFormAndThePagesBeforeIt(t *testing.T) {
	step := func(method, path string) Step { return Step{Target: Target{Method: method, Path: path}} }
	traffic := &Traffic{Login: []Step{step("GET", "/"), step("GET", "/session/new?a"), step("POST", "/session"), step("GET", "/home")}}
	for location, want := range map[string]bool{"/session/new": true, "https://a.test/session/?next=/": true, "/": false, "/home": false, "/session/7": false} {
		equal(t, location, traffic.LeadsToLogin(location), want)
	}
}
