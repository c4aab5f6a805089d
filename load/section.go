package load

import (
	"net/url"
	"strings"
)

// A segment of idLength or more with letters of both cases is an id, and any of over longestWord.
const idLength, longestWord = 12, 40

// Section is the part of a site that a redirect leads to: its path without the ids, as in /orders/receipt
// for /v1/orders/7/receipt. A segment with a digit counts as one. It is "/{id}" if all are, and "/" for the root.
func Section(location string) string {
	to, err := url.Parse(location)
	if err != nil {
		return "/{id}"
	}
	section, otherwise := "", "/"
	for segment := range strings.SplitSeq(to.EscapedPath(), "/") {
		plain, _ := url.PathUnescape(segment) // it has just been escaped
		mixed := len(plain) >= idLength && plain != strings.ToLower(plain) && plain != strings.ToUpper(plain)
		switch {
		case strings.Trim(segment, ".") == "":
		case mixed || strings.ContainsAny(plain, "0123456789") || len(plain) > longestWord:
			otherwise = "/{id}"
		default:
			section += "/" + segment
		}
	}
	if section == "" {
		return otherwise
	}
	return section
}

// Within reports whether a section is the other one, or lies below it. Nothing lies below the root.
func Within(section, other string) bool { return strings.HasPrefix(section+"/", other+"/") }
