package report

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

// sheet gathers rows whose columns are not all known in advance, such as those of tiers.
type sheet struct {
	columns []string
	rows    []map[string]string
}

func (s *sheet) newRow() { s.rows = append(s.rows, map[string]string{}) }

func (s *sheet) set(column, value string) {
	if column = inert(column); !slices.Contains(s.columns, column) {
		s.columns = append(s.columns, column)
	}
	s.rows[len(s.rows)-1][column] = value
}

func (s *sheet) text(column, value string) { s.set(column, inert(value)) }

// number leaves the cell empty unless the figure was measured, since a 0 would be averaged in.
func (s *sheet) number(column string, known bool, v float64) { s.set(column, when(known, exact(v))) }

func (s *sheet) interval(column string, known bool, i *record.Interval) {
	if i == nil {
		i, known = &record.Interval{}, false
	}
	s.number(column, known, i.Estimate)
	s.bounds(column, known, i)
}

func (s *sheet) bounds(column string, known bool, i *record.Interval) {
	if !hasRange(i) {
		i, known = &record.Interval{}, false
	}
	s.number(column+"_low", known, i.Low)
	s.number(column+"_high", known, i.High)
}

func (s *sheet) latency(known bool, l record.Latency) {
	for i, ms := range []float64{l.Mean, l.P50, l.P90, l.P99, l.P999, l.Max} {
		s.number([]string{"mean", "p50", "p90", "p99", "p999", "max"}[i]+"_ms", known && ms > 0, ms)
	}
}

// inert keeps a spreadsheet from running text as a formula.
func inert(s string) string {
	s = format.Printable(s, false)
	if trimmed := strings.TrimSpace(s); trimmed != "" && strings.ContainsRune("=+-@", rune(trimmed[0])) {
		return "'" + s
	}
	return s
}

func writeCSV(out *bytes.Buffer, run *record.Run) error {
	s := &sheet{}
	switch run.Kind {
	case record.KindLoad:
		s.load(run)
	case record.KindCapacity:
		s.capacity(run)
	case record.KindSoak:
		s.soak(run.Soak)
	case record.KindTune, record.KindAdvise:
		s.races(run)
		s.trials(run.Tune)
	case record.KindDrill:
	default:
		s.races(run)
	}
	s.drills(run)
	for _, g := range run.Groups {
		for _, c := range g.Contenders {
			s.routes(g.Name, c.Name, c.Routes)
		}
	}
	if run.Load != nil {
		s.routes("", "", run.Load.Routes)
	}
	records := [][]string{append(slices.Clone(s.columns), "partial")}
	for _, row := range s.rows {
		var fields []string
		for _, column := range s.columns {
			fields = append(fields, row[column])
		}
		records = append(records, append(fields, strconv.FormatBool(run.Partial)))
	}
	var table bytes.Buffer
	if err := csv.NewWriter(&table).WriteAll(records); err != nil {
		return err
	}
	// Excel reads UTF-8 only after a byte order mark; plain ASCII spares other programs the mark.
	out.WriteString(when(utf8.RuneCount(table.Bytes()) != table.Len(), "\ufeff"))
	out.Write(table.Bytes())
	return nil
}

func (s *sheet) warnings(run *record.Run, group, contender string) {
	var codes []string
	for _, w := range run.Warnings {
		if (w.Group == "" || w.Group == group) && (len(w.Contenders) == 0 || slices.Contains(w.Contenders, contender)) && !slices.Contains(codes, w.Code) {
			codes = append(codes, w.Code)
		}
	}
	s.text("warnings", strings.Join(codes, " "))
}

func (s *sheet) races(run *record.Run) {
	for _, g := range run.Groups {
		for _, c := range g.Contenders {
			s.newRow()
			s.text("group", g.Name)
			s.text("contender", c.Name)
			s.text("app", c.App)
			s.text("via", c.Via)
			s.text("status", c.Status)
			s.text("verdict", when(slices.Contains(g.Verdict.Best, c.Name), g.Verdict.Kind))
			s.number("connections", g.Params.Connections > 0, float64(g.Params.Connections))
			s.set("keepalive", strconv.FormatBool(g.Params.KeepAlive))
			s.number("gomaxprocs", g.Params.GOMAXPROCS > 0, float64(g.Params.GOMAXPROCS))
			s.text("request", g.Params.Request)
			s.figures(c, tierNames(g.Contenders))
			s.warnings(run, g.Name, c.Name)
			s.text("reason", c.Reason)
			s.number("bytes_per_response", c.BytesPerResponse > 0, c.BytesPerResponse)
			if suffix, throttled := c.Limits.Suffix(), c.Tier("app").Throttled; suffix != "" {
				s.text("limits", c.Limits.String())
				s.number("app_throttled", throttled != nil, *cmp.Or(throttled, new(0.0)))
			}
		}
	}
}

