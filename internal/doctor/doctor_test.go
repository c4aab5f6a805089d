package doctor

import (
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

func healthy() machine {
	m := machine{
		Info:      host.Info{OS: "linux", CPUs: []int{0, 1, 2, 3}, Memory: 8 << 30, OpenFiles: 1 << 19, Ports: 28232, Somaxconn: 4096},
		generator: []int{0, 1}, servers: []int{2, 3}, versions: map[string]string{},
		noise: Noise{Spread: 0.01, Busy: new(0.02), Steal: new(0.0)},
	}
	for _, p := range needs {
		m.versions[p.name] = "1.0"
	}
	return m
}

func TestEachFaultHasOneFindingWithAFix(t *testing.T) {
	for _, test := range []struct {
		name   string
		status Status
		spoil  func(*machine)
	}{
		{"", OK, func(*machine) {}},
		{"system", Note, func(m *machine) { m.OS = "darwin" }},
		{"cpus", Warn, func(m *machine) { m.generator = m.servers }},
		{"shared-core", Warn, func(m *machine) {
			division, _ := host.Topology{CPUs: []host.CPU{{ID: 0}, {ID: 1}}}.Split(nil)
			m.cpuNotes = division.Notes
		}},
		{"cpu quota", Note, func(m *machine) { m.Quota = 2 }},
		{"cpu quota", Warn, func(m *machine) { m.Quota = 0.5 }},
		{"memory", Note, func(m *machine) { m.Memory = 1 << 29 }},
		{"open files", Note, func(m *machine) { m.OpenFiles = 20000 }},
		{"open files", Warn, func(m *machine) { m.OpenFiles = 1024 }},
		{"source ports", Note, func(m *machine) { m.Ports = 1000 }},
		{"listen queue", Note, func(m *machine) { m.Somaxconn = 128 }},
		{"namespaces", Note, func(m *machine) { m.namespace = errors.New("refused") }},
		{"noise", Warn, func(m *machine) { m.noise.Spread = 0.3 }},
		{"other load", Warn, func(m *machine) { m.noise.Busy = new(0.5) }},
		{"other load", Note, func(m *machine) { m.noise.Steal = new(0.1) }},
		{"nginx", Warn, func(m *machine) { delete(m.versions, "nginx") }},
		{"caddy", Note, func(m *machine) { delete(m.versions, "caddy") }},
	} {
		m := healthy()
		test.spoil(&m)
		var text strings.Builder
		if err := (Report{Findings: m.findings()}).Write(&text); err != nil {
			t.Fatal(err)
		}
		var faults []string
		for _, f := range m.findings() {
			if f.Status == OK {
				continue
			}
			if faults = append(faults, f.Name); f.Status != test.status || f.Fix == "" || !strings.Contains(text.String(), f.Fix) {
				t.Errorf("%s: got %+v", test.name, f)
			}
		}
		if strings.Join(faults, ",") != test.name || strings.Contains(text.String(), "is ready") == (test.status == Warn) {
			t.Errorf("%s:\n%s", test.name, text.String())
		}
	}
}

func TestCommandExaminesThisMachine(t *testing.T) {
	tooltest.Need(t, "nginx")
	out, err := exec.Command(tooltest.Servebench(t), "doctor", "--json").Output()
	var report Report
	if err := errors.Join(err, json.Unmarshal(out, &report)); err != nil {
		t.Fatal(err)
	}
	if !strings.HasPrefix(report.Versions["nginx"], "1.") || report.Noise.Spread <= 0 || len(report.Host.CPUs) == 0 || report.Host.Memory == 0 || len(report.Findings) == 0 {
		t.Errorf("got %s", out)
	}
}
