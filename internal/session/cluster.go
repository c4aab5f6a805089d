package session

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/runner/kubernetes"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/load"
)

// openCluster is openLab for pods. This machine then only gives the orders, so the run describes the contenders' node.
func (s *Session) openCluster(ctx context.Context) (closeLab func(), err error) {
	o := kubernetes.Options{Cluster: s.Study.Method.Cluster, Version: s.Version, Progress: func(activity string) { s.progress.Set(activity, 0) }}
	o.Tell = func(sentence string) {
		s.progress.Clear()
		fmt.Fprintln(os.Stderr, format.Printable(record.MaskText(sentence), false))
	}
	for _, g := range s.Study.Groups {
		var field []study.Limits
		for _, c := range g.Contenders {
			field, o.StartTimeout = append(field, c.Limits), max(o.StartTimeout, c.App.StartTimeout)
		}
		if len(field) > len(o.Field) {
			o.Field = field
		}
	}
	if err := s.Study.Validate(); err != nil { // drills may have been added
		return nil, err
	}
	pods, err := kubernetes.Open(ctx, o)
	if err != nil {
		return nil, err
	}
	node, lab := pods.Host, s.lab
	s.run.Host = record.Host{OS: node.OS, Arch: node.Arch, Kernel: node.Kernel, CPUModel: node.CPUModel, CPUs: len(node.CPUs),
		Cluster: &record.Cluster{Context: pods.Context, Namespace: pods.Namespace, Node: pods.Node, GeneratorNodes: pods.GeneratorNodes}}
	s.Warnings = append(s.Warnings, pods.Warnings...)
	lab.Runner, lab.Source, lab.Machine = pods, pods.Source, afar{}
	lab.Workers, lab.ServerCores, lab.SharedCPU = len(node.CPUs), float64(len(node.CPUs)), slices.Contains(pods.GeneratorNodes, pods.Node)
	lab.Fetch = func(ctx context.Context, c load.Config) (*load.Response, error) {
		return generator.Fetch(ctx, pods.Source, c)
	}
	lab.LogIn = func(ctx context.Context, c load.Config, user int) (load.User, error) {
		return generator.LogIn(ctx, pods.Source, c, user)
	}
	return sync.OnceFunc(pods.Close), nil
}

// afar is this machine's clock, for servers that are not on it.
type afar struct{ race.Host }

func (afar) ListenOverflows() int64 { return 0 }
