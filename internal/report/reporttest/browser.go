package reporttest

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/internal/tools"
)

// Browser is one tab of a headless Chromium.
type Browser struct {
	// Tab is for chromedp's own actions.
	Tab  context.Context
	dir  string
	stop func()

	mu       sync.Mutex
	page     string
	problems []string
}

// Screen is what a page is shown on.
type Screen struct {
	Width, Height int64
	// Scale is device pixels to a CSS pixel; 0 means 1.
	Scale float64
	Dark  bool
}

// StartBrowser starts Chromium, which Close stops. chromedp turns the sandbox off only for root.
func StartBrowser(ctx context.Context) (*Browser, error) {
	path, err := tools.Find("chromium")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "servebench-page-")
	if err != nil {
		return nil, err
	}
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))...)
	tab, closeTab := chromedp.NewContext(ctx)
	b := &Browser{Tab: tab, dir: dir, stop: func() { closeTab(); stopBrowser() }}
	if err := chromedp.Listen(tab, b.watch); err != nil {
		b.Close()
		return nil, fmt.Errorf("starting %s: %w", path, err)
	}
	return b, nil
}

// Close stops the browser.
func (b *Browser) Close() {
	b.stop()
	os.RemoveAll(b.dir)
}

func (b *Browser) watch(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.problems = append(b.problems, fmt.Sprintf("exception: %+v", e.ExceptionDetails.Exception))
	case *runtime.EventConsoleAPICalled:
		b.problems = append(b.problems, fmt.Sprintf("console.%s was called", e.Type))
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" {
			b.problems = append(b.problems, "console error: "+e.Entry.Text)
		}
	case *network.EventRequestWillBeSent:
		if e.Request.URL != b.page && !strings.HasPrefix(e.Request.URL, "data:") {
			b.problems = append(b.problems, "request: "+e.Request.URL)
		}
	}
}

// Problems are the errors and the network requests since the page was opened.
func (b *Browser) Problems() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.problems)
}

// Show opens a run's page from a file, and returns the page's size once it is painted.
func (b *Browser) Show(run *record.Run, screen Screen) (size int, err error) {
	var page bytes.Buffer
	if err := report.Write(&page, run, "html"); err != nil {
		return 0, err
	}
	return page.Len(), b.Open(page.Bytes(), screen)
}

// Open opens any page from a file.
func (b *Browser) Open(page []byte, screen Screen) error {
	f, err := os.CreateTemp(b.dir, "*.html")
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.Write(page); err != nil {
		return err
	}
	address := (&url.URL{Scheme: "file", Path: f.Name()}).String()
	b.mu.Lock()
	b.page, b.problems = address, nil
	b.mu.Unlock()
	if err := b.Use(screen); err != nil {
		return err
	}
	if err := chromedp.Do(b.Tab, chromedp.Navigate(address)); err != nil {
		return err
	}
	_, err = Eval[bool](b, "true")
	return err
}

// Use changes the screen.
func (b *Browser) Use(screen Screen) error {
	scheme := &emulation.MediaFeature{Name: "prefers-color-scheme", Value: "light"}
	if screen.Dark {
		scheme.Value = "dark"
	}
	if _, err := chromedp.Call(b.Tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{scheme}}); err != nil {
		return err
	}
	return chromedp.Do(b.Tab, chromedp.EmulateViewport(screen.Width, screen.Height, chromedp.EmulateScale(max(screen.Scale, 1))))
}

// Eval is the value of a JavaScript expression, taken after the next frame is painted.
func Eval[T any](b *Browser, expression string) (T, error) {
	const painted = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
	return chromedp.Run(b.Tab, chromedp.Evaluate[T](painted+".then(() => ("+expression+"))", chromedp.EvalAwaitPromise))
}
