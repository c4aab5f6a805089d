package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/topology"
)

// Guesses at the time outside the budget, for apps that start at once.
const (
	guessedBoots        = 10
	guessedWarmup       = 300 * time.Millisecond
	guessedConnect      = 200 * time.Microsecond
	guessedStart        = 100 * time.Millisecond
	guessedServiceStart = 500 * time.Millisecond
)

// dryRun is what --dry-run --json prints.
type dryRun struct {
	Schema      int        `json:"schema"`
	Name        string     `json:"name"`
	Description string     `json:"description,omitempty"`
	Groups      []dryGroup `json:"groups"`
	UnderLoadS  float64    `json:"under_load_s"`
	EstimateS   float64    `json:"estimate_s"`
	// MissingTools are programs whose contenders would be skipped.
	MissingTools []string     `json:"missing_tools"`
	Study        *study.Study `json:"study"`
}

type dryGroup struct {
	Name       string         `json:"name,omitempty"`
	Load       string         `json:"load"`
	BudgetS    float64        `json:"budget_s"`
	Contenders []dryContender `json:"contenders"`
}

type dryContender struct {
	Name         string   `json:"name"`
	Settings     string   `json:"settings,omitempty"`
	MissingTools []string `json:"missing_tools,omitempty"`
	// ConfigChanges are those to the user's own config, with made-up addresses.
	ConfigChanges []string `json:"config_changes,omitempty"`
}

// printPlan says what a study would do and how long it would take. It starts nothing.
func printPlan(s *study.Study, asJSON bool) error {
	for _, g := range s.Groups {
		for _, c := range g.Contenders {
			if err := topology.Resolve(c, topology.Load{Connections: g.Connections, Request: g.Request}).CheckProxy(""); err != nil {
				return usagef("%s cannot start: %s", c.Name(), format.Printable(record.MaskText(err.Error()), false))
			}
		}
	}
	plan := planOf(record.Masked(&record.Run{Study: s}).Study)
	if asJSON {
		return printDocument(plan)
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, format.Printable(strings.TrimSuffix(cmp.Or(plan.Name, "study")+": "+plan.Description, ": "), true))
	for i, g := range plan.Groups {
		title := strings.TrimSpace(fmt.Sprintf("Group %d %s", i+1, g.Name)) + ": " + g.Load
		fmt.Fprintf(w, "\n%s; %s under load\n", format.Printable(title, false), format.Seconds(g.BudgetS))
		if i > 0 && slices.EqualFunc(g.Contenders, plan.Groups[i-1].Contenders, func(a, b dryContender) bool { return a.line() == b.line() }) {
			fmt.Fprintln(w, "  the same contenders")
			continue
		}
		for _, c := range g.Contenders {
			fmt.Fprintln(w, c.line())
			for _, change := range c.ConfigChanges {
				fmt.Fprintln(w, "     ", format.Printable(change, false))
			}
		}
	}
	fmt.Fprintln(w)
	if s.Method.Kernel == study.KernelTuned {
		fmt.Fprintln(w, "It runs in a private network namespace, with tuned sysctls, where the host allows one.")
	}
	if len(plan.MissingTools) > 0 {
		fmt.Fprintln(w, adviceOnMissing(plan.MissingTools))
	}
	fmt.Fprintf(w, "%s, %s under load: about %s in all, and more for builds or apps that are slow to start or to warm up.\n",
		format.Plural(len(plan.Groups), "group"), format.Seconds(plan.UnderLoadS), roughly(plan.EstimateS))
	return w.Flush()
}

func (c dryContender) line() string {
	note := c.Settings
	if len(c.MissingTools) > 0 {
		note = "skipped: needs " + strings.Join(c.MissingTools, ", ")
	}
	return strings.TrimSuffix("  "+format.Printable(c.Name, false)+"\t"+format.Printable(note, false), "\t")
}

func adviceOnMissing(missing []string) string {
	advice := "Not installed: " + strings.Join(missing, ", ") + "."
	fetchable := slices.DeleteFunc(slices.Clone(missing), func(name string) bool { return !slices.Contains(tools.Names(), name) })
	if len(fetchable) > 0 {
		advice += " Run 'servebench setup " + strings.Join(fetchable, " ") + "'."
	}
	return advice
}

