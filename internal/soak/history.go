package soak

import (
	"slices"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/load"
)

// mostSamples bounds a soak's memory and its record. It is even, so that samples pair up.
const mostSamples = 2000

// sample is one or more steps in a row.
type sample struct {
	at, width  time.Duration
	ok, failed int64
	latency    *load.Histogram
	tiers      []record.TierSample
}

// absorb adds the sample that follows s. What a tier holds is as it was last seen.
func (s *sample) absorb(next sample) {
	for i := range min(len(s.tiers), len(next.tiers)) {
		used := s.tiers[i].Cores*s.width.Seconds() + next.tiers[i].Cores*next.width.Seconds()
		s.tiers[i] = next.tiers[i]
		s.tiers[i].Cores = used / (s.width + next.width).Seconds()
	}
	s.width += next.width
	s.ok += next.ok
	s.failed += next.failed
	s.latency.Merge(next.latency)
}

func (s *sample) record() record.SoakSample {
	point := record.PointsOf([]load.Second{{Start: s.at, Width: s.width, OK: s.ok, Failed: s.failed, Latency: s.latency}})[0]
	tiers := append([]record.TierSample{}, s.tiers...)
	for i := range tiers {
		// Digits count from the first, since the cost of a request at a low rate lies in thousandths of a core.
		tiers[i].Cores = format.Significant(tiers[i].Cores, 3)
	}
	return record.SoakSample{Point: point, Tiers: tiers}
}

// history keeps at most mostSamples. When it is full, neighbours are joined.
type history struct {
	samples []sample
	// Each sample has 1<<doublings steps, but the last, which has room for more.
	doublings, room int
}

func (h *history) add(s sample) {
	if h.room > 0 {
		h.samples[len(h.samples)-1].absorb(s)
		h.room--
		return
	}
	if len(h.samples) == mostSamples {
		joined := make([]sample, 0, mostSamples)
		for pair := range slices.Chunk(h.samples, 2) {
			pair[0].absorb(pair[1])
			joined = append(joined, pair[0])
		}
		h.samples = joined
		h.doublings++
	}
	h.samples, h.room = append(h.samples, s), 1<<h.doublings-1
}

func (h *history) record() []record.SoakSample {
	samples := make([]record.SoakSample, len(h.samples))
	for i := range h.samples {
		samples[i] = h.samples[i].record()
	}
	return samples
}
