package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/servebench/servebench/internal/tools/tooltest"
)

// witness is a server that counts each kind of request that it gets. taken returns the counts, and starts afresh.
func witness(t *testing.T) (url string, taken func() map[string]int) {
	var mu sync.Mutex
	seen := map[string]int{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		h := r.Header
		mu.Lock()
		defer mu.Unlock()
		seen[fmt.Sprintf("%s %s %q close=%t %q", r.Method, r.URL, body, r.Close,
			[][]string{h["Content-Type"], h["Accept"], h["Accept-Encoding"], h["Authorization"], h["Cookie"], h["X-Own"]})]++
		w.Write([]byte("hello"))
	}))
	t.Cleanup(server.Close)
	return server.URL, func() map[string]int {
		mu.Lock()
		defer mu.Unlock()
		counts := seen
		seen = map[string]int{}
		return counts
	}
}

func TestLoadAsSendsWhatTheRealToolSends(t *testing.T) {
	url, taken := witness(t)
	body := filepath.Join(t.TempDir(), "body")
	if err := os.WriteFile(body, []byte(`{"a":1}`), 0o600); err != nil {
		t.Fatal(err)
	}
	targets := "# a comment\nGET " + url + "/a\nHEAD " + url + "/b?c=d\nAccept-Encoding: identity\n\n" +
		"POST " + strings.Replace(url, "://", "://ann:pw@", 1) + "/c\nX-Own: 2\n@" + body + "\n"
	for _, c := range []struct {
		tool  string
		args  []string
		exact bool
	}{
		{"ab", []string{"-n", "6", "-c", "1", "-p", body, "-C", "z=0", "-C", "a=1", "-H", "Cookie: c=3", "-A", "ann:pw", url + "/a?b"}, true},
		{"ab", []string{"-kn5", "-u", body, "-T", "application/json", "-H", "Accept: a/b", url + "/"}, true},
		{"wrk", []string{url + "/a", "-t1", "-c2", "-d1", "-H", "X-Own: 1", "-H", "X-Own: 2", "-H", "Accept:dropped"}, false},
		{"vegeta", []string{"attack", "-rate=0", "-max-workers=2", "-duration=1s", "-header", "X-Own: 1"}, false},
	} {
		real := exec.CommandContext(t.Context(), tooltest.Need(t, c.tool), c.args...)
		real.Stdin = strings.NewReader(targets)
		if err := real.Run(); err != nil {
			t.Fatalf("%s: %v", real, err)
		}
		want := taken()
		ours := newLoadProcess(t, append([]string{"--as", c.tool}, append(c.args, "--json")...)...)
		ours.Stdin = strings.NewReader(targets)
		if d := ours.exits(0).document(); d.Failed > 0 {
			t.Errorf("%s: %v", real, d.Examples)
		}
		got := taken()
		for _, counts := range []map[string]int{got, want} {
			for kind := range counts {
				if !c.exact {
					counts[kind] = 1
				}
			}
		}
		if len(want) == 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("%s sent\n%v\nand we sent\n%v", real, want, got)
		}
	}
}

func TestLoadAsSavesNoSecretOfTheLine(t *testing.T) {
	url, _ := witness(t)
	const secret = "Zq8vK2mXw9pL"
	for _, args := range [][]string{
		{"--as", "ab", "-A", "ann:" + secret, "-Cid=" + secret, url + "/"},
		{"--as=hey", "-n", "2", "-c", "1", "-a=ann:" + secret, "-d", `{"login":{"pin":["` + secret + `"]}}`, url},
		{"--as", "vegeta", "attack", "-duration=100ms", "-header=Token:" + secret + "a", "-header", "Token:" + secret + "b"},
	} {
		p := newLoadProcess(t, append(args, "--out", "run")...)
		p.Stdin = strings.NewReader("GET " + strings.Replace(url, "127.0.0.1", "", 1))
		saved, err := os.ReadFile(filepath.Join(p.exits(0).Dir, "run", "run.json"))
		if err != nil || strings.Contains(string(saved), secret) {
			t.Errorf("%q: %v\n%.600s", args, err, saved)
		}
	}
}

func TestAnotherToolsLineGetsAPointerThatWorks(t *testing.T) {
	url, _ := witness(t)
	for _, c := range []struct {
		tool string
		code int
		args []string
	}{
		{"hey", 2, []string{"-z", "200ms", "-c", "2", url}},
		{"hey", 2, []string{"-n", "4", "-c", "2", "-q", "100", url}},
		{"vegeta", 2, []string{"attack", "-rate=0", "-max-workers=2", "-duration=200ms"}},
		{"ab", 0, []string{"-c", "2", "-t", "2", "-n", "10", url + "/"}},
	} {
		wantText(t, newLoadProcess(t, c.args...).exits(c.code).stderr.String(), "--as "+c.tool)
		p := newLoadProcess(t, append(c.args, "--as", c.tool)...)
		p.Stdin = strings.NewReader("GET " + url)
		p.exits(0)
	}
}
