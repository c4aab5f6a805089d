package load

import (
	"bytes"
	"fmt"
)

// checker compares a body with an Expect as it streams by. It keeps no more of
// the body than the longest thing that it looks for.
type checker struct {
	expect    *Expect
	length    int64
	differs   bool // from Body
	badPrefix bool
	found     bool   // Contains
	tail      []byte // the last bytes seen
}

func (c *checker) begin(expect *Expect) {
	*c = checker{expect: expect, tail: c.tail[:0], found: len(expect.Contains) == 0}
}

func (c *checker) write(data []byte) {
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
	if want := c.expect.Status; status != want && (want != 0 || status < 200 || status > 399) {
		return CauseStatus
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
		return fmt.Sprintf("the body, of %d bytes, %s", c.length, c.fault())
	case c.expect.Status != 0:
		return fmt.Sprintf("status %d, not %d", status, c.expect.Status)
	}
	return fmt.Sprintf("status %d", status)
}
