package soak

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/race/racetest"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/load"
)

const mib = 1 << 20

// change alters a sample, at a share of the way through a soak.
type change func(at float64, s *record.SoakSample, app *record.TierSample)

// noisyHour is a healthy app on a machine whose speed wanders for minutes at a
// time. Its heap warms up, and then saws between two levels.
func noisyHour(seed uint64, alter change) record.Soak {
	rng := rand.New(rand.NewPCG(seed, 1))
	s := record.Soak{Contender: "app/direct", DurationS: 3600}
	wander, period, phase := 0.1*rng.NormFloat64(), 10+rng.Float64()*900, rng.Float64()
	for at := 0.0; at < s.DurationS; at += 6 {
		wander = 0.98*wander + 0.02*rng.NormFloat64()
		_, tooth := math.Modf(phase + at/period)
		app := record.TierSample{
			Name: "app", MemoryBytes: int64((100 - 80*math.Exp(-at/300)) * (1 + tooth) * mib),
			Descriptors: 108 + rng.IntN(20), Threads: 6 + int(math.Log1p(at)),
		}
		sample := record.SoakSample{Point: record.Point{
			AtS: at, WidthS: 6, RPS: 1000 * math.Exp(wander+0.05*rng.NormFloat64()), P99MS: 10 * math.Exp(-2*wander+0.5*rng.NormFloat64()),
		}}
		alter(at/s.DurationS, &sample, &app)
		sample.Tiers = []record.TierSample{app}
		s.Samples = append(s.Samples, sample)
	}
	conclude(&s)
	return s
}

func TestTrends(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the simulation of many soaks")
	}
	type tier = record.TierSample
	type sample = record.SoakSample
	after := func(at, from float64) float64 { return min(1, math.Floor(at/from)) }
	for name, c := range map[string]struct {
		alter change
		// metric is the one that drifts, and perHour its slope where that is checked.
		metric  string
		perHour float64
	}{
		"nothing":                {alter: func(float64, *sample, *tier) {}},
		"a trickle":              {alter: func(at float64, _ *sample, a *tier) { a.MemoryBytes = int64((100 + at) * mib) }},
		"a cache that fills":     {alter: func(at float64, _ *sample, a *tier) { a.MemoryBytes += int64(min(at, 0.6) * 500 * mib) }},
		"a pool that grows once": {alter: func(at float64, _ *sample, a *tier) { a.Descriptors += int(50 * after(at, 0.7)) }},
		"a JIT":                  {alter: func(at float64, s *sample, _ *tier) { s.RPS *= 1 + 2*at }},
		"a memory leak":          {func(at float64, _ *sample, a *tier) { a.MemoryBytes += int64(at * 600 * mib) }, "memory_bytes", 600 * mib},
		"a descriptor leak":      {func(at float64, _ *sample, a *tier) { a.Descriptors += int(at * 100) }, "descriptors", 100},
		"a late thread leak":     {func(at float64, _ *sample, a *tier) { a.Threads += int(max(0, at-0.62) * 1000) }, "threads", 1000},
		"a growing list":         {func(at float64, s *sample, _ *tier) { s.RPS /= 1 + 20*at*at }, "rps", 0},
		"a collapse":             {func(at float64, s *sample, _ *tier) { s.RPS /= 1 + 4*after(at, 0.7) }, "rps", 0},
		"an early collapse":      {func(at float64, s *sample, _ *tier) { s.RPS /= 1 + 19*after(at, 0.22) }, "rps", 0},
		"a collapse, long tail":  {func(at float64, s *sample, _ *tier) { s.P99MS, s.RPS = 5000, s.RPS/(1+4*after(at, 0.7)) }, "rps", 0},
		"a collapse, slow app":   {func(at float64, s *sample, _ *tier) { s.P50MS, s.RPS = 3000, s.RPS/(1+4*after(at, 0.7)) }, "rps", 0},
		"a late collapse":        {func(at float64, s *sample, _ *tier) { s.RPS /= 1 + 19*after(at, 0.9) }, "rps", 0},
		"a late decline":         {func(at float64, s *sample, _ *tier) { s.RPS *= 1 - 2*max(0, at-0.62) }, "rps", 0},
		"a leak at the end":      {func(at float64, _ *sample, a *tier) { a.MemoryBytes += int64(max(0, at-0.78) * 8000 * mib) }, "memory_bytes", 0},
		"rising errors":          {func(at float64, s *sample, _ *tier) { s.Failed = int64(at * 0.01 * s.RPS * s.WidthS) }, "errors", 0.01},
		"a growing tail":         {func(at float64, s *sample, _ *tier) { s.P99MS *= 1 + 20*at*at }, "p99_ms", 0},
	} {
		const runs = 50
		caught, alarms := 0, 0
		for seed := range uint64(runs) {
			s := noisyHour(seed, c.alter)
			for _, trend := range s.Trends {
				switch {
				case !trend.Drifting:
				case s.Outcome != record.SoakDrifting || !strings.Contains(name, "collapse") && trend.Metric == c.metric && !strings.Contains(s.Summary, " hour)"):
					t.Fatalf("%s: %s: %s", name, s.Outcome, s.Summary)
				case trend.Metric != c.metric:
					alarms++
				case c.perHour == 0 || math.Abs(trend.PerHour.Estimate/c.perHour-1) < 0.15:
					caught++
				}
			}
		}
		t.Logf("%s: caught %d, false alarms %d", name, caught, alarms)
		if alarms > runs/50 || c.metric != "" && caught < runs*9/10 {
			t.Errorf("%s: caught in %d of %d runs, with %d false alarms", name, caught, runs, alarms)
		}
	}
}

