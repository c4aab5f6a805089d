package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/servebench/servebench/internal/format"
)

const (
	barCells = 20
	// redraw is the pace on a terminal, and relog that of lines in a log.
	redraw = 200 * time.Millisecond
	relog  = 15 * time.Second
)

// progressBar shows on stderr how far a run is: one live line on a terminal,
// and a plain line now and then elsewhere.
type progressBar struct {
	mu  sync.Mutex
	out io.Writer
	// width is 0 when out is not a terminal.
	width int
	now   func() time.Time
	stop  func()

	// The current part of the work spans from..to of the whole.
	label    string
	from, to float64
	activity string
	done     float64
	// The pace is taken since the first step, so that builds do not count.
	pacedAt   time.Time
	pacedFrom float64
	end       time.Time
	drawn     bool
}

func newProgressBar() *progressBar {
	b := &progressBar{out: os.Stderr, now: time.Now, to: 1}
	pace := relog
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 && os.Getenv("TERM") != "dumb" {
		b.width, pace = width, redraw
	}
	ticker, quit, ended := time.NewTicker(pace), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for {
			select {
			case <-ticker.C:
				b.draw()
			case <-quit:
				return
			}
		}
	}()
	b.stop = sync.OnceFunc(func() {
		close(quit)
		<-ended
	})
	return b
}

// part says that the calls to set now cover from..to of the whole.
func (b *progressBar) part(label string, from, to float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.label, b.from, b.to = label, from, to
}

// set says what is being done, and what fraction of the current part is.
func (b *progressBar) set(activity string, done float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.activity = activity
	whole, now := b.from+min(done, 1)*(b.to-b.from), b.now()
	switch {
	case done > 0 && b.pacedAt.IsZero():
		b.pacedAt, b.pacedFrom = now, whole
	case done > 0 && whole > b.done:
		b.end = now.Add(time.Duration(float64(now.Sub(b.pacedAt)) * (1 - whole) / (whole - b.pacedFrom)))
	}
	b.done = whole
}

func (b *progressBar) line() string {
	text := fmt.Sprintf("%3.0f%%", 100*b.done)
	if !b.end.IsZero() {
		text += fmt.Sprintf("  %s left", format.Duration(max(time.Second, b.end.Sub(b.now()).Round(time.Second))))
	}
	if b.label != "" {
		text += "  " + b.label + ","
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text+"  "+b.activity)
}

func (b *progressBar) draw() {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.activity == "":
	case b.width == 0:
		fmt.Fprintln(b.out, b.line())
	default:
		full := int(b.done * barCells)
		line := []rune(strings.Repeat("█", full) + strings.Repeat("░", barCells-full) + " " + b.line())
		fmt.Fprintf(b.out, "\r%s\x1b[K", string(line[:min(len(line), b.width-1)]))
		b.drawn = true
	}
}

// clear takes the line away until the next call to set.
func (b *progressBar) clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.drawn {
		fmt.Fprint(b.out, "\r\x1b[K")
	}
	b.activity, b.drawn = "", false
}

func (b *progressBar) close() {
	b.stop()
	b.clear()
}
