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

// placeGenerators makes those that find no room again, asking for less. It reports whether all have a core of their own.
func (r *Runner) placeGenerators(ctx context.Context, count int) (ownCores bool, _ error) {
	var placed []pod
	for try, at := range placements {
		var pods []object
		for i := range count {
			p := r.generatorPod(i, at)
			if !slices.ContainsFunc(placed, func(other pod) bool { return other.Metadata.Name == p.Metadata["name"] }) {
				pods = append(pods, p)
			}
		}
		if err := r.create(ctx, pods...); err != nil || try == len(placements)-1 {
			return false, err
		}
		all, err := r.scheduled(ctx, generatorPart)
		if placed = slices.DeleteFunc(all, func(p pod) bool { return p.Spec.NodeName == "" }); err != nil || len(placed) == count {
			return at.ownCore, err
		}
		if _, err := r.kubectl.ask(ctx, nil, "delete", "pods", r.selector(generatorPart), "--field-selector=spec.nodeName="); err != nil {
			return false, fmt.Errorf("a generator's pod could not be moved: %w", err)
		}
		// One may have found room meanwhile.
		if placed, err = r.pods(ctx, generatorPart); err != nil || len(placed) == count {
			return at.ownCore, err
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