func TestWhatIsNoCollapse(t *testing.T) {
	for name, alter := range map[string]func(s *record.SoakSample){
		"a dip that has passed before": func(s *record.SoakSample) {
			if s.AtS >= 140 && s.AtS < 160 || s.AtS >= 280 {
				s.RPS = 20
			}
		},
		"replies in waves": func(s *record.SoakSample) {
			s.P50MS, s.P99MS = 5000, 5000
			if int(s.AtS/2)%5 < 2 || s.AtS >= 294 {
				s.RPS, s.P99MS = 0, 0
			}
		},
	} {
		s := record.Soak{Contender: "app/direct", DurationS: 300}
		for at := 0.0; at < s.DurationS; at += 2 {
			s.Samples = append(s.Samples, record.SoakSample{Point: record.Point{AtS: at, WidthS: 2, RPS: 1000, P99MS: 5}})
			alter(&s.Samples[len(s.Samples)-1])
		}
		if conclude(&s); s.Outcome != record.SoakSteady || strings.Contains(s.Summary, "under half") != strings.HasPrefix(name, "a dip") {
			t.Errorf("%s: %s", name, s.Summary)
		}
	}
}

func TestASoakTooShortToShowACollapseSaysSo(t *testing.T) {
	s := record.Soak{Contender: "app/direct", DurationS: 120}
	for at := 0.0; at < s.DurationS; at += 2.5 {
		point := record.Point{AtS: at, WidthS: 2.5, RPS: 45, P50MS: 2200, P99MS: 2200}
		if at >= 24 {
			point.RPS, point.P50MS, point.P99MS = 11, 8800, 8800
		}
		s.Samples = append(s.Samples, record.SoakSample{Point: point})
	}
	if conclude(&s); strings.Contains(s.Summary, "is steady") || !strings.Contains(s.Summary, "-d") {
		t.Error(s.Summary)
	}
}

func TestATinyCostKeepsItsDigits(t *testing.T) {
	s := sample{width: time.Second, ok: 10, latency: load.NewHistogram(), tiers: []record.TierSample{{Cores: 0.00048712}}}
	if got := s.record().Tiers[0].Cores; got != 0.000487 {
		t.Errorf("%g cores", got)
	}
}

func TestHistoryIsBoundedAndLosesNothing(t *testing.T) {
	var h history
	const bursts = 43_201
	for i := range bursts {
		s := sample{at: time.Duration(i) * time.Second, width: time.Second, ok: 10, failed: 1, latency: load.NewHistogram()}
		s.latency.RecordN(time.Millisecond, 10)
		s.tiers = []record.TierSample{{Cores: float64(i % 2), Descriptors: i}}
		if h.add(s); len(h.samples) > mostSamples {
			t.Fatalf("%d samples", len(h.samples))
		}
	}
	var end float64
	var failed int64
	for _, s := range h.record() {
		if tier := s.Tiers[0]; s.AtS != end || s.RPS != 10 || float64(tier.Descriptors) != s.AtS+s.WidthS-1 || s.WidthS > 1 && tier.Cores != 0.5 {
			t.Fatalf("after %g s: %+v", end, s)
		}
		end, failed = end+s.WidthS, failed+s.Failed
	}
	if end != bursts || failed != bursts {
		t.Errorf("%g s and %d failures", end, failed)
	}
}

func simulate(ctx context.Context, t *testing.T, w *racetest.World, app racetest.App, o Options) (result Result, saves int, err error) {
	t.Helper()
	w.Apps = func(study.Contender) racetest.App { return app }
	g := study.Group{Contenders: []study.Contender{{App: study.App{Name: "app", Command: "app"}, Via: study.Via{Name: "direct", Kind: "direct"}}}}
	result, err = Run(ctx, w.Lab(1), g, o, func(Result) error { saves++; return nil })
	if w.Running() > 0 {
		t.Error("the app was left running")
	}
	return result, saves, err
}

