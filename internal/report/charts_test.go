package report_test

import (
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/report/reporttest"
)

// written runs a script, and returns the texts that it drew.
func written(b tab, script string) []string {
	return eval[[]string](b, `(() => {
		const texts = [], pen = CanvasRenderingContext2D.prototype, fill = pen.fillText;
		pen.fillText = function (text, ...rest) { texts.push(String(text)); fill.call(this, text, ...rest) };
		HTMLAnchorElement.prototype.click = () => {};
		`+script+`;
		return new Promise((done) => setTimeout(() => done(texts)));
	})()`)
}

func longNamesStayApart(b tab) {
	run := reporttest.Compare()
	for i := range run.Groups[0].Contenders {
		c := &run.Groups[0].Contenders[i]
		c.Name = strings.Repeat("a-very-long-name-", 5) + c.Name
	}
	b.show(run, phone)
	labels := slices.DeleteFunc(written(b, `replot(charts[0])`), func(text string) bool { return !strings.Contains(text, "a-very") })
	if distinct := slices.Compact(slices.Sorted(slices.Values(labels))); len(distinct) != 7 {
		b.t.Errorf("7 bars have the labels %q", distinct)
	}
	mustContain(b.t, eval[string](b, `charts[0].legend.textContent`), "1: "+run.Groups[0].Contenders[0].Name)
}

func readoutSaysWhereAPointIs(b tab) {
	run := reporttest.Capacity()
	run.Capacity[1].Curve[0].Rate = 10_200
	b.show(run, wide)
	eval[bool](b, `(window.c = charts.find((c) => c.spec.title === "p99 against load")).plot.setCursor({left: c.plot.valToPos(10325, "x"), top: 10}) ?? true`)
	mustContain(b.t, eval[string](b, `c.readout.textContent`), "10,325 req/s", "hello/direct1.88 mshello/nginx-http1.88 ms at 10,200")
	onTop := `(c.host.scrollIntoView(), c.readout.style.pointerEvents = "auto", window.box = c.readout.getBoundingClientRect(), c.readout.contains(document.elementFromPoint(box.x + 20, box.y + 20)))`
	if !eval[bool](b, onTop) {
		b.t.Error("the chart is drawn over its readout")
	}
}

func copiesTheCommand(b tab) {
	b.show(reporttest.Compare(), wide)
	got := eval[string](b, `new Promise((done) => { navigator.clipboard.writeText = done; document.querySelector("#repeat button").click() })`)
	if want := "servebench compare --seed 42 --app './shop -port {port}'"; got != want {
		b.t.Errorf("copied %q, want %q", got, want)
	}
}

func pictureStandsAlone(b tab) {
	run := reporttest.Sweep()
	b.show(run, wide)
	picture := func(title string) string {
		return strings.Join(written(b, `save(charts.findLast((c) => c.spec.title.startsWith("`+title+`")))`), " ")
	}
	mustContain(b.t, picture("Latency by percentile"), "c=1000", "1,000 connections", "4,500", run.Warnings[0].Message, "Made-up CPU")
	mustContain(b.t, picture("Throughput by connections"), run.Warnings[0].Message)
}
