package load

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"
)

// readTargetsText reads targets whose body files hold their own names.
func readTargetsText(text string) ([]Target, error) {
	return readTargets(strings.NewReader(text), "t.txt", func(path string) ([]byte, error) {
		if path == "missing" {
			return nil, fs.ErrNotExist
		}
		return []byte(path), nil
	})
}

func TestTargetsAsPeopleSaveThem(t *testing.T) {
	want := []Target{
		{Method: "GET", URL: "http://a.test/?q=1#top"},
		{Method: "POST", URL: "http://a.test/b", Header: []Header{{"Referer", "http://a.test/"}, {"X-Id", "7"}}, Body: []byte("body")},
		{Method: "GET", URL: "http://a.test/c"},
	}
	const clean = "GET http://a.test/?q=1#top\nPOST http://a.test/b\nReferer: http://a.test/\nX-Id: 7\n@body\nGET http://a.test/c\n"
	const jsonLines = `{"method":"GET","url":"http://a.test/?q=1#top"}
{"method":"POST","url":"http://a.test/b","header":{"X-Id":["7"],"Referer":"http://a.test/"},"body":"Ym9keQ=="}
{"url":"http://a.test/c","header":null,"body":null}
`
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"clean":            clean,
		"no last newline":  strings.TrimSpace(clean),
		"CRLF and BOM":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":           string(wide),
		"blanks, comments": "# top\n\n" + strings.ReplaceAll(clean, "\n", " \n\n  # note\n\t"),
		"loose": "get\thttp://a.test/?q=1#top HTTP/1.1\nPOST   http://a.test/b # why\nReferer:http://a.test/\nX-Id:7\n@ body\n" +
			"http://a.test/c",
		"JSON":          jsonLines,
		"JSON, untidy":  "\ufeff# top\r\n" + strings.ReplaceAll(jsonLines, "\n", "\r\n\r\n"),
		"JSON, a list":  "[" + strings.Replace(jsonLines, "\n", ",\n", 2) + "]",
		"JSON, spread ": strings.ReplaceAll(jsonLines, ",", ",\n  "),
	} {
		if got, err := readTargetsText(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestBadTargetsNameTheirLine(t *testing.T) {
	const good, goodJSON = "GET http://a.test/\n", `{"url":"http://a.test/"}` + "\n"
	for _, c := range []struct{ text, want string }{
		{"", "t.txt has no targets"},
		{"# only this\n", "t.txt has no targets"},
		{"[]", "t.txt has no targets"},
		{"X-Id: 7\n", "t.txt:1: "},
		{"@body\n", "t.txt:1: "},
		{good + "\r\n# c\r\nGET /path\n", "t.txt:4: "},
		{good + "GET localhost:8080/\n", "t.txt:2: "},
		{good + "localhost:8080/path\n", "t.txt:2: "},
		{good + "GET ftp://a.test/\n", "t.txt:2: "},
		{good + "GET http://a.test:99999/\n", "t.txt:2: "},
		{good + "GET http://a.test/a b\n", "t.txt:2: URL"},
		{good + "A: \x01\n", "t.txt:2: header A"},
		{good + "Content-Length: 5\n" + good, "t.txt:1: "},
		{good + "@missing\n", "t.txt:2: reading the body"},
		{good + "@body\nA: b\n", "t.txt:3: "},
		{good + `{"a":1}`, "t.txt:2: "},
		{goodJSON + "\n" + `{"url":`, "t.txt:3: this is not a JSON target: it is cut short"},
		{goodJSON + `{"method":"GET"}`, "t.txt:2: this is not a JSON target: it has no url"},
		{goodJSON + `{"url":"http://a.test/","headers":{}}`, `t.txt:2: this is not a JSON target: unknown field "headers"`},
		{goodJSON + `{"url":"http://a.test/","body":"{}"}`, "t.txt:2: the body is not base64"},
		{goodJSON + `{"url":"http://a.test/","header":{"A":["b\nC: d"]}}`, "t.txt:2: header A"},
		{goodJSON + good, "t.txt:2: "},
		{goodJSON + "}\n" + goodJSON, "t.txt:2: "},
		{"[" + goodJSON, "t.txt:2: "},
		{strings.Repeat(good, maxFileTargets+1), "t.txt:10001: there are more than 10000 targets"},
	} {
		if _, err := readTargetsText(c.text); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%.70q: got %v; want %s", c.text, err, c.want)
		}
	}
}

func TestTargetBodyIsFoundBesideItsFile(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "my body.json"), []byte("{}\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := ReadTargets(strings.NewReader("POST http://a.test/\n@my body.json"), filepath.Join(dir, "targets.txt"))
	if err != nil || string(got[0].Body) != "{}\r\n" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTargetsSurviveBothFormats(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 300 {
		var want []Target
		var lines, objects strings.Builder
		newline := pick("\n", "\r\n")
		end := func() string { return newline + pick("", "", newline, "# GET http://no.test/"+newline, "  ") }
		for i := range 1 + random.IntN(5) {
			target := Target{Method: pick("GET", "POST", "M-SEARCH"), URL: pick("http://a.test", "https://[::1]:8443", "fcgi://b:9000") + pick("", "/@x", "/a?b=c://d")}
			lines.WriteString(target.Method + " " + target.URL + end())
			header := map[string][]string{}
			for j := range random.IntN(3) {
				h := Header{fmt.Sprint("X-", j), pick("", "GET http://c.test/", "# not a comment", "@no", "//x")}
				target.Header, header[h.Name] = append(target.Header, h), []string{h.Value}
				lines.WriteString(h.Name + ": " + h.Value + end())
			}
			if random.IntN(2) == 0 {
				target.Body = fmt.Append(nil, "body ", i)
				lines.WriteString("@" + string(target.Body) + end())
			}
			object, _ := json.Marshal(map[string]any{"method": target.Method, "url": target.URL, "header": header, "body": target.Body})
			objects.WriteString(string(object) + end())
			want = append(want, target)
		}
		for _, text := range []string{lines.String(), objects.String()} {
			if got, err := readTargetsText(text); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s\ngot %+v, %v\nwant %+v", text, got, err, want)
			}
		}
	}
}

func FuzzReadTargets(f *testing.F) {
	f.Add("GET http://a.test/\nA: b\n@body\n\n# c\nhttp://b.test")
	f.Add(`[{"method":"POST","url":"http://a.test/","header":{"A":["b"],"C":"d"},"body":"AA=="}]`)
	f.Add("\xff\xfeG\x00")
	f.Fuzz(func(t *testing.T, text string) {
		targets, err := readTargetsText(text)
		if err != nil && !strings.HasPrefix(err.Error(), "t.txt") {
			t.Errorf("the error names no place: %v", err)
		}
		for _, target := range targets {
			if err := (Config{Targets: []Target{target}}).Validate(); err != nil {
				t.Errorf("%+v was read, but cannot be sent: %v", target, err)
			}
		}
	})
}
