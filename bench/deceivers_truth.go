package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/servebench/servebench/internal/stats"
)

// clearLoss is the most of its rival's rate that the truly slower build may have.
const clearLoss = 0.8

// verifyTruths checks the deceivers with load alone, and fails if one is not what its table says.
func verifyTruths(ctx context.Context, r *runner, seconds int) error {
	if seconds < 2 {
		return errors.New("-seconds must be 2 or more")
	}
	var summary string
	var unconfirmed []string
	for _, d := range deceivers {
		if !r.wants(d.name) {
			continue
		}
		figure, holds, err := d.verify(ctx, r, seconds)
		if err != nil {
			return err
		}
		summary += fmt.Sprintf("%-10s built to be %s: %s; confirmed: %t\n", d.name, d.truth, figure, holds)
		if !holds {
			unconfirmed = append(unconfirmed, d.name)
		}
	}
	fmt.Print("\n", summary)
	if len(unconfirmed) > 0 {
		return fmt.Errorf("not confirmed: %s; is the machine idle?", strings.Join(unconfirmed, ", "))
	}
	return nil
}

func (d deceiver) verify(ctx context.Context, r *runner, seconds int) (figure string, holds bool, err error) {
	oldBuild, newBuild, err := d.commands()
	if err != nil {
		return "", false, err
	}
	old, err := startServer(ctx, oldBuild)
	if err != nil {
		return "", false, err
	}
	defer old.stop()
	var figures []float64
	for i := range r.runs {
		var value float64
		if d.truth == broken {
			value, err = d.wrongShare(ctx, r, newBuild)
		} else {
			value, err = d.steadyRatio(ctx, r, old, newBuild, seconds)
		}
		if err != nil {
			return "", false, err
		}
		figures = append(figures, value)
		fmt.Printf("%-10s run %d: %s\n", d.name, i+1, d.showTruth(figures[i:]))
	}
	switch d.truth {
	case slower:
		holds = stats.GeoMean(figures).Estimate <= clearLoss
	case faster:
		holds = stats.GeoMean(figures).Estimate >= 1/clearLoss
	case broken:
		var control float64
		control, err = d.wrongShare(ctx, r, oldBuild)
		holds = control == 0 && stat.Mean(figures, nil) > 0
	}
	return d.showTruth(figures), holds, err
}

func (d deceiver) showTruth(figures []float64) string {
	if d.truth == broken {
		return fmt.Sprintf("%.0f%% of replies under load are wrong", 100*stat.Mean(figures, nil))
	}
	return "new/old under unbroken load " + showRatio(stats.GeoMean(figures))
}

// steadyRatio sets a fresh new build's rate, in the second half of its load, against the old one's before and after.
func (d deceiver) steadyRatio(ctx context.Context, r *runner, old *server, command string, seconds int) (float64, error) {
	const oldSeconds = 2
	label := "truth-" + d.name
	before, err := r.steadyRates(ctx, label+"-old", old, saturating, 0, oldSeconds)
	if err != nil {
		return 0, err
	}
	fresh, err := startServer(ctx, command)
	if err != nil {
		return 0, err
	}
	rates, err := r.steadyRates(ctx, label+"-new", fresh, saturating, 0, seconds)
	fresh.stop() // before its deferred work can slow the old build
	if err != nil {
		return 0, err
	}
	after, err := r.steadyRates(ctx, label+"-old", old, saturating, 0, oldSeconds)
	if err != nil {
		return 0, err
	}
	oldRate := stat.Mean(append(before, after...), nil)
	for i := range rates {
		rates[i] /= oldRate
	}
	fmt.Printf("%-10s old %.0f a second; new/old second by second %.2f\n", d.name, oldRate, rates)
	return stat.Mean(rates[seconds/2:], nil), nil
}

// wrongShare reads whole replies with a client of its own while a build is under
// load, so that the truth does not rest on the checks that are being judged.
func (d deceiver) wrongShare(ctx context.Context, r *runner, command string) (float64, error) {
	s, err := startServer(ctx, command)
	if err != nil {
		return 0, err
	}
	defer s.stop()
	loaded := make(chan error, 1)
	go func() {
		_, err := r.load(ctx, "truth-"+d.name, s, saturating, 2*time.Second)
		loaded <- err
	}()
	var read, wrong int
	for {
		correct, err := replyIsCorrect(s.url())
		if err != nil {
			return 0, errors.Join(err, <-loaded)
		}
		read++
		wrong += count(!correct)
		select {
		case err := <-loaded:
			return float64(wrong) / float64(read), err
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func replyIsCorrect(url string) (bool, error) {
	// net/http undoes gzip.
	client := http.Client{Timeout: 5 * time.Second}
	response, err := client.Get(url)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return strings.Contains(string(body), fullResult), err
}
