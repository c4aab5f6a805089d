package study

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/servebench/servebench/internal/input"
)

const maxDepth = 20

// limits bound a file. The last two hold with every alias written out.
type limits struct{ fileBytes, nodes, textBytes int }

var studyLimits = limits{fileBytes: 256 << 10, nodes: 10_000, textBytes: 1 << 20}

type form int

const (
	nothing form = iota
	scalar
	sequence
	mapping
)

// node is YAML with its aliases resolved and no type guessed. A scalar is the
// text as typed, so that on, 1e3 and 1.10 mean what their key says they mean.
type node struct {
	form         form
	line, column int
	text         string
	// items are a sequence's, or the values of a mapping's keys.
	keys, items []*node
	// nodes and bytes measure it with every alias written out.
	nodes, bytes int
}

func (n *node) index(key string) int {
	return slices.IndexFunc(n.keys, func(k *node) bool { return k.text == key })
}

// get returns nil for a key that is not there.
func (n *node) get(key string) *node {
	if i := n.index(key); i >= 0 {
		return n.items[i]
	}
	return nil
}

func (n *node) errorf(format string, args ...any) *Error {
	return &Error{Line: n.line, Column: n.column, Err: fmt.Errorf(format, args...)}
}

// cleanText decodes a file, and finds the first place at which it is not text.
func cleanText(data []byte) (string, *Error) {
	text := input.Text(data)
	at := node{line: 1, column: 1}
	for _, r := range text {
		switch at.column++; {
		case r == '\n':
			at.line, at.column = at.line+1, 1
		case r == utf8.RuneError || r < ' ' && r != '\t':
			at.column--
			return "", at.errorf("this is not UTF-8 text; save the file as UTF-8")
		}
	}
	return text, nil
}

// blankWithTab matches a line that looks empty, but that YAML refuses.
var blankWithTab = regexp.MustCompile(`(?m)^ *\t[ \t]*$`)

// directive matches a first line that the parser refuses for 1.2, and that changes nothing where no type is guessed.
var directive = regexp.MustCompile(`\A%YAML 1\.\d+`)

func parseYAML(data []byte, within limits) (*node, *Error) {
	text, problem := cleanText(data)
	if problem != nil {
		return nil, problem
	}
	text = directive.ReplaceAllString(blankWithTab.ReplaceAllString(text, ""), "")
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var root *node
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(err, strings.Split(text, "\n"))
		}
		switch body, problem := (anchors{within, map[*yaml.Node]*node{}}).resolve(document.Content[0], 0); {
		case problem != nil:
			return nil, problem
		case body.form == nothing:
		case root != nil:
			return nil, body.errorf("a second YAML document begins here; keep one study in a file")
		default:
			root = body
		}
	}
	if root == nil {
		return nil, &Error{Err: errors.New("the file is empty; 'servebench init' writes one to start from")}
	}
	return root, nil
}

// needsQuotes matches a value that YAML takes for syntax: it begins with a placeholder or a mark, or holds ": ".
var needsQuotes = regexp.MustCompile(`^[ -]*[\w-]+: +(\{[\w.]+\}|[@%*\x60]|\[.*\{[\w.]+\}|[^"'\[{].*: )`)

func syntaxError(err error, lines []string) *Error {
	var syntax *yaml.LoadError
	if !errors.As(err, &syntax) {
		return &Error{Err: fmt.Errorf("this is not valid YAML: %w", err)}
	}
	mark := syntax.Mark
	// A quote or bracket that is never closed is only noticed at the end.
	if mark.Line >= len(lines) && syntax.ContextMark.Line > 0 {
		mark = syntax.ContextMark
	}
	at := node{line: min(max(1, mark.Line), len(lines)), column: max(1, mark.Column)}
	line := lines[at.line-1]
	advice := "check the indentation, brackets and quotes here and just above"
	switch {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return at.errorf("this line is indented with a tab; YAML takes only spaces")
	case strings.Contains(line+lines[max(0, at.line-2)], "\u00a0"):
		advice = "there is a no-break space here or just above, as in text copied from a web page; type a plain space"
	case strings.HasPrefix(line, "```"):
		advice = "remove the Markdown fence around the study"
	case needsQuotes.MatchString(line):
		advice = `put the value in quotes, since YAML reads braces, a leading mark and ": " as syntax`
	}
	return at.errorf("this is not valid YAML (%.100s); %s", syntax.Message, advice)
}

