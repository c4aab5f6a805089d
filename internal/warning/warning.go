// Package warning is the catalogue of warnings: each code, with its sentence and
// its next step. When one fires is for its caller to decide.
package warning

import (
	"fmt"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/format"
)

// Warning qualifies a result, and says what to do next.
type Warning struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Group is the name of the group that it concerns, in a run with several.
	Group string `json:"group,omitempty"`
	// Contenders names those whose numbers it qualifies; empty means all.
	Contenders []string `json:"contenders,omitempty"`
}

// Catalogue has every warning. A code may have several wordings.
var Catalogue []Warning

func listed(code, message string) Warning {
	Catalogue = append(Catalogue, Warning{Code: code, Message: message})
	return Catalogue[len(Catalogue)-1]
}

// With fills in the verbs of the message. A duration is written as flags take it.
func (w Warning) With(values ...any) Warning {
	for i, value := range values {
		if d, ok := value.(time.Duration); ok {
			values[i] = format.Duration(d)
		}
	}
	w.Message = fmt.Sprintf(w.Message, values...)
	return w
}

// List is warnings in the order in which they were first given.
type List []Warning

// Add adds a warning, or adds the contenders to an equal one.
func (l *List) Add(w Warning, contenders ...string) {
	i := slices.IndexFunc(*l, func(old Warning) bool { return old.Code == w.Code && old.Message == w.Message })
	if i < 0 {
		i, *l = len(*l), append(*l, w)
	}
	for _, name := range contenders {
		if old := &(*l)[i]; !slices.Contains(old.Contenders, name) {
			old.Contenders = append(slices.Clone(old.Contenders), name)
		}
	}
}
