package load

import (
	"bytes"
	"errors"
	"slices"
)

// Types is a set of JSON types.
type Types uint8

// The types of JSON.
const (
	TypeNull Types = 1 << iota
	TypeBool
	TypeNumber
	TypeString
	TypeArray
	TypeObject
)

// maxDepth bounds the nesting of a JSON body, and with it the matcher's stack.
const maxDepth = 200

// Shape describes a JSON value. White space and the order of fields are free.
// Names and strings are compared as they are written, escapes included.
type Shape struct {
	Types Types

	// Value, if set, describes a number, true or false, or what is between a string's quotes.
	Value Pattern `json:",omitempty"`

	// Fields are an object's, sorted by name. Others describes any further field; nil allows none.
	Fields []Field `json:",omitempty"`
	Others *Shape  `json:",omitempty"`

	// Elements describes an array's first items, and Items any further one; nil allows none.
	Elements           []Shape `json:",omitempty"`
	Items              *Shape  `json:",omitempty"`
	MinItems, MaxItems int     `json:",omitempty"` // a MaxItems of 0 sets no bound
}

// Field is one field of a JSON object.
type Field struct {
	Name     []byte
	Optional bool `json:",omitempty"`
	Shape    Shape
}

func (s *Shape) check(depth int) error {
	if s == nil {
		return nil
	}
	if depth > maxDepth {
		return errors.New("the expected shape is nested too deeply, or holds itself")
	}
	err := s.Value.check()
	for i := 0; i < len(s.Fields) && err == nil; i++ {
		if i > 0 && bytes.Compare(s.Fields[i-1].Name, s.Fields[i].Name) >= 0 {
			return errors.New("the fields of the expected shape are out of order: sort them by name, each once")
		}
		err = s.Fields[i].Shape.check(depth + 1)
	}
	for i := 0; i < len(s.Elements) && err == nil; i++ {
		err = s.Elements[i].check(depth + 1)
	}
	for _, rest := range []*Shape{s.Others, s.Items} {
		if err == nil {
			err = rest.check(depth + 1)
		}
	}
	return err
}

// matchJSON reads text once, beside the shape, and builds nothing.
func (m *matcher) matchJSON(s *Shape, text []byte) bool {
	m.at, m.field = 0, nil
	return m.value(s, text) && m.peek(text) == 0 && m.at == len(text)
}

// peek skips white space and returns the next byte, or 0 at the end.
func (m *matcher) peek(text []byte) byte {
	for ; m.at < len(text); m.at++ {
		if c := text[m.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (m *matcher) take(text []byte, c byte) bool {
	if m.peek(text) != c {
		return false
	}
	m.at++
	return true
}

func (m *matcher) value(s *Shape, text []byte) bool {
	var kind Types
	var scalar []byte
	c := m.peek(text)
	start := m.at
	switch c {
	case '{':
		return s.Types&TypeObject != 0 && m.object(s, text)
	case '[':
		return s.Types&TypeArray != 0 && m.array(s, text)
	case '"':
		var closed bool
		if scalar, closed = m.quoted(text); closed {
			kind = TypeString
		}
	default:
		for m.at < len(text) && text[m.at] != ',' && gapsOf[text[m.at]]>>GapWord&1 != 0 {
			m.at++
		}
		scalar = text[start:m.at]
		kind = typeOfBare(scalar)
	}
	if s.Types&kind != 0 && (kind == TypeNull || len(s.Value) == 0 || m.matchText(s.Value, scalar)) {
		return true
	}
	m.at = start
	return false
}

// typeOfBare is the type of a value without quotes or brackets, or 0.
func typeOfBare(text []byte) Types {
	switch {
	case GapNumber.Holds(text):
		return TypeNumber
	case string(text) == "null":
		return TypeNull
	case string(text) == "true", string(text) == "false":
		return TypeBool
	}
	return 0
}

// quoted reads a string, and returns what is between its quotes.
func (m *matcher) quoted(text []byte) (inside []byte, ok bool) {
	if !m.take(text, '"') {
		return nil, false
	}
	for i := m.at; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			inside, m.at = text[m.at:i], i+1
			return inside, true
		}
	}
	return nil, false
}

func (m *matcher) object(s *Shape, text []byte) bool {
	m.at++
	missing := 0
	for i := range s.Fields {
		if !s.Fields[i].Optional {
			missing++
		}
	}
	for n := 0; !m.take(text, '}'); n++ {
		if n > 0 && !m.take(text, ',') {
			return false
		}
		start := m.at
		name, ok := m.quoted(text)
		m.field = name
		shape := s.Others
		if i, known := slices.BinarySearchFunc(s.Fields, name, func(f Field, name []byte) int { return bytes.Compare(f.Name, name) }); known {
			shape = &s.Fields[i].Shape
			if !s.Fields[i].Optional {
				missing--
			}
		}
		if !ok || shape == nil {
			m.at = start
			return false
		}
		if !m.take(text, ':') || !m.value(shape, text) {
			return false
		}
	}
	return missing <= 0
}

func (m *matcher) array(s *Shape, text []byte) bool {
	m.at++
	n := 0
	for ; !m.take(text, ']'); n++ {
		shape := s.Items
		if n < len(s.Elements) {
			shape = &s.Elements[n]
		}
		if shape == nil || n > 0 && !m.take(text, ',') || !m.value(shape, text) {
			return false
		}
	}
	return n >= max(s.MinItems, len(s.Elements)) && (s.MaxItems == 0 || n <= s.MaxItems)
}
