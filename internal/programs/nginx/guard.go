package nginx

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/programs/program"
)

// This file puts a via's guards into a config that the user wrote.

var buffers = regexp.MustCompile(`^(proxy|fastcgi|uwsgi)_(request_)?buffering$`)

// guardConf is guard for the user's own config, which it makes whole.
func guardConf(s program.Spec) (_ string, changes []string) {
	config := whole(s.Conf.Text)
	if s.Guards == (program.Guards{}) {
		return config, nil
	}
	a, _ := findApp(config, *s.Conf) // it was found when the file was read
	return guard(config, s, func(upstream directive) bool { return strings.EqualFold(upstream.arg(), a.pass.target) })
}

func guard(config string, s program.Spec, isApp func(upstream directive) bool) (_ string, changes []string) {
	e := &editor{config: config}
	for d := range everything(outline(config)) {
		switch {
		case d.name == "upstream" && isApp(d):
			guardUpstream(e, d, s)
		case s.BufferBodies && buffers.MatchString(d.name):
			e.set(d, "on")
		}
	}
	return e.result(), e.changes
}

func guardUpstream(e *editor, upstream directive, s program.Spec) {
	if _, set := find(upstream.inside, "keepalive_timeout"); s.AppIdle > 0 && !set {
		e.add(upstream, "keepalive_timeout "+s.Idle())
	}
	for _, d := range upstream.inside {
		switch {
		case d.name == "keepalive_timeout" && s.AppIdle > 0:
			e.set(d, s.Idle())
		case d.name == "server" && s.AppLimit > 0:
			args := slices.DeleteFunc(slices.Clone(d.args), func(arg string) bool { return strings.HasPrefix(arg, "max_conns=") })
			e.set(d, append(args, fmt.Sprint("max_conns=", s.LimitPerWorker(s.Workers)))...)
		}
	}
}
