package dialect

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// words splits at spaces, and reads ~ as a space inside a word.
func words(line string) []string {
	all := strings.Fields(line)
	for i := range all {
		all[i] = strings.ReplaceAll(all[i], "~", " ")
	}
	return all
}

func read(line string) (Line, error) { return Read(words(line)[0], words(line)) }

func TestALineHasItsToolsMeaning(t *testing.T) {
	for line, want := range map[string][]string{
		"wrk http://a/": {"Connections:10 ", "Threads:2 ", "Duration:10s", "Timeout:2s", "Insecure:true", "NoKeepAlive:false"},
		"wrk http://a/ -t12 -c400 -d2M --timeout 5 --latency": {"Connections:396 ", "Duration:2m0s", "Timeout:5s", "Latency:true", "396 are opened"},
		"wrk -c 1k -R2k -H A:~1 -H a:~2 -H B:3 http://a/":     {"Connections:1000 ", "Rate:2000 ", "Headers:[{Name:a Value:2}]", `drops the header "B"`},

		"ab localhost/":                    {"URL:http://localhost/ ", "Requests:1 ", "Connections:1 ", "NoKeepAlive:true", "Timeout:30s", "Defaults:[{Name:Accept Value:*/*}]"},
		"ab -kc 10 -t 3 http://a/":         {"Connections:10 ", "Duration:3s", "Requests:50000 ", "NoKeepAlive:false", "Threads:0 "},
		"ab -t 3 -n 70000 http://a/":       {"Duration:3s", "Requests:70000 ", "Notes:[]"},
		"ab -n 7 -t 3 http://a/":           {"Requests:50000 "},
		"ab -n200 -p f -m PATCH http://a/": {"Requests:200 ", "Method:PATCH", "BodyFile:f ", "Content-Type Value:text/plain"},
		"ab -dSqi -C a=1 -C b=2 -A u:p a/": {"Method:HEAD", "BodyFile: ", "Cookie Value:b=2}", "only the last -C", "Basic dTpw", "Secrets:[u:p a=1 b=2]"},

		"hey http://a/": {"Requests:200 ", "Connections:50 ", "Method:GET", "Timeout:20s", "Value:text/html", "Value:gzip"},
		"hey -z 30s -n 5 -c 5 -q 8.5 -t 0 http://a":                                {"Requests:0 ", "Duration:30s", "Rate:42.5 ", "Timeout:1h0m0s"},
		"hey -n=25 -c 10 -d @x http://a/ -m POST":                                  {"Requests:20 ", "Method:GET", "Body:@x ", "ignores what follows the URL, from -m on"},
		"hey -H Host:b http://a/ -a u:p":                                           {"Headers:[]", "-host sets it", "Secrets:[u:p"},
		"hey -host b:81 -disable-compression -H Content-Type:a/b -T c/d http://a/": {"ServerName:b ", "Host Value:b:81", "Value:a/b", "Defaults:[]"},

		"vegeta attack": {"Targets:- ", "Rate:50 ", " Connections:0 ", "Duration:8760h", "Timeout:30s", "Insecure:false", "OffersH2:true", "Ctrl-C"},
		"vegeta -cpus 1 attack -rate=0 -max-workers=10 -duration=5s":              {"Threads:1 ", "Rate:0 ", " Connections:10 ", "Duration:5s"},
		"vegeta attack -rate 1/100ms -max-workers 500 -max-connections=4":         {"Rate:10 ", " Connections:4 "},
		"vegeta attack -rate=200 -max-workers 5000":                               {" Connections:200 "},
		"vegeta attack -keepalive=false -http2=0 -lazy=F -redirects=-1":           {"NoKeepAlive:true", " H2:false", "OffersH2:false"},
		"vegeta attack -targets t -body b -header A:1 -header A:2 -name x -http2": {"Targets:t ", "BodyFile:b ", "{Name:A Value:1} {Name:A Value:2}", " H2:true"},
	} {
		l, err := read(line)
		got := fmt.Sprintf("%+v", l)
		for _, part := range want {
			if err != nil || !strings.Contains(got, part) {
				t.Errorf("%s: %v; %q is missing from %s", line, err, part, got)
			}
		}
	}
}

func TestAFlagThatCannotBeHonouredIsNamed(t *testing.T) {
	for line, flag := range map[string]string{
		"wrk -t2 http://a/ -s post.lua -- 16": "-s", "ab -n 5 -g out.tsv http://a/": "-g", "ab -X proxy:80 http://a/": "-X", "ab -w http://a/": "-w",
		"hey -o csv http://a/": "-o", "vegeta attack -lazy": "-lazy", "vegeta attack -redirects 5": "-redirects",
		"vegeta attack -output r.bin": "-output", "vegeta report": "report",
	} {
		_, err := read(line)
		if refusal, ok := errors.AsType[*Refusal](err); !ok || !strings.HasPrefix(refusal.Flag, flag) {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestWhatTheToolRefusesIsRefused(t *testing.T) {
	for line, want := range map[string]string{
		"wrk -d 500ms http://a/": "30s or 2m", "wrk -t0 http://a/": "above 0", "wrk -t4 -c2 http://a/": "at least -t", "wrk -c5": "URL is missing",
		"ab -c 10 http://a/": "above -n", "ab -n 10k http://a/": "whole number", "ab -k 1000 http://a/": "one URL", "ab -p f -i http://a/": "already chosen",
		"hey -n 10 http://a/": "at least -c", "hey -n100 http://a/": "-n100", "hey -a ann http://a/": "USER:PASSWORD",
		"vegeta attack -rate=0": "-max-workers", "vegeta attack -keepalive false": "-keepalive=false", "siege http://a/": "ab, hey, vegeta, wrk",
	} {
		if _, err := read(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", line, err, want)
		}
	}
}

func TestGuessKnowsATellingLine(t *testing.T) {
	for line, want := range map[string]string{
		"-z 30s http://a/": "hey", "attack -rate=5": "vegeta", "-duration=5s": "vegeta", "-n 9 -e out.csv http://a/": "ab",
		"wrk -d1 http://a/": "wrk", "--no-such http://a/": "",
	} {
		if got := strings.Join(Guess(words(line)), " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

// checkEnds holds any line that is taken to a load that has somewhere to go, and ends.
func checkEnds(t *testing.T, args []string) {
	for _, name := range Names() {
		if l, err := Read(name, slices.Clone(args)); err == nil && (l.URL+l.Targets == "" || l.Duration <= 0 && l.Requests <= 0) {
			t.Errorf("%s %q: %+v", name, args, l)
		}
	}
}

func TestAnyLineThatIsTakenEnds(t *testing.T) {
	parts := words("-n -c -t -d -z -q -k -R -H -rate -duration -max-workers attack 0 1 -1 64 3s 1k http://a/ --")
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		args := make([]string, random.IntN(6))
		for i := range args {
			args[i] = parts[random.IntN(len(parts))]
		}
		checkEnds(t, args)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("-n 100 -c 10 http://a/")
	f.Add("attack -rate=5/s -duration=1s")
	f.Fuzz(func(t *testing.T, line string) { checkEnds(t, words(line)) })
}
