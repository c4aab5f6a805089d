package traffic

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/servebench/servebench/load"
)

func record(r io.Reader, o Options) (*Recording, error) {
	source, err := Open(r)
	if err != nil {
		return nil, err
	}
	return source.Recording(o)
}

func mustRecord(t *testing.T, text string, o Options) *Recording {
	t.Helper()
	r, err := record(strings.NewReader(text), o)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// told is all that a recording holds, a line for each thing.
func told(r *Recording) string {
	lines := append([]string{r.Summary()}, r.Omissions()...)
	for _, route := range r.Routes {
		lines = append(lines, fmt.Sprint(route.Weight, " ", route.Name, " ", route.Header))
		for _, s := range route.Samples {
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("  %s %v %q", s.Path, s.Header, s.Body), ` [] ""`))
		}
	}
	return strings.Join(lines, "\n")
}

func combined(request string, status int) string {
	return fmt.Sprintf(`203.0.113.7 - - [02/Mar/2026:10:15:32 +0000] "%s" %03d 512 "-" "agent \"200\" x"`+"\n", request, status)
}

var files = map[string]struct{ text, want string }{
	"combined": {
		combined("GET /items/1 HTTP/1.1", 200) + combined(`GET /items/22?q=\x22a\" b HTTP/2.0`, 304) + "web-1  | " + combined("HEAD / HTTP/1.0", 301) +
			combined("POST /orders HTTP/1.1", 201) + combined("GET /.env HTTP/1.1", 404) + combined(`\x16\x03`, 400) + combined("GET /ws HTTP/1.1", 101) +
			"\nnot a request\n" + combined("GET /left HTTP/1.1", 0) + combined("OPTIONS * HTTP/1.0", 200) + `203.0.113.7 - - [02/Mar/2026:10:15:32 +0000] "GET /cut`, `
The access log gave 3 requests, in 2 routes.
Left out were those that ended in an error: 3; those that open a WebSocket or a tunnel: 1; those that went to no web server: 1; those that write and have no body on record: 1.
2 lines could not be read: line 9, line 12 (no request with a status).
2 GET /items/{id} []
  /items/1
  /items/22?q="a"%20b
1 HEAD / []
  /`},
	"virtual hosts": {"shop.example:443 " + combined("GET /a HTTP/1.1", 200) + "Shop.example:80 " + combined("GET /a HTTP/1.1", 200) + "blog.example:443 " + combined("GET /b HTTP/1.1", 200), `
The access log gave 2 requests for shop.example, in 1 route.
Left out were those for other hosts: 1.
2 GET /a []
  /a`},
	"behind a balancer": {"198.51.100.1 " + combined("GET /a HTTP/1.1", 200) + "2001:db8::a, " + combined("GET /a HTTP/1.1", 200) + "- " + combined("GET /a HTTP/1.1", 200) +
		`[now] 404 "GET /b HTTP/1.1" 153`, `
The access log gave 3 requests, in 1 route.
1 line could not be read: line 4 (no request with a status).
3 GET /a []
  /a`},
	"curl in a script": {"```sh\ncurl 'a.test/a?f\\[s\\]=1' && curl -g 'a.test/a?\\[1-2]'\nT=$(curl a.test/a?t)\ncurl 'a.test/[1-3]'\n```", `
The list of curl commands gave 3 requests for a.test, in 1 route.
1 line could not be read: line 4 (its URL stands for many).
3 GET /a []
  /a?f[s]=1
  /a?\[1-2]
  /a?t`},
	"JSON": {`{"level":"info","msg":"serving"}
2026/03/02 10:15:32	INFO	http.log.access	handled request	{"request": {"method": "GET", "host": "a.test", "uri": "/a?x=\u0026", "headers": {"Host": ["b"]}}, "status": 200}
{"DownstreamStatus":200,"OriginStatus":500,"RequestHost":"a.test","RequestMethod":"GET","RequestPath":"/a?y"}
{"request":"GET /a?z HTTP/1.1","uri":"/a","status":"200"}
{"log":"1.2.3.4 - - [now] \"GET /a?d HTTP/1.1\" 200 1\n","stream":"stdout"}
{"request":{"method":"GET","uri":"/cut"},"status":200`, `
The access log gave 4 requests for a.test, in 1 route.
Left out were those that are other messages of the log: 1.
1 line could not be read: line 6 (no request with a status).
4 GET /a []
  /a?x=&
  /a?y
  /a?z
  /a?d`},
	"HAR": {`{
 "log": {"pages": [{"title": "entries"}], "entries": [
  {"request": {"method": "GET", "url": "https://cdn.test/a.js", "headers": [{"name": "Accept", "value": "*/*"}]}, "response": {"status": 200}},
  {"request": {"method": "GET", "url": "https://cdn.test/b.js", "headers": [{"name": "Accept", "value": "*/*"}]}, "response": {"status": 200}},
  {"request": {"method": "GET", "url": "https://cdn.test/c.js", "headers": [{"name": "Accept", "value": "*/*"}]}, "response": {"status": 200}},
  {"request": {"method": "GET", "url": "https://shop.test?a#b", "headers": [{"name": ":path", "value": "/"}, {"name": "cookie", "value": "a=1"},
    {"name": "cookie", "value": "b=2"}, {"name": "If-None-Match", "value": "x"}, {"name": "Host", "value": "shop.test"}]}, "response": {"status": 304}},
  {"request": {"method": "POST", "url": "https://shop.test/f", "postData": {"mimeType": "application/x-www-form-urlencoded", "params": [{"name": "a", "value": "b&{{c}}"}]}},
    "response": {"status": 302}},
  {"request": {"method": "DELETE", "url": "https://shop.test/f"}, "response": {"status": 204}},
  {"request": {"method": "GET", "url": "https://shop.test/blocked"}, "response": {"status": 0}},
  {"request": {"method": "GET", "url": "data:image/png;base64,AA"}, "response": {"status": 200}},
  {"request": 7},
  {"request": {"method": "GET", "url": "https://shop.te`, `
The HAR file gave 2 requests for shop.test, in 2 routes.
Left out were those for other hosts: 3; those that ended in an error: 1; those that went to no web server: 1; those that write and have no body on record: 1.
2 entries could not be read: entry 9 (no request with a method and a URL), entry 10 (the file is cut short).
1 GET / [{Cookie a=1; b=2}]
  /?a
1 POST /f [{Content-Type application/x-www-form-urlencoded}]
  /f [] "a=b%26%7B%7Bc%7D%7D"`},
	"curl": {`# from the browser
curl 'https://shop.test/a' \
  -H 'accept: */*' -b 'a=1' \
  --data-raw $'{"it\'s":"100%s\\n"}' ;
$ curl -sSXPUT shop.test/b -u me:pw --json 'it'\''s' -H "X-Key: $KEY" | jq .
curl ^"https://shop.test/c?a=1^&b=^%^20^" ^
  -H ^"X-A: ^\^"^$5^\^"^"
curl -G --data-urlencode 'q=a b' https://shop.test/d --compressed
curl "https://shop.test/$(touch ran)"
curl -F a=@b https://shop.test/
curl 'https://shop.test/open
curl https://shop.test/e -d @body.txt`, `
The list of curl commands gave 5 requests for shop.test, in 5 routes.
3 lines could not be read: line 9 (it has shell code, which is not run), line 10 (curl's -F is not understood), line 11 (a quote or a bracket is not closed).
1 GET /c [{X-A "$5"}]
  /c?a=1&b=%20
1 GET /d [{Accept-Encoding deflate, gzip, br, zstd}]
  /d?q=a+b
1 POST /a [{accept */*} {Cookie a=1} {Content-Type application/x-www-form-urlencoded}]
  /a [] "{\"it's\":\"100%s\\n\"}"
1 POST /e [{Content-Type application/x-www-form-urlencoded}]
  /e [] "ab"
1 PUT /b [{X-Key k-4711} {Authorization Basic bWU6cHc=} {Content-Type application/json} {Accept application/json}]
  /b [] "it's"`},
	"targets": {"# mine\nGET http://shop.test/items/1\nX-A: 1\n\nGET http://shop.test/items/2\nnonsense here\nPOST /orders\n@body.txt\nPUT http://shop.test/x\n@none\nGET http://other.test/\n", `
The list of targets gave 3 requests for shop.test, in 2 routes.
Left out were those for other hosts: 1.
2 lines could not be read: line 6 (no method and URL), line 9 (a header or the body's file under it is at fault).
2 GET /items/{id} []
  /items/1 [{X-A 1}] ""
  /items/2
1 POST /orders []
  /orders [] "a\nb"`},
	"targets in JSON": {`{"method": "POST", "url": "http://shop.test/a", "body": "/w=="}` + "\n{\"method\": \n" + `{"method": "DELETE", "url": "http://shop.test/b"}`, `
The list of targets gave 2 requests for shop.test, in 2 routes.
1 line could not be read: line 2 (no method and URL).
1 DELETE /b []
  /b
1 POST /a []
  /a [] "\xff"`},
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func TestEachFormatIsReadHoweverItWasSaved(t *testing.T) {
	t.Setenv("KEY", "k-4711")
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "body.txt"), []byte("a\nb"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, file := range files {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file.text)
		for how, text := range map[string]string{
			"plain": file.text, "on Windows": "\ufeff" + strings.ReplaceAll(file.text, "\n", "\r\n"), "as UTF-16": wide,
			"gzipped in two parts": gzipped(file.text[:20]) + gzipped(file.text[20:]),
		} {
			if got := told(mustRecord(t, text, Options{Dir: dir})); got != file.want[1:] {
				t.Errorf("%s, %s:\n%s\nwant:%s", name, how, got, file.want)
				break
			}
		}
	}
}

