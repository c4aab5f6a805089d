// Package progress shows on stderr how far a run is: one live line on a
// terminal, and elsewhere a plain line now and then.
package progress

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/servebench/servebench/internal/format"
)

const (
	barCells = 20
	// redraw is the pace on a terminal, and relog that of lines in a log.
	redraw = 200 * time.Millisecond
	relog  = 15 * time.Second
)

// Line is safe for concurrent use. Its zero value shows nothing.
type Line struct {
	mu sync.Mutex
	// width is 0 when stderr is not a terminal.
	width int
	timer *time.Timer

	// The current part of the work spans from..to of the whole.
	label    string
	from, to float64
	activity string
	done     float64
	// The pace is taken since the first step, so that builds do not count.
	pacedAt, end time.Time
	pacedFrom    float64
}

// Show starts a line, which is to be closed. Without logged it shows only on a terminal.
func Show(logged bool) *Line {
	l, pace := &Line{to: 1}, relog
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 && os.Getenv("TERM") != "dumb" {
		l.width, pace = width, redraw
	} else if !logged {
		return l
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = time.AfterFunc(pace, func() { l.draw(pace) })
	return l
}

// Part says that the calls to Set now cover from..to of the whole.
func (l *Line) Part(label string, from, to float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.label, l.from, l.to = label, from, to
}

// Set says what is being done, and what fraction of the current part is.
func (l *Line) Set(activity string, done float64) { l.set(activity, done, time.Now()) }

func (l *Line) set(activity string, done float64, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	whole := l.from + min(done, 1)*(l.to-l.from)
	switch {
	case done > 0 && l.pacedAt.IsZero():
		l.pacedAt, l.pacedFrom = now, whole
	case done > 0 && whole > max(l.done, l.pacedFrom):
		l.end = now.Add(time.Duration(float64(now.Sub(l.pacedAt)) * (1 - whole) / (whole - l.pacedFrom)))
	}
	l.activity, l.done = activity, whole
}

func (l *Line) text(now time.Time) string {
	text := fmt.Sprintf("%3.0f%%", 100*l.done)
	if !l.end.IsZero() {
		text += fmt.Sprintf("  %s left", format.Duration(max(time.Second, l.end.Sub(now).Round(time.Second))))
	}
	if l.label != "" {
		text += "  " + l.label + ","
	}
	return format.Printable(text+"  "+l.activity, false)
}

func (l *Line) draw(pace time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.timer == nil:
		return
	case l.activity == "":
	case l.width == 0:
		fmt.Fprintln(os.Stderr, l.text(time.Now()))
	default:
		// A line that wraps could not be written over.
		full := int(l.done * barCells)
		line := []rune(strings.Repeat("█", full) + strings.Repeat("░", barCells-full) + " " + l.text(time.Now()))
		fmt.Fprintf(os.Stderr, "\r%s\x1b[K", string(line[:min(len(line), l.width-1)]))
	}
	l.timer.Reset(pace)
}

// Clear takes the line away until the next call to Set.
func (l *Line) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.width > 0 && l.activity != "" {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	l.activity = ""
}

// Close takes it away for good.
func (l *Line) Close() {
	l.Clear()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = nil
}
