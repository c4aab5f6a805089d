package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

// secondsValue is a duration flag that reads a bare number as seconds.
type secondsValue time.Duration

func (v *secondsValue) Set(text string) error {
	d, err := load.ParseDuration(text)
	*v = secondsValue(d)
	return err
}

func (v *secondsValue) String() string {
	if *v == 0 {
		return "0"
	}
	return time.Duration(*v).String()
}

func (*secondsValue) Type() string { return "duration" }

// countValue is a flag for a whole number, which may end in k or M.
type countValue int64

func (v *countValue) Set(text string) error {
	n, err := load.ParseCount(text)
	*v = countValue(n)
	return err
}

func (v *countValue) String() string { return strconv.FormatInt(int64(*v), 10) }
func (*countValue) Type() string     { return "N" }

// pathValue is a flag of which the last use counts. It has each that differs.
type pathValue []string

func (v *pathValue) Set(text string) error {
	*v = slices.Compact(append(*v, text))
	return nil
}

func (v *pathValue) String() string { return strings.Join((*v)[max(0, len(*v)-1):], "") }
func (*pathValue) Type() string     { return "string" }

func (v *pathValue) warnings() (warnings warning.List) {
	if len(*v) > 1 {
		warnings.Add(warning.PathTwice.With(v.String()))
	}
	return warnings
}

// rooted lets a path be typed without its first slash.
func rooted(path string) string {
	if path == "" || path[0] == '/' || strings.Contains(path, "://") {
		return path
	}
	return "/" + path
}

func parseEach[T comparable](flag string, texts []string, parse func(string) (T, error)) (values []T, err error) {
	for _, text := range texts {
		value, err := parse(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		if !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values, nil
}
