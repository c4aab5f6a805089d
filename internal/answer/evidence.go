package answer

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/load"
)

// change is one difference between two answers.
type change struct {
	// A change of structure has a phrase, and is lost if a field went or changed its type.
	phrase string
	lost   bool

	// Any other is of a text: token number at of the JSON value at path, or of the body.
	path          string
	at            int
	was, now      token
	before, after string
	label         label
}

func structural(lost bool, format string, args ...any) change {
	return change{phrase: fmt.Sprintf(format, args...), lost: lost}
}

func (c change) String() string {
	if c.phrase != "" {
		return c.phrase
	}
	text := fmt.Sprintf("%q, not %q", start(c.before+c.now.text+c.after, 64), start(c.before+c.was.text+c.after, 64))
	if c.path == "" {
		return "the body has " + text
	}
	return c.path + " has " + text
}

// label is the words that name a value, in lower case: those of its JSON field,
// the word before it, and its unit.
type label []string

var (
	// statusWords name the outcome, whose change is never a clock's.
	statusWords = strings.Fields("code status errno error errors err errcode fail failed failures retries")
	// amountWords name a result, which may be as large as a pid.
	amountWords = strings.Fields("rows total count sum size length items price balance amount result results value found")
	// counterWords name what goes up by itself.
	counterWords = strings.Fields("counter count hits visits visitors views requests served seq sequence serial tick ticks generation")
	// incidentalWords name what tells of the process or the moment, not of the answer.
	incidentalWords = strings.Fields(`elapsed took duration latency runtime time timestamp ts uptime age ttl
		ms msec millis milliseconds µs micros ns nanos sec secs second seconds minute minutes hour hours day weekday
		pid ppid tid process worker thread goroutine instance port addr address peer remote host hostname localhost`)

	labelWord = regexp.MustCompile(`[A-Z]?[a-zµ]+|[A-Z]+`)
	address   = regexp.MustCompile(`^/*\d+\.\d+\.\d+\.\d+$`)
	year      = regexp.MustCompile(`(?:^|[ /.])(\d{4})\b`)
	randomID  = regexp.MustCompile(`^[\w+/=-]{8,}$`)
)

func labelOf(t template, i int, key string) label {
	// As many tokens as lie between a name and its value in `"pid": "12`.
	const reach = 6
	text := key
	for j := i - 1; j >= max(0, i-reach) && t[j].text != "\n"; j-- {
		if address.MatchString(t[j].text) && j == i-2 {
			return label{"port"}
		}
		if t[j].word() {
			if !t[j].gap {
				text += " " + t[j].text
			}
			break
		}
	}
	// Long words with digits are ids, whose letters mean nothing.
	if i < len(t) && (len(t[i].text) < idLength || strings.Contains(t[i].text, "-")) {
		text += " " + t[i].text
	}
	if i+2 < len(t) && t[i+1].text == " " && !t[i+2].gap {
		text += " " + t[i+2].text
	}
	words := labelWord.FindAllString(text, -1)
	for n, word := range words {
		words[n] = strings.ToLower(word)
	}
	return words
}

func (l label) has(words []string) bool {
	return slices.ContainsFunc(l, func(word string) bool { return slices.Contains(words, word) })
}

func (l label) incidental() bool { return l.has(incidentalWords) && !l.has(statusWords) }

// numbers returns the two values, if both are numbers.
func (c change) numbers() (was, now float64, ok bool) {
	was, wasErr := strconv.ParseFloat(strings.TrimSuffix(c.was.text, "."), 64)
	now, nowErr := strconv.ParseFloat(strings.TrimSuffix(c.now.text, "."), 64)
	return was, now, wasErr == nil && nowErr == nil && c.was.class == load.GapNumber && c.now.class == load.GapNumber
}

// clock says whether a timestamp has become another. A failure's zero time, in 1970 or the year 1, is none.
func (c change) clock() bool {
	if c.was.class == load.GapClock && c.now.class == load.GapClock {
		now := year.FindStringSubmatch(c.now.text)
		return now == nil || now[1] != "1970" && now[1] != "0001"
	}
	was, now, ok := c.numbers()
	// Unix time, in seconds down to nanoseconds: between 2017 and 2096, and moved by under two days.
	for unit := 1.0; ok && unit <= 1e9; unit *= 1000 {
		if was > 1.5e9*unit && was < 4e9*unit && max(now-was, was-now) < 2*86400*unit {
			return true
		}
	}
	return false
}

// incidental says whether the change is of a clock, or of a number whose name says that it is no part of the answer.
func (c change) incidental() bool {
	numeric := func(t token) bool { return t.word() && hasDigit(t.text) }
	return c.clock() || numeric(c.was) && numeric(c.now) && c.label.incidental()
}

// rose says whether a number went up that may be a counter.
func (c change) rose() bool {
	was, now, ok := c.numbers()
	return ok && now > was && !c.label.has(statusWords)
}

// ofProcess says whether both values could be a pid, a port or an id drawn at the start.
func (c change) ofProcess() bool {
	if c.label.has(statusWords) || c.label.has(amountWords) {
		return false
	}
	// Above every HTTP status, and up to the highest pid of Linux.
	const lowest, highest = 600, 1 << 22
	if was, now, ok := c.numbers(); ok && max(was, now) <= highest {
		return min(was, now) >= lowest && !strings.Contains(strings.TrimSuffix(c.was.text, "."), ".")
	}
	id := func(t token) bool { return randomID.MatchString(t.text) && hasDigit(t.text) }
	return id(c.was) && id(c.now) && len(c.was.text) == len(c.now.text)
}
