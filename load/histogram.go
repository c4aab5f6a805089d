package load

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"math/bits"
	"slices"
	"time"
)

const (
	fineBits   = 7 // 128 buckets to each doubling: within 0.4%
	coarseBits = 4 // 16 to each doubling: within 3.2%, for the points of a series
)

// Histogram counts durations in buckets whose width grows with their value, so
// that a quantile is within 0.4% of the truth. The count, mean, minimum and
// maximum are exact. It stores only the range that was used: 1 KiB for each
// doubling between the smallest value and the largest.
//
// The zero value is empty and ready. A nil Histogram reads as an empty one.
type Histogram struct {
	counts   []int64 // counts[i] is bucket first+i
	first    int
	coarse   bool
	count    int64
	sum      float64
	min, max time.Duration
}

// NewHistogram returns an empty histogram.
func NewHistogram() *Histogram { return &Histogram{} }

func (h *Histogram) precision() int {
	if h.coarse {
		return coarseBits
	}
	return fineBits
}

func (h *Histogram) bucket(d time.Duration) int {
	p := h.precision()
	shift := max(bits.Len64(uint64(d))-p-1, 0)
	return shift<<p + int(d>>shift)
}

// value stands for everything in counts[i]: the middle of its bucket.
func (h *Histogram) value(i int) time.Duration {
	p, bucket := h.precision(), h.first+i
	shift := max(bucket>>p-1, 0)
	middle := time.Duration(bucket-shift<<p)<<shift + time.Duration(1)<<shift/2
	return min(max(middle, h.min), h.max)
}

// Record adds one duration. A negative one counts as zero.
func (h *Histogram) Record(d time.Duration) { h.RecordN(d, 1) }

// RecordN adds a duration n times.
func (h *Histogram) RecordN(d time.Duration, n int64) {
	if n <= 0 {
		return
	}
	d = max(d, 0)
	h.add(h.bucket(d), n)
	h.summarize(n, float64(d)*float64(n), d, d)
}

func (h *Histogram) summarize(n int64, sum float64, lo, hi time.Duration) {
	if h.count == 0 || lo < h.min {
		h.min = lo
	}
	h.max = max(h.max, hi)
	h.count += n
	h.sum += sum
}

func (h *Histogram) add(bucket int, n int64) {
	if uint(bucket-h.first) >= uint(len(h.counts)) {
		h.cover(bucket, bucket)
	}
	h.counts[bucket-h.first] += n
}

// cover widens the stored range to hold buckets lo to hi, by whole doublings so
// that it seldom has to.
func (h *Histogram) cover(lo, hi int) {
	mask := 1<<h.precision() - 1
	lo, hi = lo&^mask, hi|mask
	if len(h.counts) == 0 {
		h.first = lo
	}
	lo, hi = min(lo, h.first), max(hi, h.first+len(h.counts)-1)
	if hi-lo+1 == len(h.counts) {
		return
	}
	counts := make([]int64, hi-lo+1)
	copy(counts[h.first-lo:], h.counts)
	h.counts, h.first = counts, lo
}

// Merge adds everything in other, which may be nil.
func (h *Histogram) Merge(other *Histogram) {
	if other.Count() == 0 {
		return
	}
	h.cover(h.bucket(other.min), h.bucket(other.max))
	for i, n := range other.counts {
		if n != 0 {
			h.add(h.bucket(other.value(i)), n)
		}
	}
	h.summarize(other.count, other.sum, other.min, other.max)
}

// Clone returns a copy that shares nothing with h. The copy of nil is nil.
func (h *Histogram) Clone() *Histogram {
	if h == nil {
		return nil
	}
	clone := &Histogram{coarse: h.coarse}
	clone.Merge(h)
	return clone
}

// reset empties h and keeps its memory.
func (h *Histogram) reset() {
	clear(h.counts)
	h.count, h.sum, h.min, h.max = 0, 0, 0, 0
}

// merged returns h with other added. Either may be nil.
func merged(h, other *Histogram) *Histogram {
	if h == nil {
		return other.Clone()
	}
	h.Merge(other)
	return h
}

