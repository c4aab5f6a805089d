package export

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

const unitDir = "/etc/systemd/system/"

var (
	envName  = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	homePath = regexp.MustCompile(`(^|[\s="':])(/home|/Users|/root|/run/user|~)/`)
	tempPath = regexp.MustCompile(`(^|[\s="':])(/tmp|/var/tmp|/var/folders)/`)
	// otherRuntime tells that an app is not Go's, in a run that does not say.
	otherRuntime = regexp.MustCompile(`\b(python[\d.]*|gunicorn|uvicorn|granian|uwsgi|node|npm|deno|bun|java|ruby|puma|php[\w.-]*|dotnet)\b`)
)

// A unit is what the systemd templates read.
type unit struct {
	*deployment
	Command, GOMAXPROCS string
	// Env has the user's variables, and Secrets those of them that need a private file.
	Env, Secrets map[string]string
	State        bool // the app uses {dir}
	OwnRunDir    bool // the socket lies in the unit's runtime directory
	Backlog      int
	// Percent is its quota, of one core, and Memory its cap, or 0.
	Percent float64
	Memory  int64
	// Reload is the app's signal for that, if the unit can send it.
	Reload string
	// These are in seconds.
	StopTimeout, RestartDelay float64
	// Listen says that the app may read LISTEN. Home and Temp say that it names such a directory.
	Listen, Home, Temp bool
}

func (d *deployment) addUnits() error {
	app := d.planned.App
	if app.Image != "" {
		return d.addContainerUnits()
	}
	if d.planned.Limits.Copies() > 1 {
		d.planned.App.InheritSocket = new(false) // the proxy reaches each on a port of its own
	}
	if app.Command == "" {
		d.note("The app was already running, so its command is unknown and there is no unit for it. The proxy reaches it at %s.", d.App.Addr)
		return nil
	}
	u, err := d.newUnit()
	if err != nil {
		return err
	}
	d.decideInherit(u.Command)
	d.noteNeeds(u)

	service, socket := File{Name: d.Name + ".service"}, File{Name: d.Name + ".socket"}
	service.Install = unitDir + service.Name
	start := service.Name
	if d.Inherit {
		socket.Install, start = unitDir+socket.Name, socket.Name+" "+service.Name
	}
	d.Steps = append(d.Steps, "useradd --system --no-create-home --shell /usr/sbin/nologin "+d.Name, "mkdir -p /opt/"+d.Name)
	if d.App.Unix && d.planned.Proxy != nil {
		d.Steps = append(d.Steps, "usermod --append --groups "+d.Name+" www-data")
	} else if d.App.Unix {
		d.note("Only the group %s may connect to the socket. Add the user of whatever stands in front to it.", d.Name)
	}
	d.addRecipe()
	err = cmp.Or(d.addTemplate(service, "app.service.tmpl", u), d.addTemplate(socket, "app.socket.tmpl", u))
	for i, at := range d.replicas()[1:] {
		name := d.unitName(i+1) + ".service"
		start, err = start+" "+name, cmp.Or(err, d.addReplica(name, at))
	}
	d.Steps = append(d.Steps, "systemctl daemon-reload", "systemctl enable --now "+start)
	if err != nil || len(u.Secrets) == 0 {
		return err
	}
	return d.addSecrets(u)
}

func (d *deployment) addSecrets(unit any) error {
	return d.addTemplate(File{Name: d.Name + ".env", Install: "/etc/" + d.Name + "/env", Private: true}, "app.env.tmpl", unit)
}

// addReplica writes the same unit for another address.
func (d *deployment) addReplica(name string, at endpoint.Endpoint) error {
	other := *d
	other.App, other.At.TCP, other.out = at, at.Addr, &Export{} // the first has made the notes
	u, err := other.newUnit()
	if err != nil {
		return err
	}
	return d.addTemplate(File{Name: name, Install: unitDir + name}, "app.service.tmpl", u)
}

// addRecipe has the server's own files, and what must be installed.
func (d *deployment) addRecipe() {
	launch := d.planned.App.Recipe
	if launch == nil {
		return
	}
	_, files := topology.Fill("", launch.Files, d.At.Values(d.planned.Link()))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		// Not every server takes a # for a comment.
		d.out.Files = append(d.out.Files, File{Name: path.Base(name), Install: path.Join(d.At.Dir, path.Base(name)), Text: files[name]})
	}
	// The run knows the version of a server that the project had, and of all that was fetched.
	var packages []string
	for _, pinned := range launch.Pip {
		if name, _, _ := strings.Cut(pinned, "=="); d.run.Versions[name] != "" {
			packages = append(packages, name+"=="+d.run.Versions[name])
		}
	}
	if len(packages) > 0 {
		d.note("Beside the app's own packages, the server must be there: %s", format.Command(append([]string{launch.Python, "-m", "pip", "install"}, packages...)))
	}
	d.out.Notes = append(d.out.Notes, launch.Notes...)
	d.note("In the run, the app also had the variables of your shell. Put those that it needs, such as its database's address, in %s.service.", d.Name)
}

