package fcgi

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"testing/synctest"
)

// FuzzRecords checks that any bytes get well-formed records in reply, leave no
// goroutine behind, and do no harm to the next connection.
func FuzzRecords(f *testing.F) {
	f.Add(whole(1, "/a?b", "body", "HTTP_HOST", "h", "CONTENT_LENGTH", "4"))
	f.Add(slices.Concat(opening(1, "/"), whole(2, "/", "x"), endOf(typeAbortRequest, 1), opening(1, "/")))
	f.Add(slices.Concat(appendRecord(nil, typeGetValues, 0, pairs("FCGI_MAX_REQS", "")), beginRecord(1, 3, 0)))
	f.Fuzz(func(t *testing.T, wire []byte) {
		synctest.Test(t, func(t *testing.T) {
			dial := start(t, &Server{Handler: http.HandlerFunc(echo), MaxParamsBytes: 200, MaxRequestsPerConn: 3})
			p := dial()
			p.offer(wire)
			out, _ := io.ReadAll(p)
			for len(out) >= headerSize {
				h, err := parseHeader(out)
				if err != nil || !slices.Contains([]byte{typeStdout, typeEndRequest, typeGetValuesResult, typeUnknownType}, h.kind) {
					t.Fatalf("the server sent %+v, %v", h, err)
				}
				out = out[min(headerSize+h.length, len(out)):]
			}
			p = dial()
			p.send(whole(1, "/next", ""))
			p.expect(1, "200", "/next")
		})
	})
}

// FuzzParams checks that what parses survives being written and read again.
func FuzzParams(f *testing.F) {
	f.Add(string(pairs("REQUEST_METHOD", "GET", "PATH_INFO", "/a b", "HTTP_X", megabyte[:128], "", "")))
	f.Add("//A-z/../0_9")
	f.Add("\x80\x00\x00\x01\x00a")
	f.Add("\xff\xff\xff\xff\xff\xff\xff\xff")
	f.Fuzz(func(t *testing.T, params string) {
		var first, second []string
		err := eachPair(params, func(name, value string) { first = append(first, name, value) })
		vars, _, splitErr := splitParams(params)
		equal(t, "the two parsers' errors", splitErr, err)
		err = eachPair(string(pairs(first...)), func(name, value string) { second = append(second, name, value) })
		if err != nil || !slices.Equal(first, second) {
			t.Errorf("%q came back as %q, %v", first, second, err)
		}
		for _, uri := range []string{vars.target(), params} {
			got, gotErr := parseTarget(uri)
			if want, err := url.ParseRequestURI(uri); (err == nil) != (gotErr == nil) || err == nil && want.User == nil && got != *want {
				t.Errorf("%q: got %#v, %v; want %#v, %v", uri, got, gotErr, want, err)
			}
		}
	})
}
