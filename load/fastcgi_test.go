package load

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/servebench/servebench/fcgi"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

func fastCGIRequest(method string) *request {
	return &request{manner: manner{method: method, endpoint: &endpoint{place: place{fcgi: true}}, expect: &Expect{}}}
}

// asRecords cuts a CGI response into records at random, with stderr in between.
func asRecords(random *rand.Rand, response string) (out []byte) {
	for content := range slices.Chunk([]byte(response), 1+random.IntN(30)) {
		out = appendRecord(out, fcgiStdout, content)
		if random.IntN(4) == 0 {
			out = appendRecord(out, fcgiStderr, randomText(random, "log\n", 20))
		}
	}
	if random.IntN(2) == 0 { // php-fpm leaves this out
		out = appendRecord(out, fcgiStdout, nil)
	}
	return appendRecord(out, fcgiEnd, make([]byte, 8))
}

func TestFastCGIReaderAtEverySplit(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 12))
	for _, c := range []struct {
		method, response string
		want             outcome
	}{
		{"GET", "Content-Type: a/b\r\n\r\nhello\r\n\r\n", outcome{true, true, 200, "hello\r\n\r\n"}},
		{"GET", "status: 404 Not Found\nContent-Length: 2\nConnection: close\n\nno", outcome{true, true, 404, "no"}},
		{"GET", "Location: /a\r\n\r\n", outcome{true, true, 302, ""}},
		{"GET", "Location: /a\r\nStatus: 201\r\n\r\n", outcome{true, true, 201, ""}},
		{"HEAD", "Content-Length: 12\r\n\r\nhi", outcome{true, true, 200, ""}},
		{"GET", "Content-Length: 12\r\n\r\nhi", outcome{}},
		{"GET", "Status: fine\r\n\r\n", outcome{}},
		{"GET", "Content-Type: a/b\r\n", outcome{}},
		{"GET", "no header at all\r\n\r\n", outcome{}},
		{"GET", "", outcome{}},
	} {
		for range 10 {
			r, data := fastCGIRequest(c.method), asRecords(random, c.response)
			for i := range len(data) {
				equal(t, c.response, parse(r, nil, data[:i], data[i:]), c.want)
				equal(t, c.response+" cut off", parse(r, nil, data[:i]), outcome{})
			}
		}
	}
}

func TestFastCGIReaderRejectsBadRecords(t *testing.T) {
	head := appendRecord(nil, fcgiStdout, []byte("A: b\r\n\r\n"))
	end := appendRecord(nil, fcgiEnd, make([]byte, 8))
	for _, c := range []struct {
		data []byte
		want error
	}{
		{[]byte("H"), errRecord},
		{[]byte{1, fcgiStdout, 0, 2, 0, 0, 0, 0}, errRecord},
		{appendRecord(nil, fcgiStdin, nil), errRecord},
		{appendRecord(nil, fcgiEnd, make([]byte, 9)), errRecord},
		{appendRecord(head, fcgiEnd, []byte{4: 2, 7: 0}), errRejected},
		{slices.Concat(head, end, end), errSurplus},
		{bytes.Repeat(appendRecord(nil, fcgiStdout, []byte("A: b\r\n")), 20000), errLongHeader},
	} {
		var r reply
		r.begin(fastCGIRequest("GET"))
		_, err := r.feed(c.data)
		equal(t, "error", err, c.want)
	}
}

func FuzzFastCGIResponse(f *testing.F) {
	random := rand.New(rand.NewPCG(13, 14))
	for i := range 10 {
		f.Add(asRecords(random, "Status: 200 OK\r\nContent-Length: 5\r\n\r\nhello"), uint8(i))
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint8) { checkSplits(t, fastCGIRequest("GET"), data, size) })
}

