package load

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Capture takes a value from a step's response, for {{Name}} in later steps and
// in routes. It has one of its other fields.
type Capture struct {
	Name string
	// Pattern is a regular expression, whose first group is taken from the body.
	// In a page, entities such as &amp; are undone.
	Pattern string `json:",omitempty"`
	// JSON is the place of a value in the body, such as .data.items[0].id.
	JSON           string `json:",omitempty"`
	Header, Cookie string `json:",omitempty"`
}

var captureName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// Validate reports the first fault in c.
func (c Capture) Validate() error {
	ways := slices.DeleteFunc([]string{c.Pattern, c.JSON, c.Header, c.Cookie}, func(way string) bool { return way == "" })
	pattern, err := regexp.Compile(c.Pattern)
	switch {
	case !captureName.MatchString(c.Name) || slices.Contains([]string{"int", "seq", "uuid", "pick"}, c.Name):
		return fmt.Errorf("%.40q cannot name a captured value: use one word of your own, such as token", c.Name)
	case len(ways) != 1:
		return fmt.Errorf("%s needs one place to come from: a regular expression, or one of json, header and cookie", c.Name)
	case err != nil:
		return fmt.Errorf("%s has a bad regular expression: %w", c.Name, err)
	case c.Pattern != "" && pattern.NumSubexp() == 0:
		return fmt.Errorf(`%s has a regular expression with no group: put brackets around the value, as in value="([^"]+)"`, c.Name)
	}
	return nil
}

// find looks in the responses of one step, from the last to the first.
func (c Capture) find(responses []*Response, u *User) (string, error) {
	if err := c.Validate(); err != nil {
		return "", err
	}
	if i := slices.IndexFunc(u.Cookies, func(k Cookie) bool { return k.Name == c.Cookie }); c.Cookie != "" && i >= 0 {
		// A page's script decodes it too, as Laravel's XSRF-TOKEN needs.
		decoded, err := url.PathUnescape(u.Cookies[i].Value)
		if err != nil {
			return u.Cookies[i].Value, nil
		}
		return decoded, nil
	}
	for _, r := range slices.Backward(responses) {
		if value := c.in(r); value != "" {
			return value, nil
		}
	}
	last := responses[len(responses)-1]
	return "", fmt.Errorf("there is nothing to capture as %s in its answer, which has status %d and %d bytes; fetch that page, and correct the capture",
		c.Name, last.Status, last.BodyLength)
}

func (c Capture) in(r *Response) string {
	body, _ := Decode(r.Get("Content-Encoding"), r.Body) // what cannot be decoded holds nothing that is looked for
	switch {
	case c.Header != "":
		return r.Get(c.Header)
	case c.JSON != "":
		return scalarAt(body, c.JSON)
	case c.Pattern == "":
		return ""
	}
	match := regexp.MustCompile(c.Pattern).FindSubmatch(body)
	switch {
	case match == nil:
		return ""
	case strings.Contains(r.Get("Content-Type"), "html"):
		return html.UnescapeString(string(match[1]))
	}
	return string(match[1])
}

// scalarAt is the string, number or boolean at a place in JSON, or "".
func scalarAt(body []byte, place string) string {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(body))
	if decoder.UseNumber(); decoder.Decode(&value) != nil {
		return ""
	}
	for _, key := range strings.FieldsFunc(strings.TrimPrefix(place, "$"), func(c rune) bool { return strings.ContainsRune(`.[]"`, c) }) {
		items, _ := value.([]any)
		fields, _ := value.(map[string]any)
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(items) {
			value = items[i]
		} else {
			value = fields[key]
		}
	}
	switch value.(type) {
	case string, json.Number, bool:
		return fmt.Sprint(value)
	}
	return ""
}
