package load

import (
	"net/url"
	"strings"
)

// longestSection is far beyond a word. What is longer is a token.
const longestSection = 40

// Section is the part of a site that a redirect leads to: the first segment of its path that is no id,
// as in /orders for /v1/orders/7. A segment with a digit counts as one. It is "/{id}" if all are, and "/" for the root.
func Section(location string) string {
	to, err := url.Parse(location)
	if err != nil {
		return "/{id}"
	}
	section := "/"
	for segment := range strings.SplitSeq(to.EscapedPath(), "/") {
		plain, _ := url.PathUnescape(segment) // it has just been escaped
		switch {
		case strings.Trim(segment, ".") == "":
		case strings.ContainsAny(plain, "0123456789") || len(plain) > longestSection:
			section = "/{id}"
		default:
			return "/" + segment
		}
	}
	return section
}
