package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
)

// gateFlags make compare a check that can fail a build.
type gateFlags struct {
	margin                          string
	allowDifferent, failIfUndecided bool
}

func (f *gateFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.margin, "fail-if-slower", "", "exit 3 if a later app is broken, or surely slower than the first by more than this `MARGIN`, such as 5%")
	flags.BoolVar(&f.failIfUndecided, "fail-if-undecided", false, "exit 3 also if that gate is undecided")
	flags.BoolVar(&f.allowDifferent, "allow-different", false, "let that gate accept a new build whose answer is of another kind")
}

// rule is nil if there is no gate.
func (f *gateFlags) rule(s *study.Study) (*judge.Gate, error) {
	if f.margin == "" {
		if f.allowDifferent || f.failIfUndecided {
			return nil, errors.New("--allow-different and --fail-if-undecided adjust the gate; add --fail-if-slower 5%")
		}
		return nil, nil
	}
	number, isPercent := strings.CutSuffix(strings.TrimSpace(f.margin), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	// A bare 0.05 may mean 5% or 0.05%.
	ambiguous := !isPercent && percent > 0 && percent < 1
	if inRange := percent >= 0 && percent < 100; err != nil || !inRange || ambiguous {
		return nil, fmt.Errorf("--fail-if-slower: %q is not a margin; give a percentage below 100, such as 5%%", f.margin)
	}
	contenders := s.Groups[0].Contenders
	if !slices.ContainsFunc(contenders, func(c study.Contender) bool { return c.App.Name != contenders[0].App.Name }) {
		return nil, errors.New("--fail-if-slower: there is one app, so nothing to hold it against; give --base REF, or --app OLD --app NEW")
	}
	return &judge.Gate{
		Margin: percent / 100, Groups: len(s.Groups), AllowDifferent: f.allowDifferent || s.Method.AllowDifferent, UndecidedFails: f.failIfUndecided || s.Method.FailIfUndecided,
	}, nil
}

// gateExit is nil if there is no gate, or it lets the build through.
func gateExit(run *record.Run, rule *judge.Gate) *exitError {
	if rule == nil {
		return nil
	}
	switch gate, usable := rule.Judge(run.Groups); {
	case !usable:
		return &exitError{exitNoResult, errors.New("the old build gave no result, so the gate could not judge the new one")}
	case gate.Outcome == record.GateFailed, gate.Outcome == record.GateUndecided && rule.UndecidedFails:
		return &exitError{code: exitGate}
	}
	return nil
}
