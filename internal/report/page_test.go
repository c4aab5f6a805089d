package report_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image/png"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/report/reporttest"
	"github.com/servebench/servebench/internal/study"
)

var (
	wide  = reporttest.Screen{Width: 1100, Height: 800}
	phone = reporttest.Screen{Width: 360, Height: 700, Dark: true}
)

func TestPageSize(t *testing.T) {
	for kind, limit := range map[string]int{"compare": 300_000, "soak": 2_000_000} {
		if size := len(write(t, reporttest.Runs()[kind], "html")); size >= limit {
			t.Errorf("%s: %d bytes, want under %d", kind, size, limit)
		}
	}
}

func TestManyTargetsAreSummarised(t *testing.T) {
	run := reporttest.Load()
	for i := range 10_000 {
		run.Load.Targets = append(run.Load.Targets, record.Target{URL: fmt.Sprintf("/items/%d.", i), Counts: record.Counts{OK: 2, Latency: record.Latency{P99: 1}}})
	}
	run.Load.Targets[7000].Failed, run.Load.Targets[8000].Latency.P99 = 1, 90
	page := write(t, run, "html")
	mustContain(t, page, "/items/7000.", "/items/8000.", "The other 9,980 had 19,960 ok and 0 failed")
	if rows := strings.Count(page, "/items/"); rows != 20 {
		t.Errorf("%d targets have a row", rows)
	}
	mustContain(t, write(t, run, "csv"), "/items/9999.")
}

func TestThePageSaysWhatTheStudyIs(t *testing.T) {
	run := reporttest.Compare()
	run.Study = &study.Study{Description: "One handler, on <two> servers."}
	header, _, _ := strings.Cut(write(t, run, "html"), "</header>")
	mustContain(t, header, "One handler, on &lt;two&gt; servers.")
}

// TestPage shares one browser, which is slow to start.
func TestPage(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the browser")
	}
	browser, err := reporttest.StartBrowser(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer browser.Close()
	test := func(name string, check func(tab)) {
		t.Run(name, func(t *testing.T) { check(tab{t, browser}) })
	}
	for kind, run := range reporttest.Runs() {
		test(kind, func(b tab) { b.checkKind(run) })
	}
	test("real run", func(b tab) {
		run, err := record.Load("../record/testdata/compare")
		b.must(err)
		b.checkKind(run)
	})
	test("hostile names", hostileNamesStayText)
	test("a copied table has no marks", func(b tab) {
		b.show(reporttest.Compare(), wide)
		copied := `(() => { getSelection().selectAllChildren(document.querySelector("table:has(td .mark)")); return getSelection().toString() })()`
		marked := eval[string](b, copied)
		shown := eval[string](b, `getComputedStyle(document.querySelector("td .mark"), "::before").content`)
		eval[bool](b, `document.querySelectorAll("td .mark").forEach((mark) => mark.replaceChildren()) ?? true`)
		if plain := eval[string](b, copied); marked != plain || plain == "" || !strings.ContainsAny(shown, "123456789") {
			b.t.Errorf("a mark shows %s, and the table is copied as\n%s\nnot as\n%s", shown, marked, plain)
		}
	})
	test("keyboard", worksByKeyboard)
	test("long names", longNamesStayApart)
	test("readout", readoutSaysWhereAPointIs)
	test("copy", copiesTheCommand)
	test("what a picture says", pictureStandsAlone)
	test("image, dark and print", savesAndPrints)
	test("incomplete runs", func(b tab) {
		for _, run := range thinRuns(1) {
			b.show(run, wide)
		}
	})
	test("problems are seen", func(b tab) {
		b.must(b.Open([]byte(`<img src="missing.png"><script>console.error(1); null.x</script>`), wide))
		mustContain(b.t, strings.Join(b.Problems(), "\n"), "request: ", "console.error", "exception")
	})
}

type tab struct {
	t *testing.T
	*reporttest.Browser
}

func (b tab) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func eval[T any](b tab, expression string) T {
	b.t.Helper()
	value, err := reporttest.Eval[T](b.Browser, expression)
	b.must(err)
	if problems := b.Problems(); len(problems) > 0 {
		b.t.Fatal(problems)
	}
	return value
}

// show opens every fold too.
func (b tab) show(run *record.Run, screen reporttest.Screen) {
	b.t.Helper()
	_, err := b.Show(run, screen)
	b.must(err)
	eval[bool](b, `Promise.all([...document.querySelectorAll("details.group:not([open])")].map((d) => new Promise((done) => { d.ontoggle = done; d.open = true }))).then(() => true)`)
}

// drawn is what the library was given to draw, and whether the first series' colour reached the canvas.
type drawn struct {
	Title  string               `json:"title"`
	Values map[string][]float64 `json:"values"`
	Styles map[string]string    `json:"styles"`
	Inked  bool                 `json:"inked"`
}

