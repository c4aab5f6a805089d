package study

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/programs"
	"github.com/servebench/servebench/internal/topology/endpoint"
	"github.com/servebench/servebench/load"
)

// Limits on a study.
const (
	MaxGroups      = 256
	MaxContenders  = 64
	MaxConnections = 1_000_000

	maxName     = 100
	maxDuration = 30 * 24 * time.Hour
)

// ReloadSignals are those that an app may reload on.
var ReloadSignals = []string{"HUP", "USR1", "USR2"}

// ServiceCommand is the kind of service that the user's own command starts.
const ServiceCommand = "command"

// ServiceKinds names every kind of service.
func ServiceKinds() (names []string) {
	for _, service := range programs.Services {
		names = append(names, service.Name)
	}
	return append(names, ServiceCommand)
}

// Error is bad input: a study that cannot be run as it is written.
type Error struct {
	// File is empty for a study made from flags, and Line and Column are 0 where no one place is at fault.
	File         string
	Line, Column int
	Err          error
}

func (e *Error) Error() string {
	switch {
	case e.File == "":
		return e.Err.Error()
	case e.Line == 0:
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d:%d: %v", e.File, e.Line, e.Column, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Validate checks that the study can be run. Its error is an *Error.
func (s *Study) Validate() error {
	if err := cmp.Or(s.validate(), s.checkRunner()); err != nil {
		return &Error{Err: err}
	}
	return nil
}

func (s *Study) validate() error {
	if len(s.Groups) == 0 || len(s.Groups) > MaxGroups {
		return fmt.Errorf("the study has %d groups; it needs 1 to %d", len(s.Groups), MaxGroups)
	}
	if kernels := []string{KernelHost, KernelTuned}; s.Method.Kernel != "" && !slices.Contains(kernels, s.Method.Kernel) {
		return Unknown("kernel profile", s.Method.Kernel, kernels)
	}
	if m := s.Method; min(m.Slice, m.Warmup, m.MaxWarmup, m.MaxBudget) < 0 {
		return errors.New("the slice, the warm-up and their limits cannot be negative")
	}
	for _, knob := range s.Knobs {
		if err := knob.validate(); err != nil {
			return err
		}
	}
	names := map[string]bool{}
	for _, group := range s.Groups {
		if err := group.validate(); err != nil {
			return err
		}
		if group.Name != "" && names[group.Name] {
			return fmt.Errorf("two groups are named %q; list each swept value once", group.Name)
		}
		names[group.Name] = true
	}
	return nil
}

func (k Knob) validate() error {
	if len(k.Values) == 0 {
		return fmt.Errorf("the knob %s has no values; list those that tune may try", k.Name)
	}
	return checkVariable("knob", k.Name)
}

func (g Group) validate() error {
	switch {
	case len(g.Contenders) == 0 || len(g.Contenders) > MaxContenders:
		return fmt.Errorf("a group has %d contenders; it needs 1 to %d", len(g.Contenders), MaxContenders)
	case g.Connections < 0 || g.Connections > MaxConnections:
		return fmt.Errorf("%d connections cannot be opened; give 1 to %d", g.Connections, MaxConnections)
	case g.Budget < 0:
		return errors.New("the budget cannot be negative")
	case g.Latency.Rate < 0 || math.IsNaN(g.Latency.Rate) || math.IsInf(g.Latency.Rate, 0):
		return errors.New("the latency rate must be a number above zero")
	}
	if err := g.Request.Validate(); err != nil {
		return err
	}
	names := map[string]bool{}
	for _, c := range g.Contenders {
		if err := cmp.Or(c.validate(), g.Request.Traffic.checkVia(c.Via)); err != nil {
			return err
		}
		if names[c.Name()] {
			return fmt.Errorf("two contenders are named %s; give each app, and each via of an app, its own name", c.Name())
		}
		names[c.Name()] = true
	}
	return nil
}

var token = regexp.MustCompile("^[!#$%&'*+.^_`|~0-9A-Za-z-]+$")

// Validate checks that the request can be sent.
func (r Request) Validate() error {
	switch {
	case r.Method != "" && !token.MatchString(r.Method):
		return fmt.Errorf("%q is not a method; give one such as GET or POST", r.Method)
	case r.ExpectStatus != 0 && (r.ExpectStatus < 200 || r.ExpectStatus > 599):
		return fmt.Errorf("the expected status is %d; give 200 to 599", r.ExpectStatus)
	case r.Streams < 0 || r.Streams > load.MaxStreams:
		return fmt.Errorf("%d streams cannot share a connection; give 1 to %d", r.Streams, load.MaxStreams)
	case r.Timeout < 0 || r.PerConnection < 0:
		return errors.New("the timeout and the requests a connection cannot be negative")
	}
	for _, header := range r.Headers {
		if err := checkHeader(header); err != nil {
			return err
		}
	}
	return checkPath(r.Path)
}

// checkHeader drops the parser's message, which may repeat a secret.
func checkHeader(line string) error {
	if _, err := load.ParseHeader(line); err != nil {
		return errors.New(`a header must be "Name: value", with a name of letters, digits and dashes, and no line break`)
	}
	return nil
}

func checkPath(path string) error {
	if path != "" && (path[0] != '/' || hasControl(path)) {
		return fmt.Errorf("%.60q is not a path; begin it with a slash, as in /items?page=2", path)
	}
	return nil
}

func (c Contender) validate() error {
	if err := c.App.validate(); err != nil {
		return err
	}
	if err := c.Via.Validate(); err != nil {
		return err
	}
	switch link := c.Link(); {
	case slices.Contains(c.App.Links(), link):
		return nil
	case c.App.URL != "":
		return fmt.Errorf("%s reaches an app over %s, but the URL of %s is for %s; choose another via", c.Via.Name, link, c.App.Name, c.App.Links()[0])
	default:
		return fmt.Errorf("%s reaches an app over %s, which %s does not speak; add %s to what it speaks, or choose another via", c.Via.Name, link, c.App.Name, link)
	}
}

func (a App) validate() error {
	if err := checkName("app", a.Name); err != nil {
		return err
	}
	switch hasCommand := strings.TrimSpace(a.Command+a.Image) != ""; {
	case hasCommand == (a.URL != ""):
		return fmt.Errorf("the app %s needs either a command or a URL, or else an image", a.Name)
	case a.GOMAXPROCS < AllCPUs || a.GOMAXPROCS > maxWorkers:
		return fmt.Errorf(`GOMAXPROCS is %d; give 1 to %d, or "all"`, a.GOMAXPROCS, maxWorkers)
	case a.Reload != "" && !slices.Contains(ReloadSignals, a.Reload):
		return Unknown("signal", a.Reload, ReloadSignals)
	case a.StartTimeout < 0:
		return errors.New("the start timeout cannot be negative")
	}
	problems := []error{checkURL(a.URL), checkPath(a.Ready), a.checkImage()}
	for _, link := range a.Speaks {
		_, err := ParseLink(string(link))
		problems = append(problems, err)
	}
	for _, name := range slices.Sorted(maps.Keys(a.Env)) {
		problems = append(problems, checkEnvName(name))
	}
	for _, service := range a.Services {
		problems = append(problems, service.validate())
	}
	return errors.Join(problems...)
}

func checkEnvName(name string) error {
	if name == "" || strings.ContainsAny(name, "= \t") || hasControl(name) {
		return fmt.Errorf("%.60q cannot name an environment variable; write NAME: value", name)
	}
	return nil
}

func checkURL(url string) (err error) {
	if url != "" {
		_, err = endpoint.Parse(url)
	}
	return err
}

func (s Service) validate() error {
	switch kinds := ServiceKinds(); {
	case !slices.Contains(kinds, s.Kind):
		return Unknown("kind of service", s.Kind, kinds)
	case (s.Kind == ServiceCommand) != (s.Command != ""):
		return fmt.Errorf("the service %s needs either a command or a kind, such as %s", s.Name, kinds[0])
	case s.Kind == ServiceCommand && s.Seed != "":
		return fmt.Errorf("the service %s has a seed, which a command does not get; load the data in the command", s.Name)
	}
	return checkVariable("service", s.Name)
}