// anchors holds the nodes that aliases may name. They are shared, not copied,
// so an alias bomb is measured without being built.
type anchors struct {
	limits
	named map[*yaml.Node]*node
}

func (a anchors) resolve(from *yaml.Node, depth int) (n *node, problem *Error) {
	n = &node{line: from.Line, column: from.Column, nodes: 1}
	switch {
	case depth > maxDepth:
		problem = n.errorf("this is nested more than %d deep; no study needs that", maxDepth)
	case from.Style&yaml.TaggedStyle != 0 && from.Tag != "!!str":
		problem = n.errorf("a study file has no YAML tags; if %.60s is text, put it in quotes", from.Tag)
	case from.Kind == yaml.AliasNode && a.named[from.Alias] == nil:
		problem = n.errorf("this alias is inside its own anchor; move it out")
	case from.Kind == yaml.AliasNode:
		n = a.named[from.Alias]
	case from.Kind == yaml.SequenceNode:
		n.form = sequence
		n.items, problem = a.children(n, from, depth)
	case from.Kind == yaml.MappingNode:
		problem = a.fillMapping(n, from, depth)
	case from.ShortTag() != "!!null":
		n.form, n.text, n.bytes = scalar, from.Value, len(from.Value)
	}
	a.named[from] = n
	return n, problem
}

func (a anchors) children(parent *node, from *yaml.Node, depth int) ([]*node, *Error) {
	var all []*node
	for _, each := range from.Content {
		child, problem := a.resolve(each, depth+1)
		if problem != nil {
			return nil, problem
		}
		parent.nodes += child.nodes
		parent.bytes += child.bytes
		if parent.nodes > a.nodes || parent.bytes > a.textBytes {
			return nil, parent.errorf("with any aliases written out, this has more than %d values or %d KiB of text; make the study smaller", a.nodes, a.textBytes>>10)
		}
		all = append(all, child)
	}
	return all, nil
}

func (a anchors) fillMapping(n *node, from *yaml.Node, depth int) *Error {
	n.form = mapping
	children, problem := a.children(n, from, depth)
	if problem != nil {
		return problem
	}
	var merged []*node
	for pair := range slices.Chunk(children, 2) {
		key, value := pair[0], pair[1]
		switch first := n.index(key.text); {
		case key.form != scalar:
			return key.errorf("a key must be text; put it, or the value around it, in quotes")
		case key.text == "<<":
			merged = append(merged, value.asList()...)
		case first >= 0:
			return key.errorf("the key %.60q is already on line %d; keep one of the two", key.text, n.keys[first].line)
		default:
			n.keys, n.items = append(n.keys, key), append(n.items, value)
		}
	}
	return n.inherit(merged)
}

// inherit carries out YAML's <<: a mapping's own keys come first.
func (n *node) inherit(sources []*node) *Error {
	for _, source := range sources {
		if source.form != mapping {
			return source.errorf("<< merges only keys with their values; name an anchor that has those")
		}
		for i, key := range source.keys {
			if n.index(key.text) < 0 {
				n.keys, n.items = append(n.keys, key), append(n.items, source.items[i])
			}
		}
	}
	return nil
}

// asList lets one value stand for a list of one.
func (n *node) asList() []*node {
	if n.form == sequence || n.form == nothing {
		return n.items
	}
	return []*node{n}
}

// overlay returns base with the keys of top laid over it, at every depth. Anything else replaces.
func overlay(base, top *node) *node {
	if base != nil && top.form == nothing {
		return base
	}
	if base == nil || base.form != mapping || top.form != mapping {
		return top
	}
	both := *base
	both.keys, both.items = slices.Clone(base.keys), slices.Clone(base.items)
	for i, key := range top.keys {
		if j := both.index(key.text); j >= 0 {
			both.items[j] = overlay(both.items[j], top.items[i])
		} else {
			both.keys, both.items = append(both.keys, key), append(both.items, top.items[i])
		}
	}
	return &both
}
