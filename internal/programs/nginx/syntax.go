package nginx

import (
	"cmp"
	"errors"
	"iter"
	"regexp"
	"slices"
	"strings"
)

// directive is a statement or a block of a config. Its words end at the offset head, and all of it at end.
type directive struct {
	name string
	// args are as they were written, with their quotes.
	args             []string
	start, head, end int
	// inside has a block's directives, and is nil for a statement.
	inside []directive
}

// token is a comment, a quoted word, a mark, or a bare word.
var token = regexp.MustCompile(`(?s)#[^\n]*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[;{}]|(?:\$\{|\\.|[^\s;{])+`)

// deepest is far beyond any real config, and keeps the walks over one short.
const deepest = 64

// A syntaxError is at an offset.
type syntaxError struct {
	at int
	error
}

// parse finds the directives. After a fault it goes on as well as it can.
func parse(config string) (_ []directive, fault *syntaxError) {
	fail := func(at int, what string) { fault = cmp.Or(fault, &syntaxError{at, errors.New(what)}) }
	open := []directive{{}}
	var current directive
	begun := false
	for _, at := range token.FindAllStringIndex(config, -1) {
		switch word := config[at[0]:at[1]]; {
		case word[0] == '#':
		case word == "{" && len(open) > deepest:
			return nil, &syntaxError{at[0], errors.New("blocks lie too deep inside each other")}
		case word == "{":
			if !begun {
				fail(at[0], "a block has no name")
			}
			current.head, current.inside = at[0], []directive{}
			open, current, begun = append(open, current), directive{}, false
		case word == "}" && len(open) > 1:
			if begun {
				fail(current.start, "a ; is missing")
			}
			block := open[len(open)-1]
			block.end, open, current, begun = at[1], open[:len(open)-1], directive{}, false
			if block.name != "" {
				open[len(open)-1].inside = append(open[len(open)-1].inside, block)
			}
		case word == "}" || word == ";" && !begun:
			fail(at[0], "a "+word+" is out of place")
		case word == ";":
			current.head, current.end = at[0], at[1]
			open[len(open)-1].inside = append(open[len(open)-1].inside, current)
			current, begun = directive{}, false
		case strings.ContainsRune(`"'`, rune(word[0])) && unquote(word) == word:
			fail(at[0], "a quote is not closed")
		case !begun:
			current, begun = directive{name: unquote(word), start: at[0]}, true
		default:
			current.args = append(current.args, word)
		}
	}
	if begun {
		fail(current.start, "a ; is missing")
	} else if len(open) > 1 {
		fail(open[len(open)-1].start, "a } is missing")
	}
	return open[0].inside, fault
}

// outline is parse for a config whose faults nginx will report.
func outline(config string) []directive {
	directives, _ := parse(config)
	return directives
}

var unescape = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`, `\n`, "\n", `\r`, "\r", `\t`, "\t")

func unquote(word string) string {
	if last := len(word) - 1; last > 0 && word[0] == word[last] && (word[0] == '"' || word[0] == '\'') {
		word = word[1:last]
	}
	return unescape.Replace(word)
}

var plainWord = regexp.MustCompile(`^[\w./:@%+=,-]+$`)

func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(text) + `"`
}

// arg is the first argument's value, or empty.
func (d directive) arg() string {
	if len(d.args) == 0 {
		return ""
	}
	return unquote(d.args[0])
}

// has says that a word is among its arguments.
func (d directive) has(word string) bool {
	return slices.ContainsFunc(d.args, func(arg string) bool { return unquote(arg) == word })
}

func (d directive) String() string {
	return strings.Join(append([]string{quote(d.name)}, d.args...), " ")
}

// holdsData says that a block's lines are values, whatever they look like.
func (d directive) holdsData() bool {
	return slices.Contains([]string{"map", "geo", "types", "split_clients", "charset_map"}, d.name)
}

func find(directives []directive, name string) (directive, bool) {
	if i := slices.IndexFunc(directives, func(d directive) bool { return d.name == name }); i >= 0 {
		return directives[i], true
	}
	return directive{}, false
}

func named(directives []directive, name string) []directive {
	return slices.DeleteFunc(slices.Clone(directives), func(d directive) bool { return d.name != name })
}

// everything yields each directive, and after it those inside.
func everything(directives []directive) iter.Seq[directive] {
	return func(yield func(directive) bool) {
		for _, d := range directives {
			if !yield(d) {
				return
			}
			if d.holdsData() {
				continue
			}
			for inner := range everything(d.inside) {
				if !yield(inner) {
					return
				}
			}
		}
	}
}