func TestTheHostThatIsAskedForIsTaken(t *testing.T) {
	if r := mustRecord(t, files["virtual hosts"].text, Options{Hosts: []string{"", "localhost:8080", "Blog.example"}}); !r.IsFor("blog.example:443") || r.Routes[0].Name != "GET /b" {
		t.Error(told(r))
	}
}

func TestTheSampleIsSpentOnTheHostThatIsAskedFor(t *testing.T) {
	other := strings.Repeat(`big.test:80 a - - [] "GET /a" 200`+"\n", mostKept+1)
	ours := strings.Repeat(`small.test:80 a - - [] "GET /b" 200`+"\n", 50)
	if r := mustRecord(t, other+ours+other+ours, Options{Hosts: []string{"small.test"}}); r.Kept != 100 {
		t.Error(r.Summary())
	}
}

// endless is a file that repeats a text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), 1+len(p)/len(e))), nil
}

func TestAFileWithNothingUsableIsRefusedSoon(t *testing.T) {
	for want, file := range map[string]io.Reader{
		"no request that can be sent. Give": strings.NewReader(""),
		"ended in an error: 1":              strings.NewReader(combined("GET / HTTP/1.1", 500)),
		"and 9,995 more":                    endless("some other text\n"),
		"cannot be unpacked":                strings.NewReader("\x1f\x8bx"),
		"larger than the limit":             endless("curl localhost\n"),
		"no request that can":               endless("x"),
	} {
		if _, err := record(file, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALogThatIsCutOrHasAnEndlessLineKeepsTheRest(t *testing.T) {
	line := combined("GET /a HTTP/1.1", 200)
	packed := gzipped(line + strings.Repeat("x", 2*longestLogLine) + "\n" + line)
	got := told(mustRecord(t, packed[:len(packed)-4], Options{}))
	if !strings.Contains(got, "gave 2 requests") || !strings.Contains(got, "line 2 (over 256 KiB long), line 4 (the file is cut short)") {
		t.Error(got)
	}
}

func TestALongLogIsSampledEvenly(t *testing.T) {
	var log strings.Builder
	for i := range 3 * mostKept {
		// The first third has one route to itself.
		fmt.Fprintf(&log, "- \"GET /%s/%d\" 200\n", []string{"early", "late", "late"}[i/mostKept], i)
	}
	r := mustRecord(t, log.String(), Options{})
	if r.Taken != 3*mostKept || r.Kept > mostKept || r.Kept < mostKept/2 || math.Abs(r.Routes[0].Weight/r.Routes[1].Weight-2) > 0.05 || !strings.Contains(r.Summary(), "sample of") {
		t.Errorf("%s %v to %v", r.Summary(), r.Routes[0].Weight, r.Routes[1].Weight)
	}
}

func grouped(paths []string) []load.Target {
	var requests []kept
	for _, path := range paths {
		requests = append(requests, kept{method: "GET", Sample: load.Sample{Path: path}})
	}
	return group(requests)
}

func TestPathsAreGroupedByWhatIsNoValue(t *testing.T) {
	paths := strings.Fields(`/ /about /about/ /api/v1/orders /api/v2/orders /oauth2/start /files/0b9e4c1a-7d2f-4e8b-9a31-5c6d7e8f9012 /files/7
		/static/app.3f9a1c2b7d.js /static/logo.png /archive/2026/03 /mail/a@b.example /oauth2callback /i18n-messages /getUserProfileById /key/kJ8mQxPzW2n /key/xKqzPwRtYbNmLcVdHsGf
		/api/get-a-b /api/get-a-c /api/get-a-d /api/get-a-e /api/get-a-f`)
	for i := range 30 {
		name := string(rune('a'+i%26)) + string(rune('a'+i/26))
		paths = append(paths, "/users/"+name+"/posts", "/users/me/posts", "/blog/all-about-"+name[:1])
	}
	var names []string
	for _, route := range grouped(paths) {
		names = append(names, route.Name[len("GET "):])
	}
	want := strings.Fields(`/blog/{id} /users/me/posts /users/{id}/posts /files/{id} /key/{id} / /about /about/ /api/get-a-b /api/get-a-c /api/get-a-d /api/get-a-e /api/get-a-f
		/api/v1/orders /api/v2/orders /archive/{id}/{id} /getUserProfileById /i18n-messages /mail/{id} /oauth2/start /oauth2callback /static/logo.png /static/{id}.js`)
	if !slices.Equal(names, want) {
		t.Errorf("got  %q\nwant %q", names, want)
	}
}

func TestGroupingLosesNoRequestAndInventsNone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 50 {
		var paths []string
		for range 1 + random.IntN(500) {
			path := ""
			for range 1 + random.IntN(1+random.IntN(15)) {
				path += "/" + []string{"", "a", "b?c/d", "7", "{id}", "x.css", string(rune('a' + random.IntN(26))), "a-b-c"}[random.IntN(8)]
			}
			paths = append(paths, path)
		}
		var got []string
		routes := grouped(paths)
		for _, route := range routes {
			for i := range int(route.Weight) {
				got = append(got, route.Samples[i%len(route.Samples)].Path)
			}
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(paths))) || len(routes) > mostRoutes {
			t.Fatalf("%d routes hold %d of %d requests", len(routes), len(got), len(paths))
		}
	}
}

func FuzzWhatIsReadCanBeSent(f *testing.F) {
	for _, file := range files {
		f.Add(file.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "@/") || strings.Contains(text, "..") {
			t.Skip("it may name any file of this machine")
		}
		r, err := record(strings.NewReader(text), Options{Dir: t.TempDir()})
		if err != nil {
			return
		}
		for i := range r.Routes {
			r.Routes[i].URL = "http://localhost"
		}
		if err := (load.Config{Targets: r.Routes, Traffic: &load.Traffic{}}).Validate(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestATableIsReadAsSpreadsheetsSaveIt(t *testing.T) {
	for _, text := range []string{
		"name,password\nann,\"a,;\"\"b\"\n", "name;password;\n;;\nann;\"a,;\"\"b\";\n", "sep=;\n\nname;password\nann;\"a,;\"\"b\"", "name\tpassword\nann\t\"a,;\"\"b\"\n\n",
		"name, password\nann, \"a,;\"\"b\"\n",
	} {
		table, err := ParseTable(text)
		if err != nil || fmt.Sprint(table.Columns) != "[name password]" || len(table.Rows) != 1 || table.Rows[0][0] != "ann" || table.Rows[0][1] != `a,;"b` {
			t.Errorf("%q: %q, %v", text, table, err)
		}
	}
	for text, want := range map[string]string{"a,b\n": "no rows", "a,b\n1,2\n3\n": "line 3 has 1 values", "a,b\n1,2,3": "line 2 has 3", "a\n1\n\"2": "line 3 has a stray quote"} {
		if _, err := ParseTable(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzATableHasAValueInEveryColumn(f *testing.F) {
	f.Add("a;b\n1;\"2\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		if table, err := ParseTable(text); err == nil && (len(table.Rows) == 0 || slices.ContainsFunc(table.Rows, func(row []string) bool { return len(row) < len(table.Columns) })) {
			t.Fatalf("%q", table)
		}
	})
}
