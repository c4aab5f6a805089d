package answer

import (
	"encoding/json"
	"strings"

	"github.com/servebench/servebench/load"
)

// deepest is the nesting beyond which a body is read as text. It is well within what load matches.
const deepest = 64

// value is parsed JSON whose names and scalars are as they were written, which
// is how the generator compares them.
type value struct {
	kind   load.Types
	text   string
	fields map[string]*value
	items  []*value
}

// parseJSON returns nil if body is not JSON.
func parseJSON(body []byte) *value {
	if !json.Valid(body) {
		return nil
	}
	p := parser{rest: string(body)}
	if v := p.value(0); !p.unfit {
		return v
	}
	return nil
}

// parser reads valid JSON, and so can pass over commas and colons like white space.
type parser struct {
	rest string
	// unfit is set by deep nesting or a repeated name, which no shape describes.
	unfit bool
}

func (p *parser) peek() byte {
	p.rest = strings.TrimLeft(p.rest, " \t\r\n,:")
	return p.rest[0]
}

func (p *parser) take(n int) (text string) {
	text, p.rest = p.rest[:n], p.rest[n:]
	return text
}

func (p *parser) value(depth int) *value {
	p.unfit = p.unfit || depth > deepest
	switch p.peek() {
	case '{':
		v := &value{kind: load.TypeObject, fields: map[string]*value{}}
		for p.take(1); p.peek() != '}'; {
			name := p.value(depth).text
			p.unfit = p.unfit || v.fields[name] != nil
			v.fields[name] = p.value(depth + 1)
		}
		p.take(1)
		return v
	case '[':
		v := &value{kind: load.TypeArray}
		for p.take(1); p.peek() != ']'; {
			v.items = append(v.items, p.value(depth+1))
		}
		p.take(1)
		return v
	case '"':
		end := 1
		for ; p.rest[end] != '"'; end++ {
			if p.rest[end] == '\\' {
				end++
			}
		}
		return &value{kind: load.TypeString, text: p.take(end + 1)[1:end]}
	case 'n':
		return &value{kind: load.TypeNull, text: p.take(len("null"))}
	case 't':
		return &value{kind: load.TypeBool, text: p.take(len("true"))}
	case 'f':
		return &value{kind: load.TypeBool, text: p.take(len("false"))}
	}
	return &value{kind: load.TypeNumber, text: p.take(len(p.rest) - len(strings.TrimLeft(p.rest, "0123456789+-.eE")))}
}

func typeNames(types load.Types) string {
	var names []string
	for bit, name := range []string{"null", "a boolean", "a number", "a string", "an array", "an object"} {
		if types>>bit&1 != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}
