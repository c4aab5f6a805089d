package capacity

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/race/racetest"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/soak"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/internal/warning/warningtest"
	"github.com/servebench/servebench/load"
)

func TestAdviceWorks(t *testing.T) {
	find := func(g study.Group, generatorRate float64) Result {
		app := racetest.App{Rate: 400, Delay: 10 * time.Millisecond}
		result, err := simulate(t.Context(), t, &racetest.World{GeneratorRate: generatorRate}, g, Options{SLO: mustSLO(t, "p99.9<20ms")}, app)
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	for advice, result := range map[string]Result{"raise -c": find(study.Group{Connections: 2}, 0), "add a --generator": find(study.Group{}, 300)} {
		if c := result.Capacities[0]; !strings.Contains(c.Summary, advice) {
			t.Errorf("no %q in %s", advice, c.Summary)
		}
	}
	hasty := find(study.Group{Connections: 16}, 600)
	if len(hasty.Warnings) != 1 || !warningtest.Is(hasty.Warnings[0], warning.ShortWindows) || hasty.Capacities[0].Outcome != record.CapacityFound {
		t.Fatalf("with both followed: %+v, %s", hasty.Warnings, hasty.Capacities[0].Summary)
	}
	budget, err := time.ParseDuration(regexp.MustCompile(`--budget to (\w+)`).FindStringSubmatch(hasty.Warnings[0].Message)[1])
	if advised := find(study.Group{Connections: 16, Budget: budget}, 600); err != nil || len(advised.Warnings) > 0 {
		t.Errorf("with a budget of %v: %v, %+v", budget, err, advised.Warnings)
	}
}

func TestALargerBudgetGivesAFigure(t *testing.T) {
	// It gets faster as the search begins, so that at first every rate holds.
	app := racetest.Turning(500, 3, func(l racetest.Life) bool { return l.Loaded > 1500*time.Millisecond })
	find := func(budget time.Duration) record.Capacity {
		result, err := simulate(t.Context(), t, &racetest.World{}, study.Group{Budget: budget}, Options{SLO: mustSLO(t, "p99<200ms")}, app)
		if err != nil {
			t.Fatal(err)
		}
		return result.Capacities[0]
	}
	if short, long := find(3*time.Second), find(time.Minute); !strings.Contains(short.Summary, "Raise --budget") || long.Outcome != record.CapacityFound {
		t.Errorf("%s\n%s", short.Summary, long.Summary)
	}
}

func TestTheSoakThatIsAdvisedShowsAnAppThatTires(t *testing.T) {
	app := racetest.Turning(2000, 0.5, func(l racetest.Life) bool { return l.Loaded > 10*time.Second })
	w := &racetest.World{}
	_, warnings := findOne(t, w, app)
	rate, err := strconv.ParseFloat(regexp.MustCompile(`soak -R ([\d.]+)`).FindStringSubmatch(warnings[0].Message)[1], 64)
	if err != nil {
		t.Fatal(err)
	}
	g := study.Group{Contenders: []study.Contender{{App: study.App{Name: "a", Command: "app"}, Via: study.Via{Name: "direct", Kind: "direct"}}}}
	result, err := soak.Run(t.Context(), w.Lab(1), g, soak.Options{Duration: time.Minute, Rate: rate}, func(soak.Result) error { return nil })
	if err != nil || result.Soak.Outcome != record.SoakDrifting {
		t.Errorf("at %v: %v, %s", rate, err, result.Soak.Summary)
	}
}

func TestSlowRoutesInOneHalfOfAWindowAreNoGrowingQueue(t *testing.T) {
	second := func(start time.Duration, quick, slow int64, wait time.Duration) load.Second {
		s := load.Second{Start: start, Width: time.Second, Latency: load.NewHistogram()}
		s.Latency.RecordN(wait+10*time.Millisecond, quick)
		s.Latency.RecordN(wait+90*time.Millisecond, slow)
		return s
	}
	for wait, behind := range map[time.Duration]bool{0: false, 30 * time.Millisecond: true} {
		r := &load.Result{Targets: make([]load.TargetResult, 2), Series: []load.Second{second(0, 11, 9, 0), second(time.Second, 9, 11, wait)}}
		if got := fallingBehind(load.Burst{Duration: 2 * time.Second}, r); got > overload != behind {
			t.Errorf("with a wait of %v it fell behind by %v", wait, got)
		}
	}
}