// Count returns how many durations were recorded.
func (h *Histogram) Count() int64 {
	if h == nil {
		return 0
	}
	return h.count
}

// Mean returns the average, or 0 if h is empty.
func (h *Histogram) Mean() time.Duration {
	if h.Count() == 0 {
		return 0
	}
	return time.Duration(math.Round(h.sum / float64(h.count)))
}

// StdDev returns the standard deviation, or 0 if h is empty.
func (h *Histogram) StdDev() time.Duration {
	if h.Count() == 0 {
		return 0
	}
	mean, squares := h.sum/float64(h.count), 0.0
	for i, n := range h.counts {
		d := float64(h.value(i)) - mean
		squares += d * d * float64(n)
	}
	return time.Duration(math.Sqrt(squares / float64(h.count)))
}

// Min returns the smallest duration, or 0 if h is empty.
func (h *Histogram) Min() time.Duration {
	if h == nil {
		return 0
	}
	return h.min
}

// Max returns the largest duration, or 0 if h is empty.
func (h *Histogram) Max() time.Duration {
	if h == nil {
		return 0
	}
	return h.max
}

// Quantile returns the smallest duration that a share q (0 to 1) of all do not
// exceed, or 0 if h is empty.
func (h *Histogram) Quantile(q float64) time.Duration {
	// The nudge keeps 0.07 × 100 from rounding up to rank 8.
	rank := int64(math.Ceil(min(max(q, 0), 1) * float64(h.Count()) * (1 - 1e-14)))
	switch {
	case rank >= h.Count():
		return h.Max()
	case rank <= 1:
		return h.Min()
	}
	for i, n := range h.counts {
		if rank -= n; rank <= 0 {
			return h.value(i)
		}
	}
	return h.max
}

// Between counts the durations from lo up to, but not including, hi. Ranges
// that meet count each duration once.
func (h *Histogram) Between(lo, hi time.Duration) int64 {
	if h == nil {
		return 0
	}
	var total int64
	for i, n := range h.counts {
		if v := h.value(i); lo <= v && v < hi {
			total += n
		}
	}
	return total
}

type histogramJSON struct {
	Coarse bool          `json:"coarse,omitempty"`
	Sum    float64       `json:"sum_ns"`
	Min    time.Duration `json:"min_ns"`
	Max    time.Duration `json:"max_ns"`
	// Buckets holds two varints for each bucket in use: its distance from the
	// one before, and its count.
	Buckets []byte `json:"buckets"`
}

// MarshalJSON writes the histogram compactly and without loss.
func (h *Histogram) MarshalJSON() ([]byte, error) {
	out := histogramJSON{Coarse: h.coarse, Sum: h.sum, Min: h.min, Max: h.max, Buckets: []byte{}}
	last := 0
	for i, n := range h.counts {
		if n != 0 {
			out.Buckets = binary.AppendUvarint(out.Buckets, uint64(h.first+i-last))
			out.Buckets = binary.AppendUvarint(out.Buckets, uint64(n))
			last = h.first + i
		}
	}
	return json.Marshal(out)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (h *Histogram) UnmarshalJSON(data []byte) error {
	var in histogramJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	damaged := errors.New("damaged histogram")
	if in.Min < 0 || in.Max < in.Min {
		return damaged
	}
	read := Histogram{coarse: in.Coarse, sum: in.Sum, min: in.Min, max: in.Max}
	bucket := 0
	for pair := range slices.Chunk(uvarints(in.Buckets), 2) {
		if len(pair) < 2 || pair[0] > uint64(read.bucket(in.Max)-bucket) || pair[1] > uint64(math.MaxInt64-read.count) {
			return damaged
		}
		bucket += int(pair[0])
		read.add(bucket, int64(pair[1]))
		read.count += int64(pair[1])
	}
	*h = read
	return nil
}

// uvarints decodes all of data. A broken number reads as the largest.
func uvarints(data []byte) (numbers []uint64) {
	for len(data) > 0 {
		number, n := binary.Uvarint(data)
		if n <= 0 {
			return append(numbers, math.MaxUint64)
		}
		numbers, data = append(numbers, number), data[n:]
	}
	return numbers
}
