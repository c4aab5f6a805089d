// Package export turns a contender of a saved run into files to deploy: the
// proxy's config, systemd units and sysctls, or Kubernetes manifests. It starts nothing.
package export

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"unicode"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/programs"
	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// Options choose what to export and where it will run. The zero value exports the winner.
type Options struct {
	Contender string
	// Group counts from 1.
	Group int
	// Proxied chooses among the contenders behind a proxy.
	Proxied bool
	// Name is for the units, the user and the directories. The default is the app's.
	Name string
	// Listen is where clients connect: PORT or HOST:PORT.
	Listen string
	// Upstream is where the app listens behind the proxy: PORT, HOST:PORT or a socket's path.
	Upstream string
	// InheritSocket says whether the app takes a socket from systemd. Nil means to judge by the run.
	InheritSocket *bool
	// Site asks for one site of an nginx that has others, and Domains are its names.
	Site    bool
	Domains []string
	// Cores is how many CPUs the server has, or 0 for as many as the run's servers had.
	Cores int
	// Format is one of the two, or empty for that of where the run was. Image replaces the run's, in manifests.
	Format, Image string
}

// The formats.
const (
	Systemd    = "systemd"
	Kubernetes = "kubernetes"
)

// Export is a set of files, with what their user must know.
type Export struct {
	Schema    int    `json:"schema"`
	Contender string `json:"contender"`
	// Basis says why this contender, and how sure that is.
	Basis string   `json:"basis"`
	Files []File   `json:"files"`
	Notes []string `json:"notes"`
}

// File is one file of an export.
type File struct {
	Name string `json:"name"`
	// Install is its place on the server, or empty.
	Install string `json:"install,omitempty"`
	// Private files are for secrets.
	Private bool   `json:"private,omitempty"`
	Text    string `json:"-"`
}

// A deployment is what the templates read.
type deployment struct {
	choice
	options Options
	run     *record.Run
	out     *Export

	Name string
	// Front is for clients, and At has the app's addresses, of which App is in use.
	Front, App endpoint.Endpoint
	At         topology.Place
	// Inherit says that systemd holds the app's socket.
	Inherit bool
	// Steps are the commands that start what the files describe.
	Steps []string
}

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"unit": unitWord, "envfile": envFileWord, "comment": comment, "wrap": Wrap, "yaml": strconv.Quote,
}).ParseFS(templateFiles, "templates/*.tmpl"))

var (
	validName = regexp.MustCompile(`^[a-z_][a-z0-9_-]{0,30}$`)
	notInName = regexp.MustCompile(`[^a-z0-9_-]+`)
)

// systemName matches the units and users of common distributions.
var systemName = regexp.MustCompile(`^(systemd.*|dbus.*|ssh|sshd|cron|crond|atd|getty|udev|rsyslog|syslog|networking|network|networkmanager|ufw|firewalld|nftables|iptables|` +
	`chrony|chronyd|ntp|ntpd|apparmor|auditd|polkit|snapd|docker|containerd|kubelet|podman|fail2ban|certbot|logrotate|postfix|exim4|dovecot|named|bind9|apache2?|httpd|` +
	`php.*-fpm|uwsgi|mysqld?|mariadb|postgres(ql)?|redis(-server)?|memcached|mongod|root|daemon|bin|sys|sync|games|man|lp|mail|news|uucp|proxy|www-data|backup|list|irc|` +
	`nobody|nogroup|adm|admin|sudo|wheel|staff|users|operator|shadow|disk|tty|reboot|halt|shutdown|poweroff|rescue|emergency|default)$`)

// taken says whether a name would replace a unit, or run as a user, that the system already has.
func taken(name string) bool {
	proxies, _ := programs.Tools()
	return systemName.MatchString(name) || slices.Contains(program.Names(proxies), name)
}

