package generator

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/servebench/servebench/load"
)

// The engines of package load.
const Epoll, Portable = "epoll", "portable"

// Local is the generator of this process.
func Local() Source {
	s := &local{}
	s.portable.Store(runtime.GOOS != "linux")
	return s
}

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
	if s.portable.Load() {
		return Info{Name: Portable, OpenLoop: true}
	}
	return Info{Name: Epoll, OpenLoop: true}
}

func (*local) Close() error { return nil }

type localGenerator struct{ *load.Generator }

func (g localGenerator) Run(ctx context.Context, burst load.Burst) (*Result, error) {
	r, err := g.Generator.Run(ctx, burst)
	return alone("local", r), err
}
