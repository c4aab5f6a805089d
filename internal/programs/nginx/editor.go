package nginx

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/programs/program"
)

// editor changes a config's directives, in their order, and keeps a list of what it did.
// Every line keeps its number, so that nginx's complaints match.
type editor struct {
	config string
	out    strings.Builder
	// done is the offset up to which out has the config.
	done    int
	changes []string
}

func (e *editor) put(from, to int, text string) {
	e.out.WriteString(e.config[e.done:from] + text + strings.Repeat("\n", strings.Count(e.config[from:to], "\n")))
	e.done = to
}

// passed says that a directive has been changed already, or lay in a block that is gone.
func (e *editor) passed(d directive) bool { return d.start < e.done }

// set gives a directive other arguments.
func (e *editor) set(d directive, args ...string) {
	now := directive{name: d.name, args: args}
	if !slices.Equal(d.args, args) {
		e.note(d, "is now "+now.String())
		e.put(d.start, d.head, now.String())
	}
}

// setFirst is set for the first argument alone.
func (e *editor) setFirst(d directive, value string) {
	e.set(d, append([]string{quote(value)}, d.args[min(1, len(d.args)):]...)...)
}

func (e *editor) remove(d directive, why string) {
	e.note(d, "is left out: "+why)
	e.put(d.start, d.end, "")
}

// add puts directives at the start of a block.
func (e *editor) add(block directive, lines ...string) {
	for _, line := range lines {
		e.note(block, "gets "+line)
		e.put(block.head+1, block.head+1, " "+line+";")
	}
}

func (e *editor) note(d directive, what string) {
	e.changes = append(e.changes, fmt.Sprintf("%s: %s %s", originOf(e.config, d), d, what))
}

func (e *editor) result() string { return e.out.String() + e.config[e.done:] }

// origin ends each line of a config that flatten has written.
var origin = regexp.MustCompile(program.OriginMark + `(.+)$`)

func originOf(config string, d directive) string {
	line, _, _ := strings.Cut(config[d.head:], "\n")
	if match := origin.FindStringSubmatch(line); match != nil {
		return match[1]
	}
	return fmt.Sprintf("line %d", lineAt(config, d.start))
}

func lineAt(config string, offset int) int { return 1 + strings.Count(config[:offset], "\n") }
