// Package warningtest tells apart, for tests, the wordings that share a code.
package warningtest

import (
	"regexp"

	"github.com/servebench/servebench/internal/warning"
)

var verb = regexp.MustCompile(`%(?:\\\.\d)?[a-z%]`)

// Is says whether got is the catalogue's entry, filled in.
func Is(got, entry warning.Warning) bool {
	pattern := verb.ReplaceAllString(regexp.QuoteMeta(entry.Message), ".*")
	return got.Code == entry.Code && regexp.MustCompile(pattern).MatchString(got.Message)
}
