package race

import (
	"context"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/warning"
)

// Boot is one life of a group's processes.
type Boot struct {
	field *Field
	// Lanes has the contenders that started, in the study's order.
	Lanes []*Lane
}

// Boot starts every contender that is still in the race, checks their answers
// and warms them up. The first boot also chooses the connections and the length
// of a slice. The caller stops the boot.
func (f *Field) Boot(ctx context.Context) (*Boot, error) {
	if f.Booted == 0 {
		return f.boot(ctx, (*Boot).calibrate)
	}
	return f.boot(ctx, (*Boot).warmUp)
}

func (f *Field) boot(ctx context.Context, prepare func(*Boot, context.Context) error) (*Boot, error) {
	f.Booted++
	b := &Boot{field: f}
	err := b.start(ctx)
	if err == nil {
		err = prepare(b, ctx)
	}
	if err = f.Cause(err); err != nil {
		b.Stop()
		return nil, err
	}
	return b, nil
}

func (b *Boot) start(ctx context.Context) error {
	f := b.field
	began, paused := f.lab.Machine.Now(), f.lab.Machine.Paused()
	f.progress("starting")
	b.launch(ctx)
	f.progress("checking answers")
	if err := b.greet(ctx); err != nil {
		return err
	}
	b.checkParity()
	f.startTime = f.lab.Machine.Now().Sub(began) - (f.lab.Machine.Paused() - paused)
	return nil
}

// each stops at the first error.
func each(lanes []*Lane, do func(*Lane) error) error {
	for _, lane := range lanes {
		if err := do(lane); err != nil {
			return err
		}
	}
	return nil
}

// launch starts the contenders side by side, since some take a minute. They
// set off in random order, so that none is always the first to get its memory.
func (b *Boot) launch(ctx context.Context) {
	f := b.field
	entries := f.running()
	servers, errs := make([]runner.Server, len(entries)), make([]error, len(entries))
	var wg sync.WaitGroup
	for _, i := range f.rng.Perm(len(entries)) {
		wg.Go(func() { servers[i], errs[i] = f.lab.Runner.Start(ctx, entries[i].topology) })
	}
	wg.Wait()
	for i, e := range entries {
		switch {
		case errs[i] == nil:
			b.Lanes = append(b.Lanes, &Lane{field: f, boot: b, entry: e, server: servers[i]})
			f.noteStart(e, servers[i].Info())
		case ctx.Err() == nil:
			f.failStart(e, errs[i])
		}
	}
}

func (f *Field) noteStart(e *entry, info runner.Info) {
	maps.Copy(f.versions, info.Versions)
	if f.Booted > 1 {
		if info.ImageID != e.Record.ImageID {
			e.drop(record.StatusInvalid, "its image changed between two boots; give a tag that does not move, or a digest", nil)
		}
		return
	}
	e.Record.GoApp, e.Record.Unpooled, e.Record.ConfigChanges = &info.GoApp, info.Unpooled, info.Changes
	e.Record.ImageID, e.Record.Port = info.ImageID, info.Port
	for _, other := range f.entries {
		if a, b := other.App, e.App; a.Name != b.Name && info.ImageID != "" && other.Record.ImageID == info.ImageID && a.Command == b.Command && maps.Equal(a.Env, b.Env) && a.GOMAXPROCS == b.GOMAXPROCS {
			f.Warnings.Add(warning.SameImage.With(a.Name, b.Name))
		}
	}
	if info.Unpooled {
		f.Warnings.Add(warning.Unpooled, e.Name())
	}
}

func (f *Field) failStart(e *entry, err error) {
	if f.noteLoss(err); errors.Is(err, runner.ErrLost) || errors.Is(err, generator.ErrNoGenerators) {
		e.drop(record.StatusSkipped, err.Error(), nil)
		return
	}
	var failure *runner.StartError
	if !errors.As(err, &failure) {
		e.drop(record.StatusFailed, err.Error(), nil)
		return
	}
	e.drop(record.StatusFailed, failure.Reason, failure.Log)
	f.keepFiles(e, failure.Files)
	if failure.Collision {
		f.Warnings.Add(warning.Collision, e.Name())
	}
}

// live lists the lanes that are still in the race.
func (b *Boot) live() []*Lane {
	return slices.DeleteFunc(slices.Clone(b.Lanes), func(l *Lane) bool { return !l.OK() })
}

// Shuffled lists the live lanes in seeded random order.
func (b *Boot) Shuffled() []*Lane {
	lanes := b.live()
	b.field.rng.Shuffle(len(lanes), func(i, j int) { lanes[i], lanes[j] = lanes[j], lanes[i] })
	return lanes
}

// Stop ends the boot's processes, and keeps their configs, logs and peak memory.
func (b *Boot) Stop() {
	for _, lane := range b.Lanes {
		if lane.OK() {
			lane.checkAlive()
		}
		lane.retire()
	}
	var wg sync.WaitGroup
	for _, lane := range b.Lanes {
		wg.Go(lane.server.Stop)
	}
	wg.Wait()
	b.Lanes = nil
}

// retire takes from a lane what outlives its processes.
func (l *Lane) retire() {
	if l.retired {
		return
	}
	l.retired = true
	l.entry.notePeaks(l.server.Usage(runner.Footprint))
	logs := l.server.Logs()
	l.entry.lastLog, l.entry.Outside = logs.Tail, l.entry.Outside || logs.Outside
	l.closeGenerator()
	for _, w := range logs.Warnings {
		l.field.Warnings.Add(w, l.Name())
	}
	l.field.keepFiles(l.entry, logs.Files)
}

// keepFiles stores the first boot's configs and the latest boot's logs.
func (f *Field) keepFiles(e *entry, files []runner.File) {
	first := e.Record.Configs == nil
	if first {
		e.Record.Configs = map[string]string{}
	}
	for _, file := range files {
		switch {
		case strings.HasSuffix(file.Name, ".log"):
			if len(file.Data) > 0 {
				f.lab.keep(f.fileOf("logs", e, file.Name), file.Data)
			}
		case first:
			e.Record.Configs[file.Name] = string(file.Data)
			f.lab.keep(f.fileOf("configs", e, file.Name), file.Data)
		}
	}
}

var unsafeInPath = regexp.MustCompile(`[^\pL\pN=_-]+`)

// fileOf places a contender's file in the run's directory, whatever it is called.
func (f *Field) fileOf(kind string, e *entry, file string) string {
	safe := func(name string) string {
		runes := []rune(unsafeInPath.ReplaceAllString(name, "_"))
		return string(runes[:min(len(runes), 60)])
	}
	return path.Join(kind, safe(f.Group.Name), safe(e.App.Name), safe(e.Via.Name)+safe(e.Limits.Suffix()), path.Base(file))
}
