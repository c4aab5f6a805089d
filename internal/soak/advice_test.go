package soak

import (
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/race/racetest"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/internal/warning/warningtest"
)

func TestAdviceWorks(t *testing.T) {
	soak := func(d time.Duration, rate float64) Result {
		result, _, err := simulate(t.Context(), t, &racetest.World{}, racetest.App{Rate: 1000}, Options{d, rate})
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	if w := soak(time.Minute, 2000).Warnings; len(w) != 1 || !warningtest.Is(w[0], warning.SoakSaturated) || !strings.Contains(w[0].Message, "Lower -R") {
		t.Errorf("at too high a rate: %+v", w)
	}
	if s := soak(time.Second, 500).Soak; !strings.Contains(s.Summary, "longer with -d") {
		t.Errorf("in a second: %s", s.Summary)
	}
	if r := soak(time.Minute, 500); len(r.Warnings) > 0 || r.Soak.Outcome != record.SoakSteady {
		t.Errorf("as advised: %+v, %s", r.Warnings, r.Soak.Summary)
	}
}
