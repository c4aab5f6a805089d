package report

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

func (b *builder) repeat() {
	run, host, r := b.run, b.run.Host, &b.doc.Repeat
	r.Command = verbatim(repeatCommand(run))
	r.Masked = strings.Contains(string(r.Command), record.Mask)
	add := func(label string, known bool, value string) {
		if known && value != "" {
			r.Facts = append(r.Facts, fact{Label: label, Value: value})
		}
	}
	add("Input", readsStdin(run.Command), "It reads standard input, which was not saved. Pipe the same into it.")
	add("Seed", seeded(run), itoa(run.Seed))
	add("Took", run.ElapsedS > 0, format.Seconds(run.ElapsedS))
	add("Versions", true, pairs(run.Versions, " "))
	if c := host.Cluster; c != nil {
		add("Cluster", true, fmt.Sprintf("context %s, namespace %s; contenders on %s, generators on %s", c.Context, c.Namespace, c.Node, strings.Join(slices.Compact(slices.Sorted(slices.Values(c.GeneratorNodes))), ", ")))
	}
	add("System", true, join(" ", host.OS, host.Kernel, host.Arch))
	add("Processor", host.CPUs > 0, join(", ", format.Plural(host.CPUs, "CPU"), host.CPUModel))
	add("CPU quota", host.CPUQuota > 0, format.Number(host.CPUQuota)+" cores")
	add("Memory", host.MemoryBytes > 0, format.Bytes(host.MemoryBytes))
	add("Open files", host.OpenFiles > 0, format.Count(host.OpenFiles))
	add("Generator", true, host.Engine)
	add("Generator's CPUs", true, cpuList(host.GeneratorCPUs))
	add("Servers' CPUs", true, cpuList(host.ServerCPUs))
	add("Sysctls", true, pairs(host.Sysctls, "="))
	if f := run.StudyFile; f != nil && f.Text == "" {
		add("Study", true, f.Path+" is left out, since it is long or may hold a secret. Keep secrets in the environment, as ${NAME}.")
	}
	if run.Load != nil {
		add("Traffic", true, describeTraffic(run.Load.Traffic))
	}
	b.apps()

	seen := map[string]bool{}
	for _, g := range run.Groups {
		for _, c := range g.Contenders {
			add("Image of "+c.App, !seen[c.App+c.ImageID], c.ImageID)
			seen[c.App+c.ImageID] = true
			for _, name := range slices.Sorted(maps.Keys(c.Configs)) {
				if text := c.Configs[name]; !seen[text] {
					seen[text] = true
					r.Files = append(r.Files, file{name, join(", ", c.Name, b.groupName(g.Name)), verbatim(text)})
				}
			}
		}
	}
}

// apps adds what a study file said, which the command alone does not show.
func (b *builder) apps() {
	if b.run.Study == nil {
		return
	}
	var facts []fact
	add := func(label, value string) {
		if value != "" && !slices.ContainsFunc(facts, func(f fact) bool { return f.Label == label && f.Value == value }) {
			facts = append(facts, fact{Label: label, Value: value})
		}
	}
	for _, g := range b.run.Study.Groups {
		add("Traffic", describeTraffic(g.Request.Traffic))
		add("Headers", strings.Join(g.Request.Headers, ", "))
		for _, c := range g.Contenders {
			add("App "+c.App.Name, join(" ", exports(c.App.Env), c.App.Image, c.App.Command, c.App.URL))
		}
	}
	b.doc.Repeat.Facts = append(b.doc.Repeat.Facts, facts...)
}

func describeTraffic(t *record.Traffic) string {
	if t == nil {
		return ""
	}
	return join(" ", t.Label()+when(t.LogsIn, ", after a login")+"; digest "+t.Digest+".", t.Taken, "Its requests are not saved with the run.")
}

// exports sets variables in a shell, for all of a command that follows.
func exports(env map[string]string) string {
	words := []string{"export"}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		words = append(words, name+"="+format.Command([]string{env[name]}))
	}
	return when(len(env) > 0, strings.Join(words, " ")+";")
}

// repeatCommand starts a new run with the same seed. It first writes a copy of the
// study file beside the original, which may have changed since or be elsewhere.
func repeatCommand(run *record.Run) string {
	args := run.Arguments()
	if len(args) > 1 && seeded(run) && !hasFlag(args, "--seed") {
		args = slices.Insert(args, 2, "--seed", itoa(run.Seed))
	}
	f := run.StudyFile
	if f == nil || f.Text == "" || !slices.Contains(args, f.Path) {
		return format.Command(args)
	}
	dir := filepath.Dir(f.Path)
	if strings.HasPrefix(f.Path, "/dev/") { // it came through a pipe
		dir = "."
	}
	name := filepath.Join(dir, fmt.Sprintf("repeat-%d.yaml", run.Seed))
	args[slices.Index(args, f.Path)] = name
	end := "END"
	for strings.Contains(format.Printable(f.Text, true), end) {
		end += "_"
	}
	return fmt.Sprintf("%scat >%s <<'%s'\n%s\n%[3]s\n%[5]s", when(dir != ".", format.Command([]string{"mkdir", "-p", dir})+" && "),
		format.Command([]string{name}), end, strings.TrimSuffix(f.Text, "\n"), format.Command(args))
}

// seeded is false for a load run that drew nothing at random.
func seeded(run *record.Run) bool { return run.Kind != record.KindLoad || run.Seed != 0 }

func hasFlag(args []string, flag string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return arg == flag || strings.HasPrefix(arg, flag+"=") })
}

var (
	fromStdin    = regexp.MustCompile(`(--body[ =]@-|-targets[ =](-|stdin)|--traffic[ =]-)( |$)`)
	vegetaAttack = regexp.MustCompile(`--as[ =]vegeta`)
)

func readsStdin(args []string) bool {
	line := strings.Join(args, " ")
	return fromStdin.MatchString(line) || vegetaAttack.MatchString(line) && !strings.Contains(line, "-targets")
}