func TestOutcomes(t *testing.T) {
	flaky := func(_ int, n int64) (int, string) {
		if n > 5000 && n%100 == 0 {
			return 500, "sorry"
		}
		return 200, "hello"
	}
	slowing := racetest.App{Rate: 1000, Speed: func(l racetest.Life) float64 { return 1 / (1 + l.Age.Minutes()) }}
	halfway := func(l racetest.Life) bool { return l.Loaded > time.Minute }
	dipping := racetest.Turning(1000, 0.02, func(l racetest.Life) bool { return (l.Loaded+15*time.Second)%(30*time.Second) > 20*time.Second })
	lateRise := racetest.App{Rate: 1000, Speed: func(l racetest.Life) float64 { return 1 / (1 + max(0, l.Loaded.Seconds()-96)/16) }}
	minutes := Options{Duration: 2 * time.Minute}
	for name, c := range map[string]struct {
		app                    racetest.App
		options                Options
		outcome, says, warning string
	}{
		"closed loop":         {racetest.App{Rate: 1000}, minutes, "steady", "steady over 2m", ""},
		"a slow rate":         {racetest.App{Rate: 1000}, Options{2 * time.Minute, 1.5}, "steady", "at 1.50 requests", ""},
		"too high":            {racetest.App{Rate: 1000}, Options{time.Minute, 2000}, "drifting", "p99 rose", "rate-not-held"},
		"a rising cost":       {slowing, Options{2 * time.Minute, 100}, "drifting", "the app's CPU per request rose", ""},
		"a leap in cost":      {racetest.Turning(1000, 0.125, halfway), Options{2 * time.Minute, 100}, "drifting", "the app's CPU per request rose", ""},
		"a late rise in cost": {lateRise, Options{2 * time.Minute, 100}, "drifting", "the app's CPU per request rose", ""},
		"a step":              {racetest.Turning(1000, 0.65, halfway), minutes, "steady", "was not even: throughput fell from", ""},
		"dips":                {dipping, minutes, "steady", "of the time, throughput was under half", ""},
		"too short":           {racetest.App{Rate: 1000}, Options{Duration: 3 * time.Second}, "too-short", "-d", ""},
		"a death":             {racetest.App{Rate: 1000, DiesAfter: 30000}, minutes, "failed", "exited with status 1", ""},
		"a hang":              {racetest.App{Rate: 1000, HangsAfter: 30000}, minutes, "failed", "stopped answering", ""},
		"errors":              {racetest.App{Rate: 1000, Answer: flaky}, minutes, "failed", "requests failed", ""},
		"never started":       {racetest.App{StartErr: errors.New("no database")}, minutes, "failed", "could not be soaked: no database", ""},
	} {
		result, _, err := simulate(t.Context(), t, &racetest.World{Drift: 0.05}, c.app, c.options)
		var warnings string
		for _, w := range result.Warnings {
			warnings += w.Code
		}
		if s := result.Soak; err != nil || s.Outcome != c.outcome || !strings.Contains(s.Summary, c.says) || warnings != c.warning {
			t.Errorf("%s: %v, %s, warnings %q: %s", name, err, s.Outcome, warnings, s.Summary)
		}
	}
}

func TestTheLoadIsUnbroken(t *testing.T) {
	var longest time.Duration
	app := racetest.App{Rate: 1000, Speed: func(l racetest.Life) float64 { longest = max(longest, l.Unbroken); return 1 }}
	bursts := 0
	w := &racetest.World{OnBurst: func(_ string, burst load.Burst) error {
		if burst.Rate > 0 {
			bursts++
		}
		return nil
	}}
	if _, _, err := simulate(t.Context(), t, w, app, Options{time.Minute, 500}); err != nil || bursts != 1 || longest < time.Minute {
		t.Errorf("%v: %d bursts, and %v without a rest", err, bursts, longest)
	}
}

func TestInterruptionKeepsWhatWasMeasured(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	app := racetest.App{Rate: 1000, Speed: func(l racetest.Life) float64 {
		if l.Loaded > 5*time.Minute {
			cancel()
		}
		return 1
	}}
	result, saves, err := simulate(ctx, t, &racetest.World{}, app, Options{Duration: time.Hour})
	if s := result.Soak; !errors.Is(err, context.Canceled) || result.Complete || saves < 9 || math.Abs(s.DurationS-300) > 10 || len(s.Trends) != 6 {
		t.Errorf("%v after %d saves: %s", err, saves, s.Summary)
	}
}

func TestTheSummarysLevelsAreThoseOfItsTimes(t *testing.T) {
	for name, bytesAt := range map[string]func(at float64) float64{
		"from the start": func(at float64) float64 { return (100 + 600*at) * mib },
		"late":           func(at float64) float64 { return (100 + 2000*max(0, at-0.62)) * mib },
	} {
		s := noisyHour(1, func(at float64, _ *record.SoakSample, app *record.TierSample) { app.MemoryBytes = int64(bytesAt(at)) })
		trend := s.Trends[slices.IndexFunc(s.Trends, func(t record.Trend) bool { return t.Drifting })]
		near := func(level, at float64) bool { return math.Abs(level/bytesAt(at/s.DurationS)-1) < 0.1 }
		if !near(trend.From, trend.FromS) || !near(trend.To, trend.ToS) || !strings.Contains(s.Summary, " around "+format.Seconds(trend.ToS)) {
			t.Errorf("%s: %+v: %s", name, trend, s.Summary)
		}
	}
}
