package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/programs"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
)

// need is a program that a user's runs can need, and what for.
type need struct {
	name, purpose string
	missing       Status
}

var needs = append(needsOfContenders(), need{"nginx-lua", "the concurrency suite", Note}, need{"go", "the frameworks suite", Note}, need{"g++", "the C++ server", Note},
	need{"wrk", "--driver wrk", Note}, need{"ab", "--driver ab", Note}, need{"vegeta", "--driver vegeta", Note})

// needsOfContenders has the program of each via and of each kind of service.
func needsOfContenders() (all []need) {
	for _, kind := range study.ViaKinds() {
		t := topology.Resolve(study.Contender{Via: study.Via{Kind: kind}}, topology.Load{})
		if len(t.Tools) > 0 {
			byDefault := slices.ContainsFunc(t.App.DefaultVias(), func(via study.Via) bool { return via.Kind == kind })
			all = append(all, need{t.Tools[0], "the " + t.Proxy.Name + " vias", map[bool]Status{true: Warn, false: Note}[byDefault]})
		}
	}
	for _, service := range programs.Services {
		all = append(all, need{service.Tools[0].Name, "services of the kind " + service.Name, Note})
	}
	return slices.CompactFunc(all, func(a, b need) bool { return a.name == b.name })
}

// The published sizes: five contenders that each hold this many connections.
const (
	fullConnections = 5000
	fullOpenFiles   = 5*fullConnections + 1000
	// usualOpenFiles serves the default comparison: the generator's connections, and a proxy's.
	usualOpenFiles = 2048
)

func (m machine) findings() []Finding {
	findings := []Finding{m.system(), m.cpus()}
	for _, note := range m.cpuNotes {
		findings = append(findings, Finding{note.Code, Warn, strings.TrimSuffix(note.Message, " "+note.Advice), note.Advice})
	}
	findings = append(findings, m.quota(), m.memory(), m.openFiles(), m.ports(), m.listenQueue(), m.namespaces())
	findings = append(findings, m.noise.findings()...)
	for _, p := range needs {
		if version, found := m.versions[p.name]; found {
			findings = append(findings, Finding{p.name, OK, cmp.Or(version, "installed"), ""})
		} else {
			findings = append(findings, Finding{p.name, p.missing, "not installed; needed for " + p.purpose, "servebench setup " + p.name})
		}
	}
	return findings
}

// fail turns an OK finding into one with a consequence and a fix.
func (f Finding) fail(status Status, consequence, fix string) Finding {
	f.Status, f.Detail, f.Fix = status, f.Detail+": "+consequence, fix
	return f
}

func (m machine) system() Finding {
	f := Finding{"system", OK, fmt.Sprintf("%s/%s %s", m.OS, m.Arch, m.Kernel), ""}
	if m.OS != "linux" {
		return f.fail(Note, "no pinning, a slower generator, and CPU times in steps of 10 ms", "measure on Linux, where the app will run")
	}
	return f
}

func (m machine) cpus() Finding {
	f := Finding{"cpus", OK, fmt.Sprintf("%d × %s", len(m.CPUs), cmp.Or(m.CPUModel, m.Arch)), ""}
	switch {
	case len(m.servers) == 0:
	case slices.Equal(m.generator, m.servers):
		return f.fail(Warn, "the generator and the servers share one", "allow two or more CPUs, or send load from another machine with --generator")
	default:
		f.Detail += fmt.Sprintf("; generator on %s, servers on %s", host.FormatCPUs(m.generator), host.FormatCPUs(m.servers))
	}
	return f
}

func (m machine) quota() Finding {
	const fix = "lift the container's CPU limit, or confine it with a set of CPUs instead (docker run --cpuset-cpus)"
	if m.Quota == 0 {
		return Finding{"cpu quota", OK, "none", ""}
	}
	f := Finding{"cpu quota", OK, fmt.Sprintf("%.3g cores", m.Quota), ""}
	switch {
	case m.Quota < 1:
		return f.fail(Warn, "the kernel will pause the servers in the middle of slices", fix)
	case m.Quota < float64(len(m.CPUs)):
		return f.fail(Note, fmt.Sprintf("only %d of the %d CPUs are used, to stay within it", int(m.Quota), len(m.CPUs)), fix)
	}
	return f
}

func (m machine) memory() Finding {
	const gib = 1 << 30
	f := Finding{"memory", OK, fmt.Sprintf("%.1f GiB", float64(m.Memory)/gib), ""}
	if m.Memory < gib {
		return f.fail(Note, "every contender of a group runs at the same time", "allow 1 GiB or more, or race fewer at once with --via")
	}
	return f
}

func (m machine) openFiles() Finding {
	const fix = "as root, ulimit -Hn 65536; for a user, nofile in /etc/security/limits.conf; for a container, --ulimit nofile=65536"
	f := Finding{"open files", OK, fmt.Sprintf("hard limit %d", m.OpenFiles), ""}
	switch {
	case m.OpenFiles < usualOpenFiles:
		return f.fail(Warn, "too few for more than some hundreds of connections", fix)
	case m.OpenFiles < fullOpenFiles:
		return f.fail(Note, fmt.Sprintf("five contenders cannot all hold %d connections, as --full asks", fullConnections), fix)
	}
	return f
}

func (m machine) ports() Finding {
	f := Finding{"source ports", OK, fmt.Sprint(m.Ports), ""}
	if m.Ports < 2*fullConnections {
		return f.fail(Note, "they will run out at thousands of connections, or without keep-alive", "use --kernel tuned, or widen net.ipv4.ip_local_port_range")
	}
	return f
}

func (m machine) listenQueue() Finding {
	f := Finding{"listen queue", OK, fmt.Sprintf("somaxconn %d", m.Somaxconn), ""}
	if m.Somaxconn < 1024 {
		return f.fail(Note, "more connections than that at once are dropped, or get a 502 on a unix socket", "use --kernel tuned, or raise somaxconn with sysctl")
	}
	return f
}

func (m machine) namespaces() Finding {
	if m.namespace == nil {
		return Finding{"namespaces", OK, "--kernel tuned can have a private network", ""}
	}
	fix := "run as root, or allow user namespaces (on Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0)"
	if m.OS != "linux" {
		fix = "measure on Linux"
	} else if m.Root {
		fix = "give the container the right to make namespaces and write /proc/sys (docker run --privileged), or set its sysctls with --sysctl"
	}
	return Finding{"namespaces", OK, m.namespace.Error(), ""}.fail(Note, "--kernel tuned will keep the host's settings", fix)
}
