package session

import (
	"context"
	"fmt"
	"slices"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/runner/process"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/warning"
)

// Rerun says that the command has run again inside a namespace, and how that ended.
type Rerun struct {
	Code int
	Err  error
}

func (r *Rerun) Error() string {
	return fmt.Sprintf("the command exited with code %d in its namespace", r.Code)
}

// enterNamespace gives the study its kernel profile.
func (s *Session) enterNamespace(ctx context.Context) (err error) {
	contenders := s.contenders()
	outside := s.Remote || s.Listen != "" || slices.ContainsFunc(contenders, func(t topology.Topology) bool { return t.App.URL+t.App.Image != "" })
	switch {
	case s.Study.Method.Kernel != study.KernelTuned:
		return nil
	case outside && s.NeedsKernel:
		return badInput("--kernel tuned runs in a private network, which --url, --image, --listen and --generator cannot reach; leave one of them out")
	case outside:
		s.Warnings.Add(warning.KernelOutOfReach)
		return nil
	}
	// Builds may need the network, which the namespace lacks.
	s.progress.Set("building", 0)
	s.release, err = process.Prebuild(ctx, process.Options{}, contenders)
	s.progress.Clear()
	if err != nil {
		return err
	}
	ns, code, done, err := host.EnterNamespace(ctx)
	if done {
		return &Rerun{code, err}
	}
	s.run.Host.Sysctls, s.Warnings = ns.Applied, append(s.Warnings, ns.Shortfall()...)
	return err
}
