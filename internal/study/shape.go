package study

import (
	"maps"
	"slices"
)

// shape is one kind of value in a study file: how to read it, and how to
// describe it to an editor. Keeping both in one place keeps them in step.
type shape[V any] struct {
	schema schema
	read   func(*reader, *node) V
}

// parsed is a scalar that parse gives a meaning.
func parsed[V any](s schema, parse func(string) (V, error)) shape[V] {
	return shape[V]{s, func(r *reader, n *node) V {
		value, err := parse(r.text(n, false))
		r.check(n, err)
		return value
	}}
}

// checked is a shape whose values must also pass check.
func checked[V any](s shape[V], check func(V) error) shape[V] {
	return shape[V]{s.schema, func(r *reader, n *node) V {
		value := s.read(r, n)
		if r.err == nil {
			r.check(n, check(value))
		}
		return value
	}}
}

// converted is a shape whose values are stored as another type.
func converted[V, W any](s shape[V], convert func(V) W) shape[W] {
	return shape[W]{s.schema, func(r *reader, n *node) W { return convert(s.read(r, n)) }}
}

func whole(low, high int) shape[int] {
	return parsed(orPlaceholder(schema{"type": "integer", "minimum": low, "maximum": high}),
		func(text string) (int, error) { return ParseWhole(text, low, high) })
}

func oneOf(what string, choices ...string) shape[string] {
	return parsed(orPlaceholder(schema{"enum": choices}), func(text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", Unknown(what, text, choices)
		}
		return text, nil
	})
}

// listOf is a list, or one value by itself.
func listOf[V any](item shape[V]) shape[[]V] {
	list := schema{"type": []string{"array", "null"}, "items": item.schema}
	return shape[[]V]{anyOf(list, item.schema), func(r *reader, n *node) []V {
		// An empty list is kept apart from a missing one, which takes the default.
		var values []V
		if n.form != nothing {
			values = []V{}
		}
		for _, each := range n.asList() {
			values = append(values, item.read(r, each))
		}
		return values
	}}
}

// setOf is a list of at least one value, and of each only once.
func setOf[V comparable](item shape[V]) shape[[]V] {
	list := schema{"type": "array", "items": item.schema, "minItems": 1, "uniqueItems": true}
	return shape[[]V]{anyOf(list, item.schema), func(r *reader, n *node) []V {
		var values []V
		seen := map[V]bool{}
		for _, each := range n.asList() {
			value := item.read(r, each)
			if seen[value] {
				r.failf(each, "%.60q is listed twice; list each value once", each.text)
			}
			seen[value], values = true, append(values, value)
		}
		if len(values) == 0 {
			r.failf(n, "the list is empty; give a value, or remove the key")
		}
		return values
	}}
}

// named is one entry of a mapping whose keys the user chooses.
type named[V any] struct {
	name  string
	value V
}

// entries is a mapping whose keys the user chooses, in the file's order.
func entries[V any](checkKey func(string) error, item shape[V]) shape[[]named[V]] {
	s := schema{"type": []string{"object", "null"}, "additionalProperties": item.schema}
	return shape[[]named[V]]{s, func(r *reader, n *node) []named[V] {
		if n.form != mapping && n.form != nothing {
			r.failf(n, "lines of NAME: value are expected here, with a space after each colon")
		}
		var all []named[V]
		for i, key := range n.keys {
			r.check(key, checkKey(key.text))
			all = append(all, named[V]{key.text, item.read(r, n.items[i])})
		}
		return all
	}}
}

func textMap(checkKey func(string) error, item shape[string]) shape[map[string]string] {
	return converted(entries(checkKey, item), func(all []named[string]) map[string]string {
		if len(all) == 0 {
			return nil
		}
		values := map[string]string{}
		for _, entry := range all {
			values[entry.name] = entry.value
		}
		return values
	})
}

// field is one key of an object that is read into a T.
type field[T any] struct {
	key    string
	schema schema
	read   func(*reader, *node, *T)
}

func key[T, V any](name, description string, s shape[V], place func(*T) *V) field[T] {
	described := maps.Clone(s.schema)
	described["description"] = description
	return field[T]{name, described, func(r *reader, n *node, into *T) { *place(into) = s.read(r, n) }}
}

// object is a mapping with fixed keys.
func object[T any](fields ...field[T]) shape[T] {
	properties := schema{}
	var keys []string
	for _, f := range fields {
		properties[f.key], keys = f.schema, append(keys, f.key)
	}
	s := schema{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	return shape[T]{s, func(r *reader, n *node) (into T) {
		if n.form != mapping && n.form != nothing {
			r.failf(n, "lines of key: value are expected here, with a space after each colon; the keys are %s", list(keys))
		}
		defer func(outer string) { r.key = outer }(r.key)
		for i, k := range n.keys {
			j := slices.Index(keys, k.text)
			if j < 0 {
				r.key = ""
				r.check(k, Unknown("key", k.text, keys))
			}
			if r.err != nil {
				break
			}
			r.key = k.text
			fields[j].read(r, n.items[i], &into)
		}
		return into
	}}
}

// located is a value with its place in the file, for errors that only show beside other values.
type located[V any] struct {
	at    *node
	value V
}

func locate[V any](s shape[V]) shape[located[V]] {
	return shape[located[V]]{s.schema, func(r *reader, n *node) located[V] { return located[V]{n, s.read(r, n)} }}
}

// exclusive is an object that may have only one of two keys.
func exclusive[T any](a, b string, s shape[T]) shape[T] {
	s.schema["not"] = schema{"type": "object", "required": []string{a, b}}
	return shape[T]{s.schema, func(r *reader, n *node) T {
		if n.get(a) != nil && n.get(b) != nil {
			r.failf(n.keys[max(n.index(a), n.index(b))], "%s and %s are both given; keep one", a, b)
		}
		return s.read(r, n)
	}}
}