const readCharts = `charts.map(({spec, plot}) => {
	const all = spec.bars ?? spec.series, {width, height} = plot.ctx.canvas, pixels = plot.ctx.getImageData(0, 0, width, height).data;
	const want = colourOf(all.at(-1)).match(/\w\w/g).map((hex) => parseInt(hex, 16));
	let inked = 0;
	for (let i = 0; i < pixels.length; i += 4) inked += pixels[i + 3] > 128 && want.every((v, c) => Math.abs(pixels[i + c] - v) < 8);
	return {
		title: spec.title, inked: inked > 10,
		values: Object.fromEntries(all.map((s, i) => [s.name, s.values ?? plot.data[i + 1].filter((v) => v != null)])),
		styles: Object.fromEntries(all.map((s) => [s.name, colourOf(s) + " " + lookOf(s)])),
	};
})`

// page is what a reader sees.
type page struct {
	t      *testing.T
	charts []drawn
	rows   []string
	text   string
}

func (b tab) checkKind(original *record.Run) {
	// Figures are checked against run.json, not against the run in memory.
	store, err := record.Create(b.t.TempDir())
	b.must(err)
	defer store.Close()
	b.must(store.Save(original))
	run, err := record.Load(store.Dir())
	b.must(err)

	b.show(run, wide)
	p := page{b.t, eval[[]drawn](b, readCharts),
		eval[[]string](b, `[...document.querySelectorAll("tbody tr")].map((tr) => tr.innerText.replace(/\s+/g, " ") + " ")`), eval[string](b, `document.body.innerText.replace(/\s+/g, " ")`)}
	looks := map[string]string{}
	for _, c := range p.charts {
		if !c.Inked {
			b.t.Errorf("%s is blank", c.Title)
		}
		for name, look := range c.Styles {
			if looks[name] != "" && looks[name] != look {
				b.t.Errorf("%s changes its look in %s", name, c.Title)
			}
			looks[name] = look
		}
	}
	p.checkFigures(run)

	b.must(b.Use(phone))
	if !eval[bool](b, `document.documentElement.scrollWidth <= innerWidth && charts.every((c) => c.plot.width > 200 && c.plot.width < innerWidth)`) {
		b.t.Error("the page does not fit a phone")
	}
}

func (p page) checkFigures(run *record.Run) {
	mustContain(p.t, p.text, "Repeat this run", "servebench "+run.Kind)
	switch run.Kind {
	case record.KindCompare, record.KindTune:
		for _, g := range run.Groups {
			p.checkGroup(g)
		}
		if run.Tune != nil {
			mustContain(p.t, p.text, run.Tune.Summary, format.Ratio(run.Tune.Gain.Estimate), format.Rate(run.Tune.Trials[7].RPS))
		}
		if len(run.Groups) > 1 {
			p.chart("Throughput by connections", "hello/direct", each(run.Groups, func(g record.Group) float64 { return g.Contenders[0].RPS }))
		}
	case record.KindLoad:
		l := run.Load
		mustContain(p.t, p.text, format.Count(l.Requests), format.Count(l.OK), format.Rate(l.RPS)+" req/s")
		p.row("corrected", format.Millis(l.Latency.P50), format.Millis(l.Latency.P99))
		p.row("raw", format.Millis(l.RawLatency.P99))
		p.chart("Latency over time", "p99", each(l.Series, func(s record.Point) float64 { return s.P99MS }))
	case record.KindCapacity:
		for _, c := range run.Capacity {
			p.row(c.Contender, format.Rate(c.Rate.Estimate))
			p.chart("p99 against load", c.Contender, each(c.Curve, func(s record.Step) float64 { return s.Latency.P99 }))
		}
	case record.KindSoak:
		p.row("app memory", "+"+format.Bytes(run.Soak.Trends[1].PerHour.Estimate), "drifting")
		p.chart("Throughput over time", "correct", each(run.Soak.Samples, func(s record.SoakSample) float64 { return s.RPS }))
		p.chart("Memory", "app", each(run.Soak.Samples, func(s record.SoakSample) float64 { return float64(s.Tiers[1].MemoryBytes) / (1 << 20) }))
	}
}

func (p page) checkGroup(g record.Group) {
	mustContain(p.t, p.text, g.Verdict.Summary)
	for _, c := range g.Contenders {
		if c.Status != record.StatusOK {
			mustContain(p.t, p.text, c.Reason)
			if strings.Contains(p.text, format.Rate(c.RPS)) {
				p.t.Errorf("%s is %s, yet its rate is shown", c.Name, c.Status)
			}
			continue
		}
		p.row(c.Name, format.Rate(c.RPS), format.Rate(c.RPSInterval.Low)+"–"+format.Rate(c.RPSInterval.High), format.Ratio(c.Ratio.Estimate))
		p.row(c.Name, format.Number(c.Tiers[0].CPUPerRequest), format.Number(float64(c.Tiers[0].PeakMemoryBytes)/(1<<20)))
		p.row(c.Name, format.Number(c.OpenLoop.P99.Estimate), format.Number(c.Latency.P99))
		p.chart("Requests a second", c.Name, []float64{c.RPS})
		p.chart("Throughput of the slices", c.Name, each(c.Slices, func(s record.Slice) float64 { return s.RPS }))
		drawable := slices.DeleteFunc(slices.Clone(c.OpenLoop.Distribution.Percentiles), func(q record.Percentile) bool { return q.P == 100 })
		p.chart("Latency by percentile", c.Name, each(drawable, func(q record.Percentile) float64 { return q.MS }))
	}
}

