// Package report shows a saved run: in the terminal, as a page, as Markdown, and as data
// for spreadsheets and benchstat. A run becomes a document of tables and charts, which the
// formats for people only lay out.
package report

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/servebench/servebench/internal/record"
)

// Options say what the terminal can show.
type Options struct {
	Color bool
	// Width is in columns; 0 means 100.
	Width int
}

// formats each get a run whose secrets are masked. The first extension is the usual one.
var formats = []struct {
	name       string
	extensions []string
	write      func(*bytes.Buffer, *record.Run) error
}{
	{"text", []string{".txt"}, func(out *bytes.Buffer, run *record.Run) error { writeText(out, run, Options{}); return nil }},
	{"html", []string{".html", ".htm"}, writeHTML},
	{"md", []string{".md", ".markdown"}, writeMarkdown},
	{"csv", []string{".csv"}, writeCSV},
	{"json", []string{".json"}, writeJSON},
	{"benchstat", []string{".bench"}, writeBenchstat},
}

// Formats lists the names that Write takes.
func Formats() []string {
	var names []string
	for _, f := range formats {
		names = append(names, f.name)
	}
	return names
}

// FormatFor is the format that a file's name suggests, or else text.
func FormatFor(path string) string {
	for _, f := range formats {
		for _, extension := range f.extensions {
			if strings.HasSuffix(strings.ToLower(path), extension) {
				return f.name
			}
		}
	}
	return "text"
}

// Write shows run in one of Formats.
func Write(w io.Writer, run *record.Run, format string) error {
	for _, f := range formats {
		if f.name != format {
			continue
		}
		var out bytes.Buffer
		if err := f.write(&out, record.Masked(run)); err != nil {
			return err
		}
		_, err := out.WriteTo(w)
		return err
	}
	return fmt.Errorf("unknown format %q; choose one of %s", format, strings.Join(Formats(), ", "))
}

// Terminal shows run as text that fits the terminal.
func Terminal(w io.Writer, run *record.Run, opt Options) error {
	var out bytes.Buffer
	writeText(&out, record.Masked(run), opt)
	_, err := out.WriteTo(w)
	return err
}

func writeJSON(out *bytes.Buffer, run *record.Run) error {
	data, err := record.Marshal(run)
	out.Write(data)
	return err
}