func (s *sheet) figures(c record.Contender, tiers []string) {
	ok := c.Status == record.StatusOK && c.RPS > 0
	s.number("rps", ok, c.RPS)
	s.bounds("rps", ok, c.RPSInterval)
	s.interval("ratio", ok, &c.Ratio)
	s.set("requests", itoa(c.Requests))
	s.set("failed", itoa(c.Failed))
	s.latency(ok, c.Latency)
	open := c.OpenLoop
	if open == nil {
		open = &record.OpenLoop{}
	}
	s.number("open_rate", ok && open.Rate > 0, open.Rate)
	s.interval("open_p50_ms", ok && open.Rate > 0, &open.P50)
	s.interval("open_p99_ms", ok && open.Rate > 0, &open.P99)
	for _, name := range tiers {
		t := c.Tier(name)
		s.number(name+"_cpu_us_per_req", ok && t.CPUPerRequest > 0, t.CPUPerRequest)
		s.number(name+"_peak_memory_bytes", ok && t.PeakMemoryBytes > 0, float64(t.PeakMemoryBytes))
	}
	s.text("bottleneck", when(ok, c.Bottleneck))
}

func (s *sheet) load(run *record.Run) {
	if run.Load == nil {
		return
	}
	targets := []record.Target{{URL: run.Load.URL, Counts: run.Load.Counts}}
	if len(run.Load.Targets) > 1 {
		targets[0].URL = "all"
		targets = append(targets, run.Load.Targets...)
	}
	for i, t := range targets {
		s.newRow()
		s.text("target", join(" ", t.Method, t.URL))
		s.number("duration_s", true, run.Load.DurationS)
		s.set("requests", itoa(t.Requests))
		s.set("ok", itoa(t.OK))
		s.set("failed", itoa(t.Failed))
		s.number("rps", t.OK > 0, t.RPS)
		s.number("bytes_in", i == 0, float64(run.Load.BytesIn))
		s.latency(t.OK > 0, t.Latency)
		s.warnings(run, "", "")
	}
}

// capacity has a row for each step of each curve, and one for a contender that has none.
func (s *sheet) capacity(run *record.Run) {
	for _, c := range run.Capacity {
		for i := range max(1, len(c.Curve)) {
			s.newRow()
			s.text("group", c.Group)
			s.text("contender", c.Contender)
			s.text("slo", c.SLO)
			s.text("outcome", c.Outcome)
			s.interval("capacity", true, c.Rate)
			s.text("saturates", c.Saturates)
			s.warnings(run, c.Group, c.Contender)
			if i < len(c.Curve) {
				step := c.Curve[i]
				s.number("rate", true, step.Rate)
				s.number("reached", true, step.Reached)
				s.latency(true, step.Latency)
				s.number("error_rate", true, step.ErrorRate)
				s.set("met", strconv.FormatBool(step.Met))
			}
		}
	}
}

// trials follow the confirming race, and are told from it by having a round.
func (s *sheet) trials(tune *record.Tune) {
	if tune == nil {
		return
	}
	for _, t := range tune.Trials {
		s.newRow()
		s.text("contender", t.Name)
		s.text("status", when(t.Kept, "kept")+when(!t.Kept, "dropped"))
		s.number("rps", t.RPS > 0, t.RPS)
		s.number("ratio", t.Ratio > 0, t.Ratio)
		s.text("reason", t.Reason)
		s.set("round", itoa(t.Round))
		s.text("settings", pairs(t.Settings, "="))
		if t.MemoryBytes > 0 {
			s.set("memory_bytes", itoa(t.MemoryBytes))
		}
	}
}

func (s *sheet) soak(soak *record.Soak) {
	if soak == nil {
		return
	}
	for _, sample := range soak.Samples {
		s.newRow()
		s.text("contender", soak.Contender)
		s.number("at_s", true, sample.AtS)
		s.number("width_s", true, sample.WidthS)
		s.number("rps", true, sample.RPS)
		s.set("failed", itoa(sample.Failed))
		s.number("p50_ms", sample.P50MS > 0, sample.P50MS)
		s.number("p99_ms", sample.P99MS > 0, sample.P99MS)
		for _, t := range sample.Tiers {
			s.number(t.Name+"_cores", true, t.Cores)
			s.set(t.Name+"_memory_bytes", itoa(t.MemoryBytes))
			s.set(t.Name+"_descriptors", itoa(t.Descriptors))
			s.set(t.Name+"_threads", itoa(t.Threads))
		}
	}
}
