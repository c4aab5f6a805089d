package answer

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/servebench/servebench/load"
)

const (
	// longestTuple is the most items of an array whose places may each have their own meaning.
	longestTuple = 8
	// surelyFilled is the fewest items that arrays must all have had for an empty one to be wrong.
	surelyFilled = 4
)

// node is what the JSON values at one place have in common.
type node struct {
	types load.Types
	// scalar is the template of the value, unless anyScalar is set.
	scalar    template
	anyScalar bool

	fields   map[string]*node
	optional bool  // as a field
	others   *node // of an object whose names are data

	elements     []*node // of an array whose items keep their places
	items        *node   // of any other
	fewest, most int
}

// learner learns from a number of bodies; see learnText for loose.
type learner struct {
	bodies int
	loose  bool
}

func (l learner) node(values []*value, key string) *node {
	n := &node{}
	var scalars []string
	var objects, arrays []*value
	for _, v := range values {
		n.types |= v.kind
		switch v.kind {
		case load.TypeObject:
			objects = append(objects, v)
		case load.TypeArray:
			arrays = append(arrays, v)
		default:
			scalars = append(scalars, v.text)
		}
	}
	// A value that most bodies lack has been seen too seldom to be called constant.
	n.anyScalar = n.types&(n.types-1) != 0 || 2*len(values) < l.bodies
	if len(scalars) > 0 && !n.anyScalar {
		// Pooled rows can be very many, and beyond this many different values their type is enough.
		const enough = 2048
		scalars = distinct(scalars, enough)
		n.scalar = learnText(scalars, key, l.loose)
		n.anyScalar = n.scalar.prose() || len(scalars) == enough
	}
	if len(objects) > 0 {
		l.object(n, objects)
	}
	if len(arrays) > 0 {
		l.array(n, arrays, key)
	}
	return n
}

// distinct returns the first different texts, up to a limit.
func distinct(texts []string, limit int) (different []string) {
	seen := map[string]bool{}
	for _, text := range texts {
		if !seen[text] && len(different) < limit {
			seen[text], different = true, append(different, text)
		}
	}
	return different
}

func (l learner) object(n *node, objects []*value) {
	byName, widest := map[string][]*value{}, 0
	for _, object := range objects {
		widest = max(widest, len(object.fields))
		for name, v := range object.fields {
			byName[name] = append(byName[name], v)
		}
	}
	// Names are data, such as ids, if there are many more than any one object has.
	namesAreData := len(byName) > 2*widest
	n.fields = map[string]*node{}
	var others []*value
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		values := byName[name]
		optional := len(values) < len(objects)
		if optional && (namesAreData || isDigit((name + " ")[0])) {
			others = append(others, values...)
			continue
		}
		n.fields[name] = l.node(values, name)
		n.fields[name].optional = optional
	}
	if len(others) > 0 {
		n.others = l.node(others, "")
	}
}

func (l learner) array(n *node, arrays []*value, key string) {
	var all []*value
	n.fewest = len(arrays[0].items)
	for _, array := range arrays {
		n.fewest, n.most = min(n.fewest, len(array.items)), max(n.most, len(array.items))
		all = append(all, array.items...)
	}
	if n.fewest != n.most || areRows(arrays) {
		n.items = l.node(all, key)
		return
	}
	for i := range n.most {
		column := make([]*value, len(arrays))
		for j, array := range arrays {
			column[j] = array.items[i]
		}
		n.elements = append(n.elements, l.node(column, key))
	}
}

// areRows says whether arrays of one length hold rows drawn afresh. Those are
// learned together, so that a null seen in one place is allowed in all.
func areRows(arrays []*value) bool {
	first, varied := arrays[0].items, 0
	for i, item := range first {
		if slices.ContainsFunc(arrays[1:], func(a *value) bool { return !reflect.DeepEqual(a.items[i], item) }) {
			varied++
		}
	}
	return varied > 0 && varied == len(first) || len(first) > longestTuple && 2*varied > len(first)
}

func (n *node) shape() *load.Shape {
	if n == nil {
		return nil
	}
	s := &load.Shape{Types: n.types, Others: n.others.shape(), Items: n.items.shape()}
	if !n.anyScalar && n.types&(load.TypeObject|load.TypeArray) == 0 {
		s.Value = n.scalar.pattern()
	}
	for _, name := range slices.Sorted(maps.Keys(n.fields)) {
		s.Fields = append(s.Fields, load.Field{Name: []byte(name), Optional: n.fields[name].optional, Shape: *n.fields[name].shape()})
	}
	for _, element := range n.elements {
		s.Elements = append(s.Elements, *element.shape())
	}
	switch {
	case n.fewest == n.most:
		s.MinItems, s.MaxItems = n.most, n.most
	case n.fewest >= surelyFilled:
		s.MinItems = 1
	}
	return s
}

// changes lists where other differs in what neither has seen vary.
func (n *node) changes(other *node, path, key string) []change {
	shared := n.types & other.types
	switch {
	case shared == 0:
		return []change{structural(true, "%s is %s, not %s", place(path), typeNames(other.types), typeNames(n.types))}
	case shared&load.TypeObject != 0:
		return n.fieldChanges(other, path)
	case shared&load.TypeArray != 0:
		return n.itemChanges(other, path, key)
	case n.anyScalar || other.anyScalar:
		return nil
	}
	return n.scalar.changes(other.scalar, place(path), key)
}

func place(path string) string {
	if path == "" {
		return "the body"
	}
	return path
}

func (n *node) fieldChanges(other *node, path string) (changes []change) {
	for _, name := range slices.Sorted(maps.Keys(n.fields)) {
		was, now := n.fields[name], other.fields[name]
		switch {
		case now != nil:
			changes = append(changes, was.changes(now, path+"."+name, name)...)
		case !was.optional && other.others == nil:
			changes = append(changes, structural(true, "the field %s.%s is missing", path, name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(other.fields)) {
		if n.fields[name] == nil && n.others == nil && !other.fields[name].optional {
			changes = append(changes, structural(false, "the field %s.%s is new", path, name))
		}
	}
	if n.others != nil && other.others != nil {
		changes = append(changes, n.others.changes(other.others, path+".*", "")...)
	}
	return changes
}

func (n *node) itemChanges(other *node, path, key string) (changes []change) {
	switch {
	case other.most == 0 && n.fewest > 0:
		// With its rows go their fields.
		lost := n.item(0).types&load.TypeObject != 0
		return []change{structural(lost, "%s is empty", place(path))}
	case n.fewest == n.most && other.fewest == other.most && n.most != other.most:
		changes = append(changes, structural(false, "%s has %d items, not %d", place(path), other.most, n.most))
	}
	for i := range max(1, len(n.elements), len(other.elements)) {
		if was, now := n.item(i), other.item(i); was != nil && now != nil {
			changes = append(changes, was.changes(now, fmt.Sprintf("%s[%d]", path, i), key)...)
		}
	}
	return changes
}

func (n *node) item(i int) *node {
	if i < len(n.elements) {
		return n.elements[i]
	}
	return n.items
}