func each[T any](list []T, value func(T) float64) (values []float64) {
	for _, item := range list {
		values = append(values, value(item))
	}
	return values
}

func (p page) row(name string, figures ...string) {
	p.t.Helper()
	if !slices.ContainsFunc(p.rows, func(row string) bool {
		return strings.HasPrefix(strings.TrimSpace(row), name) && !slices.ContainsFunc(figures, func(f string) bool { return !strings.Contains(row, f+" ") })
	}) {
		p.t.Errorf("no row of %s has %q", name, figures)
	}
}

func (p page) chart(title, name string, want []float64) {
	p.t.Helper()
	if !slices.ContainsFunc(p.charts, func(c drawn) bool {
		return c.Title == title && slices.EqualFunc(c.Values[name], want, func(x, y float64) bool { return math.Abs(x-y) <= y*1e-5 })
	}) {
		p.t.Errorf("no chart %q has the %d values of %s", title, len(want), name)
	}
}

func hostileNamesStayText(b tab) {
	run := hostileRun()
	b.show(run, wide)
	if got := eval[string](b, `document.querySelector("h1").textContent`); got != run.Groups[0].Verdict.Summary {
		b.t.Errorf("the heading reads %q", got)
	}
	for _, selector := range []string{"tbody th", ".legend button", ".node b"} {
		texts := eval[[]string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.textContent)`, selector))
		for _, name := range hostileNames[1:] {
			if !slices.Contains(texts, name) {
				b.t.Errorf("no %s reads %q", selector, name)
			}
		}
	}
	if !eval[bool](b, `[...document.querySelectorAll("b")].every((e) => !e.textContent.startsWith("x")) && document.scripts.length === charts.length + 1`) {
		b.t.Error("a name became markup")
	}
}

func worksByKeyboard(b tab) {
	run := reporttest.Compare()
	b.show(run, wide)
	const chart = `charts.find((c) => c.spec.title === "Latency by percentile")`
	eval[bool](b, chart+`.figure.querySelector(".save").focus() ?? true`)
	b.must(chromedp.Do(b.Tab, chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.End)))
	percentiles := run.Groups[0].Contenders[0].OpenLoop.Distribution.Percentiles
	mustContain(b.t, eval[string](b, chart+".readout.textContent"), "p99.99", "hello/direct"+format.Millis(percentiles[len(percentiles)-1].MS))
	b.must(chromedp.Do(b.Tab, chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter)))
	if lines := eval[int](b, chart+".plot.series.length - 1"); lines != 6 {
		b.t.Errorf("%d lines are left after hiding one of 7", lines)
	}
	mustContain(b.t, eval[string](b, `document.querySelector("td .mark").closest(".block").querySelector(".notes").textContent`), run.Warnings[0].Message)
}

func savesAndPrints(b tab) {
	b.show(reporttest.Sweep(), phone)
	link := eval[string](b, `new Promise((done) => { HTMLAnchorElement.prototype.click = function () { done(this.download + " " + this.href) }; document.querySelector(".save").click() })`)
	data, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(link, "throughput-by-connections.png data:image/png;base64,"))
	b.must(err)
	picture, err := png.Decode(bytes.NewReader(data))
	b.must(err)
	if red, _, _, alpha := picture.At(1, 1).RGBA(); picture.Bounds().Dx() < 500 || red > 0x4000 || alpha != 0xffff {
		b.t.Errorf("the image is %v, and not on the dark theme's ground", picture.Bounds())
	}

	_, err = b.Show(reporttest.Sweep(), phone)
	b.must(err)
	const state = `[theme("card"), charts.every((c) => c.plot), !document.querySelector(".group:not([open]), .file[open]")].join()`
	eval[bool](b, `addEventListener("beforeprint", () => { window.onPaper = charts[0].plot.width + " " + `+state+` }) ?? true`)
	_, err = chromedp.Run(b.Tab, chromedp.PrintToPDF(chromedp.PDFPageRanges("1")))
	b.must(err)
	if got := eval[string](b, `onPaper + " " + `+state); got != "327 #ffffff,true,true #191c21,true,false" {
		b.t.Errorf("a chart's width on paper; ground, all drawn and all unfolded, on paper and then on screen: %s", got)
	}
}
