package dialect

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/servebench/servebench/load"
)

// abMostRequests is the -n that ab's -t implies.
const abMostRequests = 50_000

// ab reads the flags of ApacheBench 2.3.
func ab(args []string) (Line, error) {
	l := Line{Insecure: true, Latency: true, Glossary: "--timeout is -s, and there is no -R, nor a -t for threads"}
	requests, concurrency, seconds, timeout := int64(1), int64(1), int64(0), int64(30)
	plain := map[string]int64{"": 1}
	contentType, keepAlive := "text/plain", false
	var cookies []string
	var refused refusals
	flags := getopt()
	// ab has no long flags, so each goes by its letter.
	takes := func(letter string, handle func(string) error) { flags.FuncP(letter, letter, "", handle) }
	stands := func(letter string, handle func(string) error) { flags.BoolFuncP(letter, letter, "", handle) }
	sends := func(method string) func(string) error {
		return func(file string) error {
			if l.Method != "" {
				return errors.New("the method is already chosen; give one of -p, -u and -i")
			}
			if l.Method = method; method != "HEAD" {
				l.BodyFile = file
			}
			return nil
		}
	}
	takes("n", scaled(&requests, plain, "1000"))
	takes("c", scaled(&concurrency, plain, "10"))
	takes("s", scaled(&timeout, plain, "30"))
	takes("t", func(text string) error {
		requests = abMostRequests // also over an -n that came before
		return scaled(&seconds, plain, "30")(text)
	})
	takes("p", sends("POST"))
	takes("u", sends("PUT"))
	stands("i", sends("HEAD"))
	flags.StringVarP(&l.Method, "m", "m", "", "")
	flags.StringVarP(&contentType, "T", "T", contentType, "")
	flags.StringArrayVarP(&cookies, "C", "C", nil, "")
	flags.BoolVarP(&keepAlive, "k", "k", false, "")
	flags.BoolVarP(&l.Quiet, "q", "q", false, "")
	takes("H", l.addHeader)
	takes("A", l.login("Authorization"))
	takes("P", l.login("Proxy-Authorization"))
	takes("v", ignore)
	// -l and -r are our defaults, and -d and -S shorten ab's own report.
	for _, letter := range "lrdS" {
		stands(string(letter), ignore)
	}
	for letters, instead := range map[string]string{
		"egxyz": noOwnOutput, "X": noProxy, "B": noSource, "E": noClientCert,
		"b": "the kernel sizes the buffers; leave it out", "Zf": "TLS is negotiated with Go's defaults; limit it on the server",
	} {
		for _, letter := range letters {
			takes(string(letter), refused.of("-"+string(letter), instead))
		}
	}
	for letter, instead := range map[string]string{"w": noOwnOutput, "I": "SNI is sent for a host name; give the server's IP address", "V": noHelp, "h": noHelp} {
		stands(letter, refused.of("-"+letter, instead))
	}
	if err := flags.Parse(args); err != nil || refused.first != nil {
		return l, cmp.Or(err, refused.first)
	}
	if concurrency > requests {
		return l, errors.New("-c must not be above -n, which is 1 unless it is given")
	}
	l.Requests, l.Connections, l.NoKeepAlive = requests, int(concurrency), !keepAlive
	l.Duration, l.Timeout = time.Duration(seconds)*time.Second, time.Duration(timeout)*time.Second
	if seconds > 0 && requests == abMostRequests {
		l.note("ab's -t also ends the run at 50,000 requests; an -n after it sets another limit.")
	}
	if l.Secrets = append(l.Secrets, cookies...); len(cookies) > 0 {
		l.Headers = slices.Insert(l.Headers, 0, load.Header{Name: "Cookie", Value: cookies[len(cookies)-1]})
	}
	if len(cookies) > 1 {
		l.note("ab sends only the last -C, and so does this run. For several cookies, write -C 'a=1; b=2'.")
	}
	l.usually("Accept", "*/*")
	if l.BodyFile != "" {
		l.usually("Content-Type", contentType)
	}
	return l, l.oneURL(flags.Args())
}
