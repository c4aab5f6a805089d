package race

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/servebench/servebench/internal/answer"
	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
)

// Result has what has been measured so far judged.
func (f *Field) Result() Result {
	for _, e := range f.entries {
		f.describeAnswer(e)
	}
	g, warnings := f.Judge()
	g.Params, g.SizedFor = f.params(), f.entries[0].topology.Connections
	return Result{Group: g, Warnings: warnings, Versions: f.versions}
}

func (f *Field) params() record.Params {
	request := f.Group.Request
	p := record.Params{
		Connections: cmp.Or(f.Connections, f.lab.mostConnections()), KeepAlive: request.PerConnection != 1,
		GOMAXPROCS: f.Group.GOMAXPROCS, Vars: f.Group.Vars, Request: request.Name, Streams: request.Streams, Engine: f.lab.Source.Info().Name,
	}
	p.LargestBody, p.Underscores = request.Extremes()
	if p.Engine == generator.Epoll || p.Engine == generator.Portable {
		p.Engine = generator.LocalEngine(f.portable())
	}
	if p.GOMAXPROCS == study.AllCPUs {
		p.GOMAXPROCS = max(1, int(f.lab.ServerCores))
	}
	if f.users > 0 {
		p.Users = max(f.users, f.Connections)
	}
	if f.mixed() {
		p.Request = cmp.Or(p.Request, request.Traffic.Label())
	}
	if p.Poisson = f.Method.Poisson(); p.Request == "" {
		p.Request = cmp.Or(request.Method, http.MethodGet) + " " + cmp.Or(f.entries[0].topology.Request.Path, "/")
	}
	return p
}

// describeAnswer records a contender's reference, and how it differs from the first app's.
func (f *Field) describeAnswer(e *entry) {
	if e.routes != nil {
		f.describeRoutes(e)
	}
	if e.ref == nil {
		return
	}
	e.BodyChanges, e.Record.Response = e.ref.Changing(), responseOf(e.ref, e.ref.Checked())
	if len(f.lab.Source.Info().Unverified) > 0 {
		e.Record.Response.Checked = "what the driver can; the first responses were checked whole"
	}
	old := f.counterpart(e)
	if old == nil {
		return
	}
	d := answer.Compare(old.ref, e.ref)
	// Across vias, a body that echoes the request differs in what the proxy adds.
	if d.Kind != answer.Same && (old.Via.Name == e.Via.Name || answer.Disagreement(old.ref, e.ref, false) != "") {
		e.Record.Response.Differs = differenceFrom(old, d)
	}
}

func responseOf(ref *answer.Reference, checked string) *record.Response {
	first := ref.First()
	return &record.Response{Status: first.Status, HeaderBytes: first.HeaderBytes, BodyBytes: first.BodyLength, Encoding: ref.Encoding(), Checked: checked}
}

func differenceFrom(old *entry, d answer.Difference) *record.Difference {
	if d.Kind == answer.Same {
		return nil
	}
	return &record.Difference{From: old.Name(), OtherKind: d.Kind == answer.OtherKind, Text: d.Text}
}

// counterpart is the first valid app, on the same via as e if it can be, or nil if e is of that app.
func (f *Field) counterpart(e *entry) *entry {
	valid := slices.DeleteFunc(slices.Clone(f.entries), func(e *entry) bool { return !e.OK() || e.ref == nil && e.routes == nil })
	if len(valid) == 0 || valid[0].App.Name == e.App.Name {
		return nil
	}
	return valid[max(0, slices.IndexFunc(valid, func(old *entry) bool { return old.App.Name == valid[0].App.Name && old.Way() == e.Way() }))]
}
