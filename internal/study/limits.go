package study

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// NoLimits is how a contender without any is asked for, beside others that have some.
	NoLimits = "none"
	// leastCPU is a millisecond in each period of 100, which is the least that the kernel grants.
	leastCPU, mostCPU = 0.01, 1024
	// leastMemory is the least that Docker takes.
	leastMemory = 6 << 20
	maxReplicas = 64
)

// Limits are those of one replica of an app. A zero field sets none.
type Limits struct {
	// CPU is a quota in cores, and Memory a cap in bytes.
	CPU      float64 `json:"cpu,omitempty"`
	Memory   int64   `json:"memory_bytes,omitempty"`
	Replicas int     `json:"replicas,omitempty"`
}

var (
	limitKeys = []string{"cpu", "memory", "replicas"}
	cpuAmount = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)(m?)$`)
)

// ParseLimits reads a list such as cpu=0.5,memory=256Mi,replicas=2.
func ParseLimits(text string) (l Limits, err error) {
	if strings.TrimSpace(text) == NoLimits {
		return l, nil
	}
	var seen []string
	for part := range strings.SplitSeq(text, ",") {
		key, value, ok := strings.Cut(part, "=")
		key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
		switch {
		case !ok:
			return l, fmt.Errorf("%.60q is not KEY=VALUE; write limits as cpu=0.5,memory=256Mi,replicas=2, or as %s", part, NoLimits)
		case slices.Contains(seen, key):
			return l, fmt.Errorf("%s is given twice; to race several limits, give each by itself", key)
		case key == "cpu":
			l.CPU, err = parseCPU(value)
		case key == "memory":
			l.Memory, err = ParseSize(value)
		case key == "replicas":
			l.Replicas, err = ParseWhole(value, 1, maxReplicas)
		default:
			return l, Unknown("limit", key, limitKeys)
		}
		if err != nil {
			return l, fmt.Errorf("%s: %w", key, err)
		}
		seen = append(seen, key)
	}
	return l, l.validate()
}

// parseCPU keeps thousandths of a core, as Kubernetes does.
func parseCPU(text string) (float64, error) {
	var cores float64
	if parts := cpuAmount.FindStringSubmatch(text); parts != nil {
		cores, _ = strconv.ParseFloat(parts[1], 64) // it is digits
		if parts[2] != "" {
			cores /= 1000
		}
	}
	if cores < leastCPU || cores > mostCPU {
		return 0, fmt.Errorf("%.60q is not from %v to %v cores; write it as in 0.5, 2 or 500m", text, leastCPU, mostCPU)
	}
	return math.Round(cores*1000) / 1000, nil
}

func (l Limits) validate() error {
	switch {
	case l.CPU != 0 && (l.CPU < leastCPU || l.CPU > mostCPU), l.Replicas < 0, l.Replicas > maxReplicas:
		return fmt.Errorf("%s cannot be set; give %v to %v cores, and up to %d replicas", l, leastCPU, mostCPU, maxReplicas)
	case l.Memory != 0 && l.Memory < leastMemory:
		return fmt.Errorf("no app starts in that memory; give %s or more", FormatSize(leastMemory))
	}
	return nil
}

// String is what ParseLimits reads.
func (l Limits) String() string {
	var parts []string
	if l.CPU != 0 {
		parts = append(parts, "cpu="+strconv.FormatFloat(l.CPU, 'f', -1, 64))
	}
	if l.Memory != 0 {
		parts = append(parts, "memory="+FormatSize(l.Memory))
	}
	if l.Replicas != 0 {
		parts = append(parts, "replicas="+strconv.Itoa(l.Replicas))
	}
	return cmp.Or(strings.Join(parts, ","), NoLimits)
}

// Suffix ends the name of a contender that has them.
func (l Limits) Suffix() string {
	if l == (Limits{}) {
		return ""
	}
	return "@" + l.String()
}

// Copies is how many of the app run.
func (l Limits) Copies() int { return max(1, l.Replicas) }

// Cores is the quota of all replicas together, or 0.
func (l Limits) Cores() float64 { return l.CPU * float64(l.Copies()) }

// Confine says that they take a cgroup.
func (l Limits) Confine() bool { return l.CPU > 0 || l.Memory > 0 }

// Threads is how many of so many CPUs one replica can keep busy.
func (l Limits) Threads(cpus int) int {
	if l.CPU == 0 {
		return cpus
	}
	return min(cpus, int(math.Ceil(l.CPU)))
}

// FormatSize is the reverse of ParseSize, and exact.
func FormatSize(bytes int64) string {
	switch {
	case bytes%(1<<30) == 0:
		return fmt.Sprint(bytes>>30, "Gi")
	case bytes%(1<<20) == 0:
		return fmt.Sprint(bytes>>20, "Mi")
	case bytes%1e6 == 0:
		return fmt.Sprint(bytes/1e6, "MB")
	}
	return strconv.FormatFloat(float64(bytes)/1024, 'f', -1, 64) + "Ki"
}

// limitsShape is a line as the flag takes it, or the same as a mapping.
var limitsShape = shape[Limits]{
	anyOf(schema{"type": "string"}, schema{"type": "object", "additionalProperties": false, "properties": schema{"cpu": anyScalar, "memory": anyScalar, "replicas": anyScalar}}),
	func(r *reader, n *node) Limits {
		var parts []string
		if n.form != mapping {
			parts = append(parts, r.text(n, false))
		}
		for i, k := range n.keys {
			parts = append(parts, k.text+"="+r.text(n.items[i], false))
		}
		limits, err := ParseLimits(strings.Join(parts, ","))
		r.check(n, err)
		return limits
	},
}

// applyLimits makes a contender of each contender under each of its group's limits.
func (s *Study) applyLimits() error {
	limited := false
	for i := range s.Groups {
		g := &s.Groups[i]
		if g.limits == nil {
			continue
		}
		var all []Contender
		for _, c := range g.Contenders {
			for _, c.Limits = range g.limits {
				// Replicas need something to share the load, which the same app may have on another via.
				proxied := func(other Contender) bool { return other.App.Name == c.App.Name && other.Via.Kind != Direct }
				if c.Limits.Copies() == 1 || c.Via.Kind != Direct || !slices.ContainsFunc(g.Contenders, proxied) {
					all = append(all, c)
				}
			}
		}
		g.Contenders, g.limits, limited = all, nil, true
	}
	if !limited {
		return nil
	}
	return s.Validate()
}

// checkLimits refuses what could only be raced without them.
func (c Contender) checkLimits(m Method, g Group) error {
	streams := max(1, g.Request.Streams)
	switch l := c.Limits; {
	case l != Limits{} && c.App.URL != "":
		return fmt.Errorf("%s already runs, so it cannot be given limits; give its command with --app, or leave the limits out", c.App.Name)
	case m.Runner == RunnerKubernetes && g.Connections > 0 && (g.Connections+streams-1)/streams < l.Copies():
		return fmt.Errorf("each connection stays with one pod, so some of the %d replicas would get none; give -c %d or more, or leave it out", l.Copies(), l.Copies()*streams)
	case l.Copies() == 1 || m.Runner == RunnerKubernetes:
	case c.Via.Kind == Direct:
		return errors.New("replicas need a proxy to share the load, and direct has none; add --via nginx-http")
	case c.Via.Settings.Template != "" || c.Via.Kind == OwnConf:
		return fmt.Errorf("%s is your own config, which leads to one copy of the app; race replicas with --via nginx-http", c.Via.Name)
	}
	return c.Limits.validate()
}