// Build makes the files for a run. It writes nothing.
func Build(run *record.Run, o Options) (*Export, error) {
	c, err := choose(run, o)
	if err != nil {
		return nil, err
	}
	c.planned.App.InheritSocket = cmp.Or(o.InheritSocket, c.planned.App.InheritSocket)
	d := &deployment{choice: c, options: o, run: run, Name: cmp.Or(o.Name, defaultName(c.planned.App.Name)),
		out: &Export{Schema: 1, Contender: c.result.Name, Basis: c.basis, Notes: append([]string{}, c.notes...)}}
	if o.Format == "" && run.Host.Cluster != nil {
		o.Format = Kubernetes
	}
	switch o.Format {
	case Kubernetes:
		err = d.addManifests()
	case Systemd, "":
		err = d.addServer()
	default:
		err = fmt.Errorf("--format: %w", study.Unknown("format", o.Format, []string{Systemd, Kubernetes}))
	}
	if err != nil {
		return nil, err
	}
	d.noteWarnings()
	for _, f := range d.out.Files {
		if strings.Contains(f.Text, record.Mask) {
			d.note("%s has %s where the run masked a secret. Put the real value there.", f.Name, record.Mask)
		}
	}
	readme, err := render("README.txt.tmpl", struct {
		*Export
		Steps     []string
		InCluster bool
	}{d.out, d.Steps, o.Format == Kubernetes})
	d.out.Files = append(d.out.Files, File{Name: "README.txt", Text: readme})
	return d.out, err
}

// addServer has the files for a machine with systemd.
func (d *deployment) addServer() error {
	switch {
	case !validName.MatchString(d.Name) || taken(d.Name):
		return fmt.Errorf("%q cannot name a new unit and its user; give --name up to 31 lowercase letters, digits and dashes", d.Name)
	case d.options.Image != "":
		return errors.New("--image is for manifests; add --format kubernetes, or leave it out")
	}
	if err := cmp.Or(d.checkOptions(), d.place()); err != nil {
		return err
	}
	err := cmp.Or(d.addSysctls(), d.addUnits(), d.addProxy())
	d.noteCores()
	return err
}

func defaultName(app string) string {
	name := strings.Trim(notInName.ReplaceAllString(strings.ToLower(app), "-"), "-")
	if !validName.MatchString(name) || taken(name) {
		name = strings.TrimSuffix("app-"+name[:min(len(name), 24)], "-")
	}
	return name
}

func (d *deployment) note(format string, args ...any) {
	d.out.Notes = append(d.out.Notes, fmt.Sprintf(format, args...))
}

func (d *deployment) noteCores() {
	t := d.planned
	switch chosen := t.Via.Settings.Workers > 0 || t.App.GOMAXPROCS > 0; {
	case t.App.Recipe != nil && t.Limits != (study.Limits{}):
		d.note("The server's settings were chosen for the limits %s on %s, and --cores sizes only the proxy. For others, run with those.", t.Limits, format.Plural(t.Cores, "CPU"))
	case t.App.Recipe != nil:
		d.note("The server's settings were chosen for the %s that it had in the run, and --cores sizes only the proxy. For another machine, run there.", format.Plural(t.Cores, "CPU"))
	case d.options.Cores == 0:
		d.note("Workers and threads are sized for the %s that the servers had in the run. For your own machine, give --cores.", format.Plural(t.Cores, "CPU"))
	case chosen:
		d.note("The run chose a number of workers or GOMAXPROCS, which --cores leaves as measured.")
	}
}

// noteWarnings passes on what qualified the contender's numbers.
func (d *deployment) noteWarnings() {
	for _, w := range d.run.Warnings {
		if (w.Group == "" || w.Group == d.group.Name) && (len(w.Contenders) == 0 || slices.Contains(w.Contenders, d.result.Name)) {
			d.note("The run warned: %s", w.Message)
		}
	}
	if d.planned.Proxy == nil && slices.ContainsFunc(d.group.Contenders, record.Contender.Proxied) {
		d.note("No proxy stands in front. If you need one, for TLS or slow clients, --proxied exports the best contender that has one.")
	}
}

