package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/chromedp/chromedp"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/report/reporttest"
)

func init() {
	register("page", "size and draw time of report pages in Chromium: seeded runs, or those named", benchPage)
	register("picture", "the README's picture of a report, from a saved run", picture)
}

var desktop = reporttest.Screen{Width: 1120, Height: 900}

func benchPage(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("page [RUN...]", flag.ExitOnError)
	loads := flags.Int("n", 5, "times to open each page")
	shots := flags.String("screenshots", "", "also save each page here: wide and narrow, light and dark, and as a PDF")
	_ = flags.Parse(args)
	runs := reporttest.Runs()
	if flags.NArg() > 0 {
		clear(runs)
	}
	for _, path := range flags.Args() {
		run, err := record.Load(path)
		if err != nil {
			return err
		}
		runs[filepath.Base(path)] = run
	}
	browser, err := reporttest.StartBrowser(ctx)
	if err != nil {
		return err
	}
	defer browser.Close()

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "run\tpage size\tmedian from navigation to painted\tslowest")
	for _, name := range slices.Sorted(maps.Keys(runs)) {
		size, times, err := drawTimes(browser, runs[name], max(*loads, 1))
		if err == nil && *shots != "" {
			err = screenshots(browser, runs[name], filepath.Join(*shots, name))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", name, format.Bytes(size), format.Millis(times[len(times)/2]), format.Millis(times[len(times)-1]))
	}
	return nil
}

// drawTimes are sorted. Each includes a few frames of waiting, so it errs on the slow side.
func drawTimes(browser *reporttest.Browser, run *record.Run, loads int) (size int, times []float64, err error) {
	for range loads {
		if size, err = browser.Show(run, desktop); err != nil {
			return 0, nil, err
		}
		ms, err := reporttest.Eval[float64](browser, "performance.now()")
		if err != nil {
			return 0, nil, err
		}
		if problems := browser.Problems(); len(problems) > 0 {
			return 0, nil, errors.New(strings.Join(problems, "\n"))
		}
		times = append(times, ms)
	}
	slices.Sort(times)
	return size, times, nil
}

func screenshots(browser *reporttest.Browser, run *record.Run, stem string) error {
	for _, screen := range []reporttest.Screen{desktop, {Width: desktop.Width, Height: 900, Dark: true}, {Width: 390, Height: 800}, {Width: 390, Height: 800, Dark: true}} {
		if _, err := browser.Show(run, screen); err != nil {
			return err
		}
		theme := map[bool]string{false: "light", true: "dark"}[screen.Dark]
		if err := capture(browser, chromedp.FullScreenshot(100), fmt.Sprintf("%s-%d-%s.png", stem, screen.Width, theme)); err != nil {
			return err
		}
	}
	return capture(browser, chromedp.PrintToPDF(), stem+".pdf")
}

func capture(browser *reporttest.Browser, action chromedp.Action[[]byte], path string) error {
	data, err := chromedp.Run(browser.Tab, action)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return record.Replace(path, data)
}

func picture(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("picture RUN", flag.ExitOnError)
	output := flags.String("o", filepath.Join("docs", "report.png"), "the file to write")
	blocks := flags.Int("blocks", 1, "how many of the page's blocks to show")
	dark := flags.Bool("dark", false, "use the dark theme")
	_ = flags.Parse(args)
	if flags.NArg() != 1 {
		return errors.New("usage: go run ./bench picture [FLAGS] RUN, where RUN was saved by servebench compare --out RUN")
	}
	run, err := record.Load(flags.Arg(0))
	if err != nil {
		return err
	}
	browser, err := reporttest.StartBrowser(ctx)
	if err != nil {
		return err
	}
	defer browser.Close()

	screen := reporttest.Screen{Width: desktop.Width, Height: desktop.Height, Scale: 1.5, Dark: *dark}
	if _, err := browser.Show(run, screen); err != nil {
		return err
	}
	// The picture ends in the gap after a block.
	bottom := fmt.Sprintf(`Math.ceil([...document.querySelectorAll(".block")].slice(0, %d).pop().getBoundingClientRect().bottom) + 16`, max(*blocks, 1))
	if screen.Height, err = reporttest.Eval[int64](browser, bottom); err != nil {
		return err
	}
	if _, err := browser.Show(run, screen); err != nil {
		return err
	}
	if err := capture(browser, chromedp.CaptureScreenshot(), *output); err != nil {
		return err
	}
	fmt.Println(*output)
	return nil
}
