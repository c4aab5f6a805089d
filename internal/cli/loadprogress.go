package cli

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/load"
)

// loadProgress is the running total behind the progress line.
type loadProgress struct {
	burst load.Burst

	mu           sync.Mutex
	began        time.Time
	done, failed int64
	lastSecond   string
}

// show keeps one line up to date, if out is a terminal. stop clears the line.
func (p *loadProgress) show(out *os.File) (stop func()) {
	if !term.IsTerminal(int(out.Fd())) || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	stopped := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for {
			line := []rune(p.line(time.Now()))
			// A line that wraps could not be written over.
			if width, _, err := term.GetSize(int(out.Fd())); err == nil && width > 1 {
				line = line[:min(len(line), width-1)]
			}
			fmt.Fprintf(out, "\r%s\x1b[K", string(line))
			select {
			case <-time.After(250 * time.Millisecond):
			case <-stopped:
				fmt.Fprint(out, "\r\x1b[K")
				return
			}
		}
	})
	return func() {
		close(stopped)
		drawing.Wait()
	}
}

func (p *loadProgress) begin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.began = time.Now()
}

func (p *loadProgress) add(s load.Second) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done, p.failed = p.done+s.OK+s.Failed, p.failed+s.Failed
	p.lastSecond = format.Rate(s.RPS()) + " req/s"
	if s.Latency.Count() > 0 {
		p.lastSecond += "  p99 " + format.Millis(s.Latency.Quantile(0.99).Seconds()*1e3)
	}
}

func (p *loadProgress) line(now time.Time) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	elapsed := now.Sub(p.began)
	line := elapsed.Truncate(time.Second).String()
	switch {
	case p.began.IsZero():
		line = "connecting"
	case p.burst.Duration > 0 && elapsed > p.burst.Duration+time.Second/2:
		line = "waiting for the last replies"
	case p.burst.Duration > 0:
		line += " of " + format.Duration(p.burst.Duration)
	}
	if p.lastSecond == "" {
		return line
	}
	line += "  " + format.Count(p.done)
	if p.burst.Requests > 0 {
		line += " of " + format.Count(p.burst.Requests)
	}
	return fmt.Sprintf("%s requests  %s failed  %s", line, format.Count(p.failed), p.lastSecond)
}
