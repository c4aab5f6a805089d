package study

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	yamltoken "github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
)

// Limits on a study file. The last two hold with every alias written out.
const (
	maxFileBytes = 256 << 10
	maxDepth     = 20
	maxNodes     = 10_000
	maxTextBytes = 1 << 20
)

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

func position(t *yamltoken.Token) *node {
	if t == nil || t.Position == nil {
		return &node{line: 1, column: 1, nodes: 1}
	}
	return &node{line: max(1, t.Position.Line), column: max(1, t.Position.Column), nodes: 1}
}

// cleanText undoes what editors do to a file: a BOM, UTF-16, and line ends of any kind.
func cleanText(data []byte) (string, *Error) {
	var err error
	switch {
	case len(data) < 2:
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		data, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		data, err = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	}
	if err != nil {
		return "", &Error{Err: fmt.Errorf("%w; save the file as UTF-8", err)}
	}
	text := string(bytes.TrimRight(bytes.TrimLeft(data, "\ufeff"), "\x1a"))
	text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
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

func parseYAML(data []byte) (*node, *Error) {
	text, problem := cleanText(data)
	if problem != nil {
		return nil, problem
	}
	text = blankWithTab.ReplaceAllString(text, "")
	lines := strings.Split(text, "\n")
	tokens := lexer.Tokenize(strings.TrimSuffix(text, "\n") + "\n")
	if problem := checkTokens(tokens); problem != nil {
		return nil, problem
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, syntaxError(err, lines)
	}
	var bodies []ast.Node
	for _, doc := range file.Docs {
		if doc.Body != nil && doc.Body.Type() != ast.DirectiveType {
			bodies = append(bodies, doc.Body)
		}
	}
	switch len(bodies) {
	case 0:
		return nil, &Error{Err: errors.New("the file is empty; 'servebench init' writes one to start from")}
	case 1:
		return anchors{}.resolve(bodies[0], 0)
	}
	return nil, position(bodies[1].GetToken()).errorf("a second YAML document begins here; keep one study in a file")
}

// checkTokens refuses what would take the parser long, before it starts.
func checkTokens(tokens yamltoken.Tokens) *Error {
	depth := 0
	for i, t := range tokens {
		switch t.Type {
		case yamltoken.SequenceStartType, yamltoken.MappingStartType:
			depth++
		case yamltoken.SequenceEndType, yamltoken.MappingEndType:
			depth--
		}
		if depth > maxDepth {
			return position(t).errorf("this is nested more than %d deep; no study needs that", maxDepth)
		}
		if i >= maxNodes {
			return position(t).errorf("the file has more than %d words and marks of YAML; split the study", maxNodes)
		}
	}
	return nil
}

// needsQuotes matches a value that YAML takes for syntax: it begins with a placeholder or a mark, or holds ": ".
var needsQuotes = regexp.MustCompile(`^[ -]*[\w-]+: +(\{[\w.]+\}|[@%*\x60]|\[.*\{[\w.]+\}|[^"'\[{].*: )`)

func syntaxError(err error, lines []string) *Error {
	var syntax yaml.Error
	if !errors.As(err, &syntax) {
		return &Error{Err: fmt.Errorf("this is not valid YAML: %w", err)}
	}
	at := position(syntax.GetToken())
	at.line = min(at.line, len(lines))
	// The parser may notice a tab only on the line after it, or blame the line before.
	for i := max(0, at.line-2); i < min(len(lines), at.line+1); i++ {
		rest := strings.TrimLeft(lines[i], " ")
		if strings.HasPrefix(rest, "\t") && strings.TrimSpace(rest) != "" {
			tab := node{line: i + 1, column: len(lines[i]) - len(rest) + 1}
			return tab.errorf("this line is indented with a tab; YAML takes only spaces")
		}
	}
	advice := "check the indentation, brackets and quotes here and just above"
	switch line := lines[at.line-1]; {
	case strings.Contains(line, "\u00a0"):
		advice = "this line has a no-break space, as text copied from a web page may; type a plain space"
	case strings.HasPrefix(line, "```"):
		advice = "remove the Markdown fence around the study"
	case needsQuotes.MatchString(line):
		advice = `put the value in quotes, since YAML reads braces, a leading mark and ": " as syntax`
	}
	return at.errorf("this is not valid YAML (%.100s); %s", syntax.GetMessage(), advice)
}

// anchors holds the nodes that aliases may name. They are shared, not copied,
// so an alias bomb is measured without being built.
type anchors map[string]*node

func (a anchors) resolve(from ast.Node, depth int) (*node, *Error) {
	if from == nil {
		return position(nil), nil
	}
	n := position(from.GetToken())
	if depth > maxDepth {
		return nil, n.errorf("this is nested more than %d deep; no study needs that", maxDepth)
	}
	switch from := from.(type) {
	case *ast.NullNode:
	case *ast.StringNode:
		n.form, n.text = scalar, from.Value
	case *ast.LiteralNode:
		n.form, n.text = scalar, from.Value.Value
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode, *ast.MergeKeyNode:
		n.form, n.text = scalar, from.GetToken().Value
	case *ast.AnchorNode:
		value, problem := a.resolve(from.Value, depth+1)
		a[from.Name.GetToken().Value] = value
		return value, problem
	case *ast.AliasNode:
		name := from.Value.GetToken().Value
		if a[name] == nil {
			return nil, n.errorf("no anchor &%.60s comes before this alias; if it is text, put it in quotes", name)
		}
		return a[name], nil
	case *ast.SequenceNode:
		return n, a.fillSequence(n, from, depth)
	case *ast.MappingNode:
		return n, a.fillMapping(n, from, depth)
	case *ast.TagNode:
		if from.Start.Value == "!!str" {
			return a.resolve(from.Value, depth+1)
		}
		return nil, n.errorf("a study file has no YAML tags; if %.60s is text, put it in quotes", from.Start.Value)
	default:
		return nil, n.errorf("a study file has only plain keys, values and lists; put text in quotes")
	}
	n.bytes = len(n.text)
	return n, nil
}

func (a anchors) fillSequence(n *node, from *ast.SequenceNode, depth int) *Error {
	n.form = sequence
	for _, value := range from.Values {
		item, problem := a.child(n, value, depth)
		if problem != nil {
			return problem
		}
		n.items = append(n.items, item)
	}
	return nil
}

func (a anchors) fillMapping(n *node, from *ast.MappingNode, depth int) *Error {
	n.form = mapping
	var merged []*node
	for i, pair := range from.Values {
		key, problem := a.child(n, pair.Key, depth)
		if problem != nil {
			return problem
		}
		value, problem := a.child(n, pair.Value, depth)
		if problem != nil {
			return problem
		}
		if i == 0 && !from.IsFlowStyle {
			n.line, n.column = key.line, key.column
		}
		switch first := n.index(key.text); {
		case pair.Key.IsMergeKey():
			merged = append(merged, value.asList()...)
		case key.form != scalar:
			return key.errorf("a key must be text; put it in quotes")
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

func (a anchors) child(parent *node, from ast.Node, depth int) (*node, *Error) {
	child, problem := a.resolve(from, depth+1)
	if problem != nil {
		return nil, problem
	}
	parent.nodes += child.nodes
	parent.bytes += child.bytes
	if parent.nodes > maxNodes || parent.bytes > maxTextBytes {
		return nil, parent.errorf("with its aliases written out this has more than %d values or %d KiB of text; use fewer aliases", maxNodes, maxTextBytes>>10)
	}
	return child, nil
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
