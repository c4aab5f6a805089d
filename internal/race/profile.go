package race

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

const profileSeconds = 2

// profile saves a CPU profile of each app under load. It runs after the boot's
// timed load, since profiling slows the app.
func (b *Boot) profile(ctx context.Context) error {
	f := b.field
	for _, lane := range b.live() {
		f.progress("profiling " + lane.Name())
		data, err := lane.profile(ctx)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			f.Warnings.Add(warning.NoProfile, lane.Name())
		default:
			lane.entry.Record.Profile = f.fileOf("profiles", lane.entry, "cpu.pprof")
			f.lab.keep(lane.entry.Record.Profile, data)
		}
	}
	return nil
}

func (l *Lane) profile(ctx context.Context) ([]byte, error) {
	request := l.entry.topology.Request
	request.Method, request.Body, request.HTTP2, request.Traffic = http.MethodGet, nil, false, nil
	request.Path = fmt.Sprintf("/debug/pprof/profile?seconds=%d", profileSeconds)
	request.Timeout += profileSeconds * time.Second
	cfg, err := generator.RequestConfig(request, l.server.Info().AppURL)
	if err != nil || l.gen == nil {
		return nil, errors.Join(err, errors.New("no load to profile"))
	}

	loadCtx, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		// This load is only there to be profiled; nothing is taken from it.
		_, _ = l.gen.Run(loadCtx, load.Burst{Duration: request.Timeout})
	}()
	response, err := l.field.fetch(ctx, cfg)
	stop()
	<-stopped

	gzipMagic := []byte{0x1f, 0x8b}
	switch {
	case err != nil:
		return nil, err
	case response.Status != http.StatusOK || response.Truncated || !bytes.Equal(readable(response), response.Body) || !bytes.HasPrefix(response.Body, gzipMagic):
		return nil, errors.New("the answer is not a profile")
	}
	return response.Body, nil
}
