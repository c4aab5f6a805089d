package race

import (
	"slices"

	"github.com/servebench/servebench/internal/warning"
)

// noteUnlike warns of a setting that means other work in one proxy than in its rival.
func (f *Field) noteUnlike() {
	for _, e := range f.running() {
		t := e.topology
		rivalHas := func(setting func(*entry) bool) bool {
			return setting(e) && slices.ContainsFunc(f.running(), func(rival *entry) bool { return rival.topology.Proxy != t.Proxy && setting(rival) })
		}
		if rivalHas(func(e *entry) bool { return e.Via.Settings.Gzip }) && t.Proxy.OwnGzipLevel {
			f.Warnings.Add(warning.UnlikeGzip.With(t.Proxy.Name), e.Name())
		}
		if rivalHas(func(e *entry) bool { return e.Via.Settings.Pool != nil && *e.Via.Settings.Pool > 0 }) && t.Proxy.PoolPerWorker && t.Settings.Workers > 1 {
			f.Warnings.Add(warning.UnlikePool.With(t.Proxy.Name, t.Settings.Workers, t.Settings.Workers**t.Settings.Pool), e.Name())
		}
	}
}

// noteFewConnections warns of a proxy that has workers which no HTTP/2 connection can reach.
func (l *Lane) noteFewConnections() {
	t := l.entry.topology
	streams := max(1, t.Request.Streams)
	connections, pods := (l.field.Connections+streams-1)/streams, len(l.server.Info().Replicas)
	if t.HTTP2 && streams > 1 && connections < t.Settings.Workers {
		l.field.Warnings.Add(warning.FewConnections.With(connections, t.Settings.Workers), l.Name())
	}
	// An open loop has connections of its own.
	if l.field.lab.within == nil && connections < connectionStep*pods && connections%pods != 0 {
		l.field.Warnings.Add(warning.UnevenReplicas.With(connections, pods), l.Name())
	}
}

// noteUncompressed warns of a via that is raced for its gzip, and compresses none of its answers.
func (l *Lane) noteUncompressed() {
	e := l.entry
	compressed := e.ref != nil && e.ref.Encoding() != "" || slices.ContainsFunc(e.routes, func(r *route) bool { return r.Encoding() != "" })
	if e.Via.Settings.Gzip && !compressed {
		l.field.Warnings.Add(warning.Uncompressed, l.Name())
	}
}
