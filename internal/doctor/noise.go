package doctor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/servebench/servebench/internal/host"
)

// Noise is how steady the machine was. Each figure is a fraction.
type Noise struct {
	// Spread is the standard deviation of a fixed loop's speed from slice to slice, over its mean.
	Spread float64 `json:"spread"`
	// Busy and Steal are the shares of the CPUs that other programs and the
	// hypervisor took while we rested and while we worked. Only Linux has them.
	Busy  *float64 `json:"busy,omitempty"`
	Steal *float64 `json:"steal,omitempty"`
}

const (
	noiseSlices = 15
	noiseSlice  = 100 * time.Millisecond
	restTime    = 500 * time.Millisecond
)

func measureNoise(ctx context.Context, servers []int) (noise Noise, err error) {
	before, ok := host.TimesOf(nil)
	select {
	case <-ctx.Done():
		return noise, ctx.Err()
	case <-time.After(restTime):
	}
	rested, _ := host.TimesOf(nil)

	speeds, done := make([]float64, noiseSlices), make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the pinned thread ends here
		err := host.PinThread(servers)
		for i := 0; i < len(speeds) && err == nil; i++ {
			speeds[i], err = speed(), ctx.Err()
		}
		done <- err
	}()
	if err := <-done; err != nil {
		return noise, err
	}
	after, _ := host.TimesOf(nil)

	mean, deviation := stat.MeanStdDev(speeds, nil)
	noise.Spread = deviation / mean
	resting, working := rested.Since(before), after.Since(rested)
	if ok && resting.Total > 0 && working.Total > 0 {
		noise.Busy = new(1 - float64(resting.Idle)/float64(resting.Total))
		noise.Steal = new(float64(working.Stolen) / float64(working.Total))
	}
	return noise, nil
}

// speed hashes for one slice, and returns the rounds a second.
func speed() float64 {
	block := make([]byte, 16<<10)
	start, rounds := time.Now(), 0
	for ; time.Since(start) < noiseSlice; rounds++ {
		block[0] = sha256.Sum256(block)[0]
	}
	return float64(rounds) / time.Since(start).Seconds()
}

func (n Noise) findings() []Finding {
	const calm = "use a quieter machine, or a longer --budget; noise widens the intervals"
	spread := Finding{"noise", OK, fmt.Sprintf("a fixed loop's speed varies by %.1f%% between %v slices", 100*n.Spread, noiseSlice), ""}
	switch {
	case n.Spread > 0.15:
		spread = spread.fail(Warn, "only large differences will be told apart", calm)
	case n.Spread > 0.05:
		spread = spread.fail(Note, "close races may end undecided", calm)
	}
	if n.Busy == nil || n.Steal == nil {
		return []Finding{spread}
	}
	others := Finding{"other load", OK, fmt.Sprintf("other programs use %.0f%% of the CPUs, and the hypervisor takes %.0f%%", 100**n.Busy, 100**n.Steal), ""}
	switch {
	case *n.Busy > 0.2:
		others = others.fail(Warn, "they will compete with the servers", "stop them, or put the servers on idle CPUs with --cpus")
	case *n.Steal > 0.05:
		others = others.fail(Note, "the virtual machine shares its cores", "use dedicated cores, or a longer --budget")
	}
	return []Finding{spread, others}
}
