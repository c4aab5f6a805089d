package tune

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
)

func flaskSpace(t *testing.T, goal Goal) *Space {
	dir := t.TempDir()
	for name, text := range map[string]string{"app.py": "import flask\napp = Flask(1)", "study.yaml": "apps: [{recipe: flask}]"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	s, err := study.Load(filepath.Join(dir, "study.yaml"), study.Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	space, err := NewSpace(s, Options{Goal: &goal, RecipeOnly: true})
	if err != nil {
		t.Fatal(err)
	}
	return space
}

func number(c changes, name string) float64 {
	n, _ := strconv.ParseFloat(cmp.Or(c[name], "1"), 64)
	return n
}

// A made-up app waits, and then computes for a millisecond. Only a process of its own gives it another core.
func modelled(c changes, cores int, wait float64) (rate float64, memory int64) {
	workers, threads := number(c, "workers"), number(c, "threads")
	return min(workers*threads/(wait+0.001), 1000*min(workers, float64(cores))), int64(workers*(40+threads/4)) << 20
}

func TestTheSurveyFindsWhatHelpsAndNoMore(t *testing.T) {
	for _, c := range []struct {
		name          string
		cores         int
		wait          float64
		cap           int64
		best, workers float64
		boot          time.Duration
	}{
		{"waits", 1, 0.02, 0, 1000, 1, time.Second},
		{"waits, on 8 cores", 8, 0.02, 0, 8000, 8, time.Second},
		{"waits longer than the grid allows for, with no time to refine", 1, 0.12, 0, 1000, 1, time.Minute},
		{"computes", 1, 0, 0, 1000, 1, time.Second},
		{"computes, on 8 cores", 8, 0, 0, 8000, 8, time.Second},
		{"capped", 8, 0, 270 << 20, 6000, 6, time.Second},
		{"capped, with no time to refine", 8, 0, 270 << 20, 6000, 6, time.Minute},
	} {
		for seed := range uint64(10) {
			random, now, goal := rand.New(rand.NewPCG(seed, 1)), time.Unix(0, 0), Goal{Memory: c.cap}
			space := flaskSpace(t, goal)
			s := &survey{goal: goal, servers: 4, budget: share(GoalBudget, surveyShare), bootTime: c.boot, now: func() time.Time { return now }, onRound: func() error { return nil }}
			s.valid = func(c changes) bool { _, err := space.contender(c); return err == nil }
			s.heat = func(_ context.Context, candidates []changes, budget time.Duration) (showings []showing, _ time.Duration, _ error) {
				machine := 1 + random.Float64()
				for _, candidate := range candidates {
					rate, memory := modelled(candidate, c.cores, c.wait)
					showings = append(showings, showing{rates: []float64{machine * rate * math.Exp(0.02*random.NormFloat64())}, memory: memory})
				}
				now = now.Add(budget + time.Duration(len(candidates))*c.boot)
				return showings, budget, nil
			}
			s.grid, s.dimensions, _ = space.candidates(site{cores: c.cores})
			finalists, err := s.run(t.Context())
			if err != nil || len(finalists) == 0 {
				t.Fatal(c.name, err)
			}
			if rate, memory := modelled(finalists[0], c.cores, c.wait); rate < 0.9*c.best || number(finalists[0], "workers") > c.workers || !goal.fits(memory) {
				t.Errorf("%s, seed %d: %s, with %g a second in %d MiB", c.name, seed, finalists[0], rate, memory>>20)
			}
		}
	}
}

func TestAServerGetsAViaThatReachesIt(t *testing.T) {
	c, err := flaskSpace(t, Goal{}).contender(changes{"server": "uwsgi", "threads": "4"})
	if err != nil || c.Via.Kind != "nginx-uwsgi" || !strings.Contains(c.App.Command, "--threads 4") {
		t.Errorf("%s by %s: %v", c.App.Command, c.Via.Kind, err)
	}
}

func TestAnotherServerKeepsTheTLSOfItsVia(t *testing.T) {
	space := flaskSpace(t, Goal{})
	space.start.Via, _ = study.NewVia("nginx-tls")
	if c, err := space.contender(changes{"server": "uwsgi"}); err != nil || !topology.Resolve(c, topology.Load{}).TLS {
		t.Errorf("%+v: %v", c.Via, err)
	}
}

func TestAReplicaIsSizedByItsShareOfTheCapAndByItsLimit(t *testing.T) {
	for _, c := range []struct {
		cap, want int64
		limits    study.Limits
	}{{100, 50, study.Limits{Replicas: 2}}, {100, 30, study.Limits{Replicas: 2, Memory: 30}}, {0, 64, study.Limits{Memory: 64}}, {0, 0, study.Limits{}}} {
		space := Space{goal: &Goal{Memory: c.cap}, start: study.Contender{Limits: c.limits}}
		if got := space.replicaMemory(); got != c.want {
			t.Errorf("%+v: %d", c, got)
		}
	}
}

func TestNothingWinsAgainstAFinalistThatWasStillWarming(t *testing.T) {
	for cold, ratio := range []float64{2, 0.5} {
		finalists := []*finalist{{memory: 100}, {memory: 50}}
		for i, r := range []float64{1, ratio} {
			finalists[i].capacity = &record.Capacity{Outcome: record.CapacityFound, Rate: &record.Interval{Estimate: 1}}
			finalists[i].Contender = record.Contender{Status: record.StatusOK, Ratio: record.Interval{Estimate: r, Low: r * 0.9, High: r * 1.1}, Warmup: &record.Warmup{Steady: i != cold}}
		}
		best := preferred(finalists, Goal{})[0]
		if outcome := outcomeOf(finalists, best, Goal{}); best != finalists[0] || outcome != record.GoalUndecided {
			t.Errorf("at a ratio of %g, it is %s for %+v", ratio, outcome, best)
		}
	}
}

func TestTheChoiceAmongFinalists(t *testing.T) {
	rival := func(name string, low, high float64, mebibytes int64) *finalist {
		return &finalist{changes: changes{"a": name}, memory: mebibytes << 20, capacity: &record.Capacity{Outcome: record.CapacityFound, Rate: &record.Interval{Estimate: 1}},
			Contender: record.Contender{Name: name, Status: record.StatusOK, Ratio: record.Interval{Estimate: math.Sqrt(low * high), Low: low, High: high}}}
	}
	whole := coverage{tried: 9, grid: 9, settings: true}
	for _, c := range []struct {
		cap                 int64
		seen                coverage
		rivals              []*finalist
		best, outcome, says string
	}{
		{0, whole, []*finalist{rival("x", 1.2, 1.6, 400), rival("y", 1.2, 1.55, 100)}, "y", "winner", "a=x may do as well"},
		{0, whole, []*finalist{rival("x", 0.95, 1.15, 100)}, "start", "no-difference", "The choice does not matter"},
		{0, coverage{tried: 3, grid: 9, settings: true}, []*finalist{rival("x", 0.95, 1.15, 100)}, "start", "no-difference", "Nothing that was tried"},
		{0, coverage{tried: 9, grid: 9, servers: true}, []*finalist{rival("x", 0.95, 1.15, 100)}, "start", "no-difference", "choice of server"},
		{0, whole, []*finalist{rival("x", 0.9, 1.1, 50)}, "x", "no-difference", "for its memory"},
		{0, whole, []*finalist{rival("x", 0.9, 1.25, 50)}, "x", "no-difference", "for its memory"},
		{0, whole, []*finalist{rival("x", 0.6, 1.1, 50)}, "start", "no-difference", "Nothing that was tried"},
		{0, whole, []*finalist{rival("x", 0.99, 1.5, 100)}, "start", "undecided", "larger --budget"},
		{0, whole, []*finalist{rival("x", 0.7, 0.9, 50)}, "start", "winner", "is the best"},
		{200, whole, []*finalist{rival("x", 3, 4, 195), rival("y", 1.1, 1.3, 150)}, "y", "winner", "Run a=y"},
		{80, whole, []*finalist{rival("x", 0.4, 0.6, 50)}, "x", "winner", "since start takes 100 MiB"},
	} {
		start, goal := rival("start", 1, 1, 100), Goal{Memory: c.cap << 20}
		start.changes = nil
		finalists := append([]*finalist{start}, c.rivals...)
		best := preferred(finalists, goal)[0]
		outcome := outcomeOf(finalists, best, goal)
		if text := lead(finalists, best, outcome, goal, c.seen); best.Name != c.best || outcome != c.outcome || !strings.Contains(text, c.says) {
			t.Errorf("want %s, %s and %q; got %s, %s and %q", c.best, c.outcome, c.says, best.Name, outcome, text)
		}
	}
}