// newUnit fills in the app's command and variables as the lab does, with production's values.
func (d *deployment) newUnit() (*unit, error) {
	app, spec := d.planned.App, d.spec()
	sized := d.planned
	sized.Connections = spec.Connections
	common := sized.AppValues("/usr/local/bin/servebench")
	u := &unit{deployment: d, Secrets: map[string]string{}, Backlog: spec.Backlog(), StopTimeout: topology.StopTimeout.Seconds(), RestartDelay: topology.RestartDelay.Seconds(),
		State: strings.Contains(topology.AppText(app), "{dir}"), OwnRunDir: path.Dir(d.App.Addr) == "/run/"+d.Name}
	u.Percent, u.Memory = math.Round(1000*d.planned.Limits.CPU)/10, d.planned.Limits.Memory
	if d.planned.Reloads() {
		u.Reload = app.Reload
		d.note("To deploy new code, use 'systemctl reload %s', which keeps its socket open.", d.Name)
	}
	goApp := d.goApp()
	if _, own := app.Env["GOMAXPROCS"]; !own && (goApp || strings.Contains(app.Command, "GOMAXPROCS")) {
		u.GOMAXPROCS = common["gomaxprocs"]
	}
	// Only package serve knows that variable, or an app that was written for servebench.
	u.Listen = goApp || strings.Contains(topology.AppText(app), "LISTEN") || !topology.NamesAddress(app) && d.planned.Link() != endpoint.HTTP
	paths := strings.Join([]string{topology.AppText(app), d.paramText(), d.App.Addr}, "\n")
	u.Home, u.Temp = homePath.MatchString(paths), tempPath.MatchString(paths)
	u.Command, u.Env = topology.Fill(app.Command, app.Env, d.At.Values(d.planned.Link()), common)
	for name, value := range app.Env {
		if !envName.MatchString(name) {
			return nil, fmt.Errorf("systemd cannot set a variable named %q; rename it in the study", name)
		}
		if strings.Contains(value, record.Mask) || namesService(app, value) {
			u.Secrets[name] = u.Env[name]
			delete(u.Env, name)
		}
	}
	u.Command = topology.WithExec(u.Command)
	return u, nil
}

func (d *deployment) goApp() bool {
	app := d.planned.App
	return *cmp.Or(d.result.GoApp, new(app.Command != "" && !otherRuntime.MatchString(app.Command)))
}

func (d *deployment) paramText() string {
	return strings.Join(slices.Collect(maps.Values(d.spec().Params)), "\n")
}

func namesService(app study.App, text string) bool {
	return slices.ContainsFunc(app.Services, func(s study.Service) bool { return strings.Contains(text, "{"+s.Name+".") })
}

// decideInherit says whether the app takes a socket from systemd. A race
// cannot prove it, and an app that does not would find its address taken.
func (d *deployment) decideInherit(command string) {
	d.Inherit = d.planned.Inherits()
	switch {
	case d.planned.App.InheritSocket != nil:
		if d.Inherit && !topology.Execs(command) {
			d.note("Put exec before the last command in ExecStart: systemd passes the socket to the first process only.")
		}
	case d.Inherit:
		d.note("The app finds its link in LISTEN, so it is taken to accept a socket from systemd, as serve.Run does. If it does not, export with --inherit-socket=false.")
	case !d.planned.Reloads():
		d.note("The app opens its own socket, so %s.socket is not installed, and a restart refuses requests for a moment. "+
			"If it can take one from systemd, as serve.Run does, export with --inherit-socket.", d.Name)
	}
}

func (d *deployment) noteNeeds(u *unit) {
	app := d.planned.App
	if strings.Contains(app.Command, "{servebench}") {
		d.note("The app is one of servebench's own. Put your command in ExecStart, or servebench in /usr/local/bin.")
	}
	if app.Ref != "" {
		d.note("This is the app as of %s, commit %.12s, not the working tree. Deploy that commit, or choose another with --contender.", app.Ref, app.Commit)
	}
	if strings.Contains(app.Build, "{dir}") && u.State {
		d.note("{dir} is now /var/lib/%s. Put there what the build wrote: %s", d.Name, app.Build)
	} else {
		d.note("Put the app's files in /opt/%s, where its command runs.", d.Name)
	}
	if u.Home || u.Temp {
		d.note("The app names a temporary or home directory, so %s.service does not hide those. Its user must be able to enter it; a path under /opt or /run is safer.", d.Name)
	}
	if d.App.Unix && !d.Inherit && !u.OwnRunDir && !tempPath.MatchString(d.App.Addr) {
		d.note("The user %s must be able to make the socket in %s. Without --upstream, the unit makes a directory for it.", d.Name, path.Dir(d.App.Addr))
	}
	d.noteServices()
}

func (d *deployment) noteServices() {
	for _, s := range d.planned.App.Services {
		d.note("The lab started the service %s, which is not exported. Run your own, and replace each {%[1]s.NAME} with its value.", s.Name)
	}
}

// unitWord quotes text as one word of a unit, in which systemd then expands
// nothing. Only command lines treat "$" as special.
func unitWord(command bool, text string) string {
	var out strings.Builder
	for _, c := range []byte(text) {
		switch {
		case c == '\\' || c == '"':
			out.WriteString(`\` + string(c))
		case c == '%' || c == '$' && command:
			out.Write([]byte{c, c})
		case c < ' ' || c == 0x7f:
			fmt.Fprintf(&out, `\x%02x`, c)
		default:
			out.WriteByte(c)
		}
	}
	return `"` + out.String() + `"`
}

var envFileEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")

func envFileWord(text string) string { return `"` + envFileEscapes.Replace(text) + `"` }