func planOf(s *study.Study) dryRun {
	plan := dryRun{Schema: record.Schema, Name: s.Name, Description: s.Description, MissingTools: []string{}, Study: s}
	var total time.Duration
	for _, g := range s.Groups {
		group := dryGroup{Name: g.Name, Load: describeLoad(g), BudgetS: g.TimeUnderLoad().Seconds()}
		var boot time.Duration
		for _, c := range g.Contenders {
			missing := missingTools(c)
			group.Contenders = append(group.Contenders, dryContender{c.Name(), describeContender(c), missing, configChanges(c, g)})
			plan.MissingTools = append(plan.MissingTools, missing...)
			if len(missing) == 0 {
				boot += guessedStart + cmp.Or(s.Method.Warmup, guessedWarmup) + time.Duration(g.Connections)*guessedConnect +
					time.Duration(len(c.App.Services))*guessedServiceStart
			}
		}
		if boot > 0 {
			plan.UnderLoadS += group.BudgetS
			total += g.TimeUnderLoad() + time.Duration(race.LikelyBoots(g.TimeUnderLoad(), boot, guessedBoots))*boot
		}
		plan.Groups = append(plan.Groups, group)
	}
	plan.EstimateS = float64(total.Milliseconds()) / 1e3
	slices.Sort(plan.MissingTools)
	plan.MissingTools = slices.Compact(plan.MissingTools)
	return plan
}

func configChanges(c study.Contender, g study.Group) []string {
	if c.Via.Settings.Conf == nil {
		return nil
	}
	plan, _ := topology.Resolve(c, topology.Load{Request: g.Request}).SamplePlan("") // CheckProxy has seen that it can be made
	return plan.Changes
}

func missingTools(c study.Contender) []string {
	return slices.DeleteFunc(topology.Resolve(c, topology.Load{}).Tools, func(name string) bool {
		_, err := tools.Find(name)
		return err == nil
	})
}

func describeRequest(g study.Group) string {
	if t := g.Request.Traffic; t != nil {
		return t.Label()
	}
	path := "/"
	if slices.ContainsFunc(g.Contenders, func(c study.Contender) bool { return c.App.URL != "" }) {
		path = "the URL's path"
	}
	return cmp.Or(g.Request.Method, "GET") + " " + cmp.Or(g.Request.Path, path)
}

func describeLoad(g study.Group) string {
	parts := []string{describeRequest(g), "just enough connections"}
	if g.Connections > 0 {
		parts[1] = format.Plural(g.Connections, "connection")
	}
	if n := g.Request.Streams; n > 1 {
		parts = append(parts, fmt.Sprintf("or over HTTP/2 that many streams, %d to a connection", n))
	}
	if n := g.Request.PerConnection; n > 0 {
		parts = append(parts, format.Plural(n, "request")+" a connection")
	}
	if g.GOMAXPROCS != 0 {
		parts = append(parts, "GOMAXPROCS "+study.FormatGOMAXPROCS(g.GOMAXPROCS))
	}
	if g.Latency.Rate > 0 && !g.Latency.Off {
		parts = append(parts, "latency at "+format.Rate(g.Latency.Rate)+" a second")
	}
	return strings.Join(parts, ", ")
}

func describeContender(c study.Contender) string {
	text := describeSettings(c.Via)
	if c.App.Ref != "" {
		text = fmt.Sprintf("as of %s (%.12s) %s", c.App.Ref, c.App.Commit, text)
	}
	text += " " + c.App.Image
	// The user has not written a recipe's command.
	if c.App.Recipe != nil {
		text = strings.TrimSpace(text) + " " + c.App.Command
	}
	return strings.TrimSpace(text)
}

func describeSettings(via study.Via) string {
	var parts []string
	if via.Name != via.Kind {
		parts = append(parts, via.Kind)
	}
	values := via.Settings.Values()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if key == "template" {
			values[key] = "own"
		}
		parts = append(parts, key+"="+values[key])
	}
	return strings.Join(parts, " ")
}

// printDocument prints what --json asks for, where that is not a run.
func printDocument(document any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