func TestFastCGIAgainstOurServer(t *testing.T) {
	eachEngine(t, func(t rig) {
		for scheme, listener := range map[string]net.Listener{"fcgi": listen(t, "tcp", "127.0.0.1:0"), "fcgi+unix": listen(t, "unix", socketPath(t))} {
			var served atomic.Int64
			go fcgi.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck // ends with the listener
				served.Add(1)
				body, _ := io.ReadAll(r.Body)
				fmt.Fprintln(w, r.Method, r.Host, r.RequestURI, r.Header.Get("Content-Type"), len(r.Header.Get("X-Long")), fcgi.ProcessEnv(r)["TENANT"])
				w.Write(body)
			}))
			body := strings.Repeat("body", 50000)
			config := to("", 3)
			config.Targets[0] = Target{
				URL: scheme + "://" + listener.Addr().String(), Path: "/a%20b?c=d", Method: "PUT", Body: []byte(body),
				Header: []Header{{"Host", "a.test"}, {"Content-Type", "a/b"}, {"X-Long", strings.Repeat("x", 300)}},
				Params: map[string]string{"TENANT": "t"},
				Expect: Expect{Body: []byte("PUT a.test /a%20b?c=d a/b 300 t\n" + body), CheckBody: true},
			}
			for each, connects := range map[int]int64{0: 3, 1: 30} {
				config.RequestsPerConn = each
				r := t.run(config, Burst{Requests: 30, Rate: 5000})
				t.allOK(r, 30)
				equal(t, "requests at the server", served.Swap(0), 30)
				equal(t, "connects", r.Connects, connects)
			}
		}
	})
}

func TestFastCGIAgainstPHP(t *testing.T) {
	socket := socketPath(t)
	dir := filepath.Dir(socket)
	writeFile(t, dir, "index.php", `<?php echo $_GET["q"], " ", $_POST["p"], " ", $_SERVER["TENANT"], " ", strlen($_SERVER["HTTP_A"] . $_SERVER["HTTP_B"]);`)
	conf := writeFile(t, dir, "fpm.conf", fmt.Sprintf("[global]\nerror_log = %s/log\n[www]\nlisten = %s\npm = static\npm.max_children = 2\n", dir, socket))
	startServer(t, socket, tooltest.Need(t, "php-fpm"), "--nodaemonize", "--allow-to-run-as-root", "-n", "-y", conf)
	eachEngine(t, func(t rig) {
		long := strings.Repeat("x", 40000) // two of them need two records
		config := to("", 2)
		config.Targets[0] = Target{
			URL: "fcgi+unix://" + socket, Path: "/index.php?q=1", Method: "POST", Body: []byte("p=2"),
			Header: []Header{{"Content-Type", "application/x-www-form-urlencoded"}, {"A", long}, {"B", long}},
			Params: map[string]string{"DOCUMENT_ROOT": dir, "TENANT": "t"},
			Expect: Expect{Body: []byte("1 2 t 80000"), CheckBody: true},
		}
		for _, config.RequestsPerConn = range []int{0, 1, 7} {
			g := t.generator(config)
			t.allOK(t.burst(g, Burst{Requests: 100}), 100)
			g.Close() // a kept connection holds one of the two workers
		}
		config.Targets[0].Path = "/missing.php"
		r := t.run(config, Burst{Requests: 2})
		t.allFailed(r, CauseStatus, 2)
		if example := r.FirstError[CauseStatus]; !strings.Contains(example, "404") || !strings.Contains(example, "script unknown") {
			t.Errorf("the example is %q", example)
		}
	})
}

func writeFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFastCGIGoodbyeIsNoFailureAndAbortIsOne(t *testing.T) {
	eachEngine(t, func(t rig) {
		listener := listen(t, "unix", socketPath(t))
		var served atomic.Int64
		server := &fcgi.Server{}
		defer server.Close()
		server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/abort" {
				w.(http.Flusher).Flush()
				panic(http.ErrAbortHandler)
			}
			if served.Add(1) == 20 {
				go server.Shutdown(t.Context()) //nolint:errcheck // the counts show what it did
			}
			time.Sleep(5 * time.Millisecond)
		})
		go server.Serve(listener) //nolint:errcheck // ends with the server
		config := to("fcgi+unix://"+listener.Addr().String(), 4)
		config.Targets[0].Path = "/abort"
		t.allFailed(t.run(config, Burst{Requests: 4}), CauseReset, 4)
		config.Targets[0].Path = "/"
		if r := t.run(config, Burst{Requests: 200}); r.OK != served.Load() || r.Errors[CauseRefused] != r.Failed || r.Failed == 0 {
			t.Errorf("the server answered %d; got %d ok and %v", served.Load(), r.OK, r.FirstError)
		}
	})
}