// add puts a line about the file's origin above its text.
func (d *deployment) add(f File) {
	origin := fmt.Sprintf("Exported by servebench for %s, from the run of %s.", d.result.Name, d.run.Started.Format("2006-01-02"))
	f.Text = "# " + comment(origin) + "\n" + f.Text
	d.out.Files = append(d.out.Files, f)
}

func (d *deployment) addTemplate(f File, name string, data any) (err error) {
	f.Text, err = render(name, data)
	d.add(f)
	return err
}

func render(name string, data any) (string, error) {
	var out strings.Builder
	err := templates.ExecuteTemplate(&out, name, data)
	return out.String(), err
}

// comment keeps text on one line, so that none of it becomes a setting.
func comment(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

// Wrap breaks a paragraph into lines, and indents all but the first.
func Wrap(indent, text string) string {
	const width = 100
	var lines []string
	for _, word := range strings.Fields(comment(text)) {
		if last := len(lines) - 1; last >= 0 && len(indent)+len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n"+indent)
}

// sysctlReasons covers the tuned kernel profile.
var sysctlReasons = map[string]string{
	"net.core.somaxconn":           "Caps every listen queue. A full queue drops TCP clients, and means a 502 on a unix socket.",
	"net.ipv4.ip_local_port_range": "Source ports for outgoing connections. Reserve the ports of your own services that lie in it.",
	"net.ipv4.tcp_fin_timeout":     "Frees a half-closed connection sooner.",
	"net.ipv4.tcp_keepalive_time":  "Notices a dead peer in seconds, not hours.",
	"net.ipv4.tcp_max_syn_backlog": "Room for handshakes when many clients connect at once.",
	"net.ipv4.tcp_max_tw_buckets":  "Room for closed connections in TIME_WAIT.",
	"net.ipv4.tcp_no_metrics_save": "A new connection does not inherit the slow start of an earlier, lossy one.",
	"net.ipv4.tcp_syn_retries":     "Gives up sooner on a server that does not answer. Raise it on a lossy network.",
	"net.ipv4.tcp_synack_retries":  "Gives up sooner on a client that does not finish its handshake.",
	"net.ipv4.tcp_tw_reuse":        "Lets outgoing connections reuse ports in TIME_WAIT, so that the proxy does not run out.",
}

var sysctlLine = regexp.MustCompile(`^net\.[\w.]+ = [\d \t]+$`)

func (d *deployment) addSysctls() error {
	applied := d.run.Host.Sysctls
	if len(applied) == 0 {
		d.note("The run changed no sysctl, so there are none to install.")
		return nil
	}
	text := "# The run had these in a private network namespace. Here they apply to the whole machine.\n"
	for _, name := range slices.Sorted(maps.Keys(applied)) {
		line := name + " = " + applied[name]
		if !sysctlLine.MatchString(line) {
			return fmt.Errorf("%q is not a network sysctl; was run.json edited?", line)
		}
		text += "\n# " + cmp.Or(sysctlReasons[name], "As in the run.") + "\n" + line + "\n"
	}
	d.add(File{Name: "sysctl.conf", Install: "/etc/sysctl.d/90-" + d.Name + ".conf", Text: text})
	d.Steps = append(d.Steps, "sysctl --system")
	return nil
}

// Write saves every file in dir, or none. It never replaces a file.
func (e *Export) Write(dir string) (err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fmt.Errorf("cannot make the directory: %w; choose another with --out", err)
	}
	var written []string
	defer func() {
		for _, path := range written {
			if err != nil {
				os.Remove(path)
			}
		}
	}()
	for _, f := range e.Files {
		path, mode := filepath.Join(dir, f.Name), fs.FileMode(0o644)
		if f.Private {
			mode = 0o600
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%w, and export never overwrites; choose another directory with --out", err)
		}
		if err == nil {
			written = append(written, path)
			_, err = file.WriteString(f.Text)
			err = cmp.Or(err, file.Close())
		}
		if err != nil {
			return fmt.Errorf("%w; choose another directory with --out", err)
		}
	}
	return nil
}
