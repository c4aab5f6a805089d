package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
)

const generatorPart = "generator"

// placements are tried in turn, until the scheduler finds room.
var placements = []placement{{elsewhere: true, ownCore: true}, {elsewhere: true}, {}}

// startGenerators starts an agent in each of their pods.
func (r *Runner) startGenerators(ctx context.Context) (err error) {
	r.options.Progress("starting generators")
	count := max(1, r.options.Generators)
	ownCores, err := r.placeGenerators(ctx, count)
	if err != nil {
		return err
	}
	pods, err := r.await(ctx, generatorPart, count, r.options.StartTimeout, study.Limits{})
	if err != nil {
		return err
	}
	var names, prefixes []string
	beside := 0
	for _, p := range pods {
		names, prefixes = append(names, p.Metadata.Name), append(prefixes, format.Command(r.kubectl.exec(p.Metadata.Name)))
		if r.GeneratorNodes = append(r.GeneratorNodes, p.Spec.NodeName); p.Spec.NodeName == r.Node {
			beside++
		}
	}
	if beside > 0 {
		r.Warnings.Add(warning.SharedNode.With(beside, count, r.Node))
	} else if !ownCores {
		r.Warnings.Add(warning.CrowdedGenerators)
	}
	r.Source, err = generator.Named(ctx, names, prefixes, r.options.Version)
	return err
}

// placeGenerators makes them all again, asking for less, if one finds no room: the others may have taken it. It reports whether all have a core of their own.
func (r *Runner) placeGenerators(ctx context.Context, count int) (ownCores bool, _ error) {
	for try, at := range placements {
		var pods []object
		for i := range count {
			pods = append(pods, r.generatorPod(i, at))
		}
		if err := r.create(ctx, pods...); err != nil || try == len(placements)-1 {
			return false, err
		}
		tried, err := r.scheduled(ctx, generatorPart)
		if err != nil || !slices.ContainsFunc(tried, func(p pod) bool { return p.Spec.NodeName == "" }) {
			return at.ownCore, err
		}
		if err := r.remove("pods", generatorPart); err != nil {
			return false, fmt.Errorf("the generators' pods could not be moved: %w", err)
		}
	}
	return false, nil
}

// scheduled returns a part's pods once the scheduler has tried each, or has had its time.
func (r *Runner) scheduled(ctx context.Context, part string) ([]pod, error) {
	for began := time.Now(); ; {
		pods, err := r.pods(ctx, part)
		untried := slices.ContainsFunc(pods, func(p pod) bool { return p.Spec.NodeName == "" && !p.unschedulable() })
		if err != nil || !untried || time.Since(began) > pendingPatience/3 {
			return pods, err
		}
		if err := pause(ctx, lookEvery); err != nil {
			return nil, err
		}
	}
}
