package load

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// template is a text with values to fill in.
type template []part

// part is fixed text, and the value after it, if any.
type part struct {
	text  string
	value func(out []byte, v *values) []byte
}

// values are what one request is filled in from.
type values struct {
	chance chance
	user   *User
}

func (t template) append(out []byte, v *values) []byte {
	for i := range t {
		out = append(out, t[i].text...)
		if t[i].value != nil {
			out = t[i].value(out, v)
		}
	}
	return out
}

// sequence counts the uses of {{seq}} in this process.
var sequence atomic.Int64

// compiler makes the templates of one request.
type compiler struct {
	*Traffic
	// captured has the names that the login has captured by then.
	captured []string
	// salt tells the request's random values apart. A sample is drawn with 0.
	salt uint64
}

// compile asks escapeAfter how to write a value, given the fixed text before it.
func (c *compiler) compile(text string, escapeAfter func(fixed string) escape) (template, error) {
	var t template
	var fixed strings.Builder
	for from := 0; ; {
		before, rest, found := strings.Cut(text, "{{")
		fixed.WriteString(before)
		switch {
		case !found:
			return append(t, part{text: fixed.String()[from:]}), nil
		case strings.HasPrefix(rest, "{{"):
			fixed.WriteString("{{")
			text = rest[2:]
			continue
		case strings.HasPrefix(rest, "{"):
			fixed.WriteString("{")
			rest = rest[1:]
		}
		inside, after, closed := strings.Cut(rest, "}}")
		if !closed {
			return nil, errors.New("a {{ has no }}: close it, or write {{{{ for the braces themselves")
		}
		if len(t) == maxValues {
			return nil, fmt.Errorf("a text has more than %d values to fill in: use fewer", maxValues)
		}
		value, err := c.value(words(inside), escapeAfter(fixed.String()))
		if err != nil {
			return nil, err
		}
		t, from, text = append(t, part{fixed.String()[from:], value}), fixed.Len(), after
	}
}

const maxValues = 1000

var word = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)

// words splits at spaces, except inside quotes.
func words(text string) []string {
	list := word.FindAllString(text, -1)
	for i, w := range list {
		if last := len(w) - 1; last > 0 && w[0] == w[last] && (w[0] == '"' || w[0] == '\'') {
			list[i] = w[1:last]
		}
	}
	return list
}

func (c *compiler) value(words []string, escape escape) (func([]byte, *values) []byte, error) {
	c.salt++
	name, salt := strings.Join(words, " "), c.salt
	if slices.Contains(c.captured, name) {
		return func(out []byte, v *values) []byte { return escape(out, v.user.Values[name]) }, nil
	}
	if rows, column, err := c.column(name); rows != nil || err != nil {
		return func(out []byte, v *values) []byte { return escape(out, cell(rows[v.user.Number%len(rows)], column)) }, err
	}
	switch kind, args := append(words, "")[0], words[min(1, len(words)):]; kind {
	case "int":
		return randomInt(args, salt)
	case "seq":
		return c.seq(args)
	case "pick":
		return c.pick(args, salt, escape)
	case "uuid":
		if len(args) == 0 {
			// An id needs no escape, but where a plain word gets quotes, as bare in JSON, so does it.
			quote, _, _ := strings.Cut(string(escape(nil, "word")), "word")
			return func(out []byte, _ *values) []byte { return append(appendUUID(append(out, quote...)), quote...) }, nil
		}
	}
	known := slices.Concat([]string{"int A B", "seq", "uuid", "pick a b c"}, c.captured)
	for _, table := range slices.Sorted(maps.Keys(c.Data)) {
		if captureName.MatchString(table) {
			known = append(known, table+".COLUMN")
		}
	}
	// Only the first word is repeated, since the others may be anything.
	return nil, fmt.Errorf("{{%.40s}} is not a value that can be filled in here: use {{%s}}, or {{{{ for the braces themselves",
		append(words, "")[0], strings.Join(known, "}}, {{"))
}

func randomInt(args []string, salt uint64) (func([]byte, *values) []byte, error) {
	if len(args) == 2 {
		low, lowErr := strconv.ParseInt(args[0], 10, 63)
		high, highErr := strconv.ParseInt(args[1], 10, 63)
		if cmp.Or(lowErr, highErr) == nil && low <= high {
			return func(out []byte, v *values) []byte {
				return strconv.AppendInt(out, low+int64(v.chance.below(uint64(high-low)+1, salt)), 10)
			}, nil
		}
	}
	return nil, errors.New("{{int}} takes two whole numbers, the lower first: write {{int 1 1000}}")
}

func (c *compiler) seq(args []string) (func([]byte, *values) []byte, error) {
	first, step := c.FirstSeq, int64(max(1, c.Parts))
	if len(args) > 0 {
		var err error
		if first, err = strconv.ParseInt(strings.Join(args, " "), 10, 63); err != nil {
			return nil, errors.New("{{seq}} takes nothing, or the number to count from: write {{seq}} or {{seq 1}}")
		}
	}
	first += int64(c.Part)
	return func(out []byte, _ *values) []byte { return strconv.AppendInt(out, first+(sequence.Add(1)-1)*step, 10) }, nil
}

func (c *compiler) pick(args []string, salt uint64, escape escape) (func([]byte, *values) []byte, error) {
	if len(args) == 0 {
		return nil, errors.New("{{pick}} has nothing to choose from: write {{pick a b c}}")
	}
	name := strings.Join(args, " ")
	if rows, column, err := c.column(name); rows != nil || err != nil {
		// One salt for a table gives all of a request's columns the same row.
		table, _, _ := strings.Cut(name, ".")
		hash := fnv.New64a()
		hash.Write([]byte(table))
		salt = hash.Sum64()
		return func(out []byte, v *values) []byte {
			return escape(out, cell(rows[v.chance.below(uint64(len(rows)), salt)], column))
		}, err
	}
	for i, arg := range args {
		args[i] = string(escape(nil, arg))
	}
	return func(out []byte, v *values) []byte {
		return append(out, args[v.chance.below(uint64(len(args)), salt)]...)
	}, nil
}

// column looks TABLE.COLUMN up. It gives no rows, and no error, if name is of no table.
func (c *compiler) column(name string) (rows [][]string, column int, err error) {
	tableName, columnName, _ := strings.Cut(name, ".")
	table, ok := c.Data[tableName]
	if column = slices.Index(table.Columns, columnName); column < 0 {
		column = slices.IndexFunc(table.Columns, func(name string) bool { return strings.EqualFold(name, columnName) })
	}
	switch {
	case !ok:
		return nil, 0, nil
	case column < 0:
		return nil, 0, fmt.Errorf("%s has no column %.40q: its first line must name it", tableName, columnName)
	case len(table.Rows) == 0:
		return nil, 0, fmt.Errorf("%s has no rows: add some under the names of its columns", tableName)
	}
	return table.Rows, column, nil
}

func cell(row []string, column int) string {
	if column < len(row) {
		return row[column]
	}
	return ""
}

// appendUUID writes one of version 4. It is not seeded, so that no run repeats another's.
func appendUUID(out []byte) []byte {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], rand.Uint64()&^0xf000|0x4000)
	binary.BigEndian.PutUint64(id[8:], rand.Uint64()>>2|1<<63)
	for _, group := range [...][]byte{id[:4], id[4:6], id[6:8], id[8:10]} {
		out = append(hex.AppendEncode(out, group), '-')
	}
	return hex.AppendEncode(out, id[10:])
}
