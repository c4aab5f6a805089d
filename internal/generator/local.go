package generator

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/servebench/servebench/load"
)

// The engines of package load.
const Epoll, Portable = "epoll", "portable"

// LocalEngine is the one that this machine uses, given whether the load needs the portable one.
func LocalEngine(portable bool) string {
	if portable || runtime.GOOS != "linux" {
		return Portable
	}
	return Epoll
}

// Local is the generator of this process.
func Local() Source { return &local{} }

type local struct {
	// portable is set once any generator has needed the portable engine.
	portable atomic.Bool
}

func (s *local) Open(_ context.Context, config load.Config) (Generator, error) {
	g, err := load.New(config)
	if err != nil {
		return nil, err
	}
	if g.Engine() == Portable {
		s.portable.Store(true)
	}
	return localGenerator{g}, nil
}

func (s *local) Info() Info {
	return Info{Name: LocalEngine(s.portable.Load()), OpenLoop: true}
}

func (*local) Close() error { return nil }

type localGenerator struct{ *load.Generator }

func (g localGenerator) Run(ctx context.Context, burst load.Burst) (*Result, error) {
	r, err := g.Generator.Run(ctx, burst)
	return alone("local", r), err
}
