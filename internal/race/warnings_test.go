package race_test

import (
	"context"
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/load"
)

// tampered is a source whose results a test alters.
type tampered struct {
	generator.Source
	generator.Generator
	alter func(load.Burst, *load.Result)
}

func (s tampered) Open(ctx context.Context, cfg load.Config) (_ generator.Generator, err error) {
	s.Generator, err = s.Source.Open(ctx, cfg)
	return s, err
}

func (s tampered) Run(ctx context.Context, burst load.Burst) (*generator.Result, error) {
	r, err := s.Generator.Run(ctx, burst)
	s.alter(burst, &r.Result)
	return r, err
}

func (tampered) Close() error { return nil }

// overflowing is a machine on which some listen queue is always full.
type overflowing struct {
	race.Machine
	drops int64
}

func (m *overflowing) ListenOverflows() int64 {
	m.drops++
	return m.drops
}

func TestRareTroublesAreWarnedOf(t *testing.T) {
	alter := func(change func(load.Burst, *load.Result)) func(*trial) {
		return func(tr *trial) { tr.lab.Source = tampered{Source: tr.lab.Source, alter: change} }
	}
	for code, spoil := range map[string]func(*trial){
		"starved":       alter(func(_ load.Burst, r *load.Result) { r.Starved = 1 }),
		"rate-not-held": func(tr *trial) { tr.group.Latency.Rate = 6000 },
		"open-loop-failures": alter(func(burst load.Burst, r *load.Result) {
			if burst.Rate > 0 {
				r.Failed = r.OK / 100
				r.OK, r.Errors[load.CauseStatus] = r.OK-r.Failed, r.Failed
			}
		}),
		"listen-overflow": func(tr *trial) {
			tr.lab.Machine = &overflowing{Machine: tr.lab.Machine}
			alter(func(_ load.Burst, r *load.Result) { r.Latency.Record(time.Second) })(tr)
		},
		"headers-differ": func(tr *trial) {
			fetch := tr.lab.Fetch
			tr.lab.Fetch = func(ctx context.Context, cfg load.Config) (*load.Response, error) {
				response, err := fetch(ctx, cfg)
				if strings.Contains(cfg.Targets[0].URL, hex.EncodeToString([]byte("b/direct"))) {
					response.HeaderBytes += 1000
				}
				return response, err
			}
		},
	} {
		t.Run(code, func(t *testing.T) {
			tr := newTrial(1, apps{"a/direct": {Rate: 9000}, "b/direct": {Rate: 4500}})
			tr.group.Budget = 0
			spoil(tr)
			wantWarnings(t, tr.race(t), code)
		})
	}
}
