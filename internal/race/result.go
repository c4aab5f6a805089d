package race

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stack"
	"github.com/servebench/servebench/internal/stats"
	"github.com/servebench/servebench/internal/study"
)

var midSentence = strings.NewReplacer("Undecided: ", "it is undecided: ", "No winner on", "there is no winner on")

// Result sums up what has been measured so far.
func (f *Field) Result() Result {
	g := record.Group{
		Name: f.group.Name, Params: f.params(), Complete: f.complete, Boots: f.boots,
		BudgetS: f.group.TimeUnderLoad().Seconds(), SliceMS: millis(f.plan.slice),
	}
	var baseline []float64
	for _, e := range f.entries {
		c := f.contender(e)
		if len(c.BootRPS) > 0 {
			if baseline == nil {
				g.Baseline, baseline = c.Name, c.BootRPS
			}
			c.Ratio = interval(stats.PairedRatio(c.BootRPS, baseline))
		}
		g.Contenders = append(g.Contenders, c)
	}
	f.addHopCosts(g.Contenders)

	racing := slices.DeleteFunc(slices.Clone(g.Contenders), func(c record.Contender) bool { return len(c.BootRPS) == 0 })
	g.Verdict = f.verdict(racing)
	proxied := slices.DeleteFunc(slices.Clone(racing), func(c record.Contender) bool { return c.Path[0].Tier != stack.ProxyTier })
	if len(proxied) >= 2 && len(proxied) < len(racing) {
		g.Proxied = new(f.verdict(proxied))
		g.Proxied.Summary = "Behind a proxy, " + midSentence.Replace(g.Proxied.Summary)
	}

	warnings := f.review(g)
	for i := range warnings {
		warnings[i].Group = g.Name
	}
	return Result{Group: g, Warnings: warnings, Versions: f.versions}
}

func (f *Field) params() record.Params {
	request := f.group.Request
	p := record.Params{
		Connections: cmp.Or(f.connections, defaultConnections), KeepAlive: request.PerConnection != 1,
		GOMAXPROCS: f.group.GOMAXPROCS, Vars: f.group.Vars, Request: request.Name,
	}
	if p.GOMAXPROCS == study.AllCPUs {
		p.GOMAXPROCS = max(1, int(f.lab.ServerCores))
	}
	if p.Request == "" {
		p.Request = cmp.Or(request.Method, http.MethodGet) + " " + cmp.Or(request.Path, pathOf(f.entries[0].App), "/")
	}
	return p
}

// contender gives figures to an ok contender alone, so that no report can rank another by mistake.
func (f *Field) contender(e *entry) record.Contender {
	t := &e.tally
	c := record.Contender{
		Name: e.Name(), App: e.App.Name, Via: e.Via.Name, Status: e.status, Reason: e.reason, Log: e.log,
		Requests: t.total.Requests, Failed: t.total.Failed, ListenOverflows: t.overflows, Configs: e.configs,
	}
	for _, hop := range stack.Path(e.Contender) {
		c.Path = append(c.Path, record.Hop{Tier: hop.Tier, Program: hop.Program, Link: hop.Link})
	}
	for cause, n := range t.total.Errors {
		if c.Errors == nil {
			c.Errors = map[string]int64{}
		}
		c.Errors[string(cause)] = n
	}
	if e.ref != nil {
		first := e.ref.first
		c.Response = &record.Response{
			Status: first.Status, HeaderBytes: first.HeaderBytes, BodyBytes: first.BodyLength,
			Encoding: header(first, "Content-Encoding"), Checked: e.ref.checked(),
		}
		if len(f.lab.Source.Info().Unverified) > 0 {
			c.Response.Checked = "what the driver can; the first responses were checked whole"
		}
	}
	if e.ok() && len(t.boots) > 0 {
		f.addFigures(&c, e)
	}
	return c
}

func (f *Field) addFigures(c *record.Contender, e *entry) {
	t := &e.tally
	for _, rate := range t.rates() {
		c.BootRPS = append(c.BootRPS, rounded(rate))
	}
	rps := interval(stats.GeoMean(c.BootRPS))
	if c.RPS = rps.Estimate; len(c.BootRPS) > 1 {
		c.RPSInterval = &rps
	}
	c.Latency, c.Distribution = record.LatencyOf(t.total.Latency), record.DistributionOf(t.total.Latency)
	c.OpenLoop = e.open.record(f.rate, f.group.Latency.Buckets)
	c.Slices, c.Profile = t.slices, e.profile
	for _, tier := range t.tiers {
		c.Tiers = append(c.Tiers, tier.record(t.total.OK, t.span))
	}
	for _, use := range t.uses {
		c.Generators = append(c.Generators, use.record())
	}
	f.explain(c, e)
}

func interval(i stats.Interval) record.Interval {
	return record.Interval{Estimate: rounded(i.Estimate), Low: rounded(i.Low), High: rounded(i.High)}
}
