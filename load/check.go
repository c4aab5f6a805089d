package load

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
)

// checker compares a body with an Expect as it streams by. It keeps no more of
// the body than the longest thing that it looks for, unless the body has to be
// decoded or matched: then it holds all of it, and judges it at the end.
type checker struct {
	expect    *Expect
	length    int64
	differs   bool // from Body
	badPrefix bool
	found     bool   // Contains
	tail      []byte // the last bytes seen

	coding   coding // of the held body
	holding  bool
	held     []byte
	mismatch string   // what the whole body showed
	matcher  *matcher // made on first use
	// good is the last encoded body that passed goodFor. The same bytes need no decoding.
	good    []byte
	goodFor *Expect
}

var checkers = sync.Pool{New: func() any { return new(checker) }}

// Check returns why a response fails, or "" if it is ok. The body is the decoded
// one; see [Decode]. It is safe for concurrent use, and e must be valid.
func (e *Expect) Check(status int, body []byte) Cause {
	c := checkers.Get().(*checker)
	defer checkers.Put(c)
	c.begin(e)
	c.holding = false
	c.whole(body)
	return c.judge(status)
}

func (c *checker) begin(expect *Expect) {
	c.expect, c.length, c.differs, c.badPrefix = expect, 0, false, false
	c.tail, c.found = c.tail[:0], len(expect.Contains) == 0
	c.coding, c.held, c.mismatch = codingNone, c.held[:0], ""
	c.holding = expect.JSON != nil || len(expect.Pattern) > 0
}

// setCoding is called between the head and the body.
func (c *checker) setCoding(coding coding) {
	if coding != codingNone && c.expect.Decode && c.expect.checksBody() {
		c.coding, c.holding = coding, true
	}
}

func (c *checker) write(data []byte) {
	switch {
	case !c.holding:
		c.stream(data)
	case len(c.held)+len(data) > MaxFetchBody:
		c.length, c.mismatch = c.length+int64(len(data)), "is too long to check"
	default:
		c.length, c.held = c.length+int64(len(data)), append(c.held, data...)
	}
}

// release checks the held body, now that it is complete.
func (c *checker) release() {
	c.holding = false
	if c.mismatch != "" {
		return
	}
	if c.coding == codingNone || len(c.held) == 0 {
		c.whole(c.held)
		return
	}
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	plain, err := d.decode(c.coding, c.held)
	if err != nil {
		c.mismatch = "cannot be decoded: " + err.Error()
		return
	}
	c.whole(plain)
	if c.fault() == "" {
		c.good, c.held, c.goodFor = c.held, c.good, c.expect
	}
}

// knownGood reports whether the held body is an encoded one that has passed before.
func (c *checker) knownGood() bool {
	return c.coding != codingNone && len(c.held) > 0 && c.mismatch == "" &&
		(bytes.Equal(c.held, c.expect.Encoded) || c.goodFor == c.expect && bytes.Equal(c.held, c.good))
}

// whole checks a complete, decoded body.
func (c *checker) whole(body []byte) {
	e := c.expect
	c.length = 0
	c.stream(body)
	if e.JSON == nil && len(e.Pattern) == 0 {
		return
	}
	if c.matcher == nil {
		c.matcher = new(matcher)
	}
	switch m := c.matcher; {
	case e.JSON != nil && !m.matchJSON(e.JSON, body):
		c.mismatch = "is not the expected JSON"
	case len(e.Pattern) > 0 && !m.matchText(e.Pattern, body):
		c.mismatch = "differs in a part that should not change"
	}
}

func (c *checker) stream(data []byte) {
	e := c.expect
	if e.CheckBody && !c.differs {
		c.differs = !bytes.HasPrefix(e.Body[c.length:], data)
	}
	if c.length < int64(len(e.Prefix)) && !c.badPrefix {
		rest := e.Prefix[c.length:]
		c.badPrefix = !bytes.HasPrefix(rest, data[:min(len(data), len(rest))])
	}
	c.length += int64(len(data))

	keep := len(e.Suffix)
	if !c.found {
		keep = max(keep, len(e.Contains))
	}
	if keep == 0 {
		return
	}
	// Joining the tail to the start of data finds a match that spans the two.
	c.tail = append(c.tail, data[:min(len(data), keep)]...)
	c.found = c.found || bytes.Contains(c.tail, e.Contains) || bytes.Contains(data, e.Contains)
	last := c.tail
	if len(data) > keep {
		last = data
	}
	c.tail = append(c.tail[:0], last[max(len(last)-keep, 0):]...)
}

// fault says what is wrong with the complete body, or "" if nothing is.
func (c *checker) fault() string {
	e := c.expect
	switch {
	case c.mismatch != "":
		return c.mismatch
	case e.CheckBody && (c.differs || c.length != int64(len(e.Body))):
		return "is not the expected one"
	case c.badPrefix || c.length < int64(len(e.Prefix)):
		return "does not start as expected"
	case !bytes.HasSuffix(c.tail, e.Suffix):
		return "does not end as expected"
	case !c.found:
		return "lacks the expected text"
	case c.length < e.MinLength:
		return "is shorter than expected"
	case e.MaxLength > 0 && c.length > e.MaxLength:
		return "is longer than expected"
	}
	return ""
}

// judge returns why a complete response fails, or "" if it is ok.
func (c *checker) judge(status int) Cause {
	if slices.Contains(c.expect.AlsoStatus, status) {
		return ""
	}
	if want := c.expect.Status; status != want && status != c.expect.OrStatus && (want != 0 || status < 200 || status > 399) {
		return CauseStatus
	}
	if c.holding {
		if c.knownGood() {
			return ""
		}
		c.release()
	}
	if c.fault() != "" {
		return CauseBody
	}
	return ""
}

// explain puts judge's finding into words.
func (c *checker) explain(status int) string {
	switch {
	case c.judge(status) == CauseBody:
		return fmt.Sprintf("the body, of %d bytes, %s", c.length, c.fault()+c.excerpt())
	case c.expect.Status != 0:
		return fmt.Sprintf("status %d, not %d", status, c.expect.Status)
	}
	return fmt.Sprintf("status %d", status)
}

// longestQuote is the most of a server's text that an example quotes. Text is quoted whole or not at
// all, since whoever masks secrets in an example would not know a part of one.
const longestQuote = 200

// excerpt shows where a plain JSON body left its shape.
func (c *checker) excerpt() string {
	switch {
	case c.expect.JSON == nil || c.matcher == nil || c.coding != codingNone || c.length != int64(len(c.held)):
		return ""
	case len(c.held) <= longestQuote:
		return fmt.Sprintf(": %q", c.held)
	case len(c.matcher.field) > 0 && len(c.matcher.field) <= longestQuote:
		return fmt.Sprintf(", at or after the field %q", c.matcher.field)
	}
	return ""
}
