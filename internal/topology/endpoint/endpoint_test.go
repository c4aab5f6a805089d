package endpoint

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Endpoint{
		"http://a.test":                  {Scheme: "http", Addr: "a.test:80", Host: "a.test"},
		"HTTPS://u:p%40@a.test?q=%zz#f":  {Scheme: "https", Addr: "a.test:443", User: "u:p%40@", Host: "a.test", Path: "/?q=%zz"},
		"fcgi://a.test/index.php":        {Scheme: "fcgi", Addr: "a.test:9000", Host: "a.test", Path: "/index.php"},
		"http://[::1]:8080//a@b":         {Scheme: "http", Addr: "[::1]:8080", Host: "[::1]:8080", Path: "//a@b"},
		"fcgi+unix:///run/a b%.sock?x#y": {Scheme: "fcgi", Unix: true, Addr: "/run/a b%.sock?x#y"},
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%s: got %#v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "a.test:80", "ftp://a", "https+unix:///a", "http+unix://a", "http://", "http://u:secret@a:b/", "http://a b"} {
		if _, err := Parse(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

// What String writes leads to the same place.
func checkRoundTrip(t *testing.T, text string) {
	e, err := Parse(text)
	if err != nil || e.Port() > 65535 || strings.ContainsAny(e.Host, "%") {
		return
	}
	again, err := Parse(e.String())
	if err != nil || again.IP() != e.IP() || again.Port() != e.Port() || again.Link() != e.Link() || again.User != e.User {
		t.Errorf("%q is %#v, and %q is %#v, %v", text, e, e, again, err)
	}
}

func TestRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 1000 {
		checkRoundTrip(t, pick("http", "https", "FCGI", "http+unix", "fcgi+unix")+"://"+pick("", "u@", "u:p@")+
			pick("", "a.test", "10.0.0.1", "[::1]")+pick("", ":", ":81")+pick("", "/", "/a/b?c", "?d", "#e"))
	}
}

func FuzzParse(f *testing.F) {
	f.Add("fcgi://u:p@[::1]/a?b#c")
	f.Fuzz(checkRoundTrip)
}
