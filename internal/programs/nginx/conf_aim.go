package nginx

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/programs/program"
)

// This file points a copy of the user's own config at the lab, and at nothing else.

var (
	// leftOut has the directives that the copy does without, and why.
	leftOut = []struct {
		names *regexp.Regexp
		why   string
	}{
		{regexp.MustCompile(`^(daemon|master_process|pid|user|worker_cpu_affinity|worker_priority)$`), "the lab runs the process"},
		{regexp.MustCompile(`^(stream|mail|mgmt|resolver|ssl_stapling\w*|ssl_ocsp\w*|otel_\w+|acme_\w+|health_check|(proxy|fastcgi|uwsgi|scgi|grpc|memcached)_bind)$`), "it would listen or connect outside the lab"},
		{regexp.MustCompile(`^ssl(_certificate(_key)?|_trusted_certificate|_dhparam|_password_file|_session_ticket_key|_engine)?$`), "the lab has its own certificate"},
		{regexp.MustCompile(`^ssl_(client_certificate|verify_client|crl)$`), "the generator has no client certificate"},
		{regexp.MustCompile(`^(proxy|uwsgi|grpc)_ssl_(certificate(_key)?|trusted_certificate|verify|crl|password_file)$`), "the lab does not check the app's certificate"},
		{regexp.MustCompile(`^(http3\w*|quic_\w+)$`), "the generator does not speak HTTP/3"},
	}
	// harmlessModule only computes. Without any other, nginx refuses that one's directives.
	harmlessModule = regexp.MustCompile(`ngx_http_(headers_more|brotli|zstd|geoip2?|image_filter|xslt|subs|fancyindex|echo|cache_purge)\w*\.so$`)
	listenTuning   = regexp.MustCompile(`^(backlog|rcvbuf|sndbuf|so_keepalive|fastopen)=|^(deferred|reuseport)$`)
	serverTuning   = regexp.MustCompile(`^(max_conns|max_fails|fail_timeout)=`)
)

// aimer is an editor that knows where the app is.
type aimer struct {
	editor
	app
	s program.Spec
	// root is the document root in the file, and variables defines those that stand for an address.
	root      string
	variables []string
}

func aim(config string, s program.Spec) (_ string, changes []string, err error) {
	a := &aimer{editor: editor{config: config}, s: s}
	if a.app, err = findApp(config, *s.Conf); err != nil {
		return "", nil, err
	}
	for d := range everything(slices.Concat(named(a.server.inside, "root"), a.server.inside, named(a.http.inside, "root"))) {
		if d.name == "root" && a.root == "" {
			a.root = strings.TrimSuffix(d.arg(), "/")
		}
	}
	for d := range everything(outline(config)) {
		if !a.passed(d) {
			a.change(d)
		}
	}
	config = a.result()
	if http, _ := find(outline(config), "http"); len(a.variables) > 0 {
		config = config[:http.head+1] + strings.Join(a.variables, "") + config[http.head+1:]
	}
	// A whole config that names no number has nginx's default.
	if _, ok := find(outline(config), "worker_processes"); !ok && whole(s.Conf.Text) == s.Conf.Text {
		config += "worker_processes 1;\n"
	}
	return config, a.changes, nil
}

func (a *aimer) change(d directive) {
	for _, rule := range leftOut {
		if rule.names.MatchString(d.name) {
			a.remove(d, rule.why)
			return
		}
	}
	p, passes := passOf(d)
	switch {
	case passes:
		a.aimPass(d, p)
	case d.name == "http":
		if _, ok := find(d.inside, "access_log"); !ok {
			a.put(d.head+1, d.head+1, " access_log access.log;") // nginx's default
		}
	case d.name == "server" && d.start == a.server.start:
		a.openServer()
	case d.name == "server" && d.inside != nil:
		a.remove(d, "it is not the app's")
	case d.name == "upstream":
		a.aimUpstream(d)
	case d.name == "listen" && d.start == a.listen.start:
		a.set(d, a.listenArgs()...)
	case d.name == "listen":
		a.remove(d, "the lab listens in one place")
	case d.name == "http2":
		a.put(d.start, d.end, "") // openServer says it as this nginx needs it
	case d.name == "worker_processes" && d.arg() == "auto":
		a.set(d, strconv.Itoa(a.s.Workers))
	case d.name == "load_module":
		if file := installed(a.s, d.arg()); harmlessModule.MatchString(file) && exists(file) {
			a.setFirst(d, file)
		} else {
			a.remove(d, "this nginx lacks the module, or it could write or connect")
		}
	case d.name == "ssl_ciphers" && strings.Contains(d.arg(), "RSA") && !strings.Contains(d.arg(), "ECDSA"):
		a.remove(d, "the lab's certificate is not RSA")
	case slices.Contains([]string{"limit_req", "limit_conn", "limit_rate"}, d.name):
		a.note(d, "stays, and may be what limits the race: all load comes from one address")
	case d.name == "access_log":
		a.aimFormat(d)
	case d.name == "auth_basic_user_file" && !filepath.IsAbs(d.arg()):
		a.setFirst(d, filepath.Join(homeOf(a.s.Conf.Path), d.arg()))
	default:
		a.aimRoot(d)
	}
}

func (a *aimer) openServer() {
	if a.listen.name == "" {
		a.add(a.server, directive{name: "listen", args: a.listenArgs()}.String())
	}
	if a.s.TLS() {
		a.add(a.server, "ssl_certificate "+quote(a.s.Certificate), "ssl_certificate_key "+quote(a.s.Key))
	}
	if a.s.HTTP2 && hasHTTP2Directive(a.s) {
		a.add(a.server, "http2 on")
	}
}

func (a *aimer) listenArgs() []string {
	args := []string{a.s.Listen.Addr}
	if a.s.TLS() {
		args = append(args, "ssl")
	}
	if a.s.HTTP2 && !hasHTTP2Directive(a.s) {
		args = append(args, "http2")
	}
	return append(args, matching(a.listen.args, listenTuning)...)
}

func matching(args []string, pattern *regexp.Regexp) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !pattern.MatchString(arg) })
}

// addressFor is the app's, or a socket that nothing listens on.
func (a *aimer) addressFor(isApp bool) string {
	switch {
	case !isApp:
		return "unix:" + a.s.Control + ".none"
	case a.s.App.Unix:
		return "unix:" + a.s.App.Addr
	}
	return a.s.App.Addr
}

// aimUpstream leaves one server. The block's name, which may be sent as Host, and its pool stay.
func (a *aimer) aimUpstream(upstream directive) {
	isApp, first := strings.EqualFold(upstream.arg(), a.pass.target), true
	for _, d := range upstream.inside {
		switch {
		case d.name == "server" && first:
			a.set(d, append([]string{quote(a.addressFor(isApp))}, matching(d.args, serverTuning)...)...)
			first = false
		case d.name == "server":
			a.remove(d, "the lab has one copy of the app")
		case d.name != "upstream":
			a.change(d)
		}
	}
}

func (a *aimer) aimPass(d directive, p pass) {
	variable, meanings := strings.Contains(p.target, "$"), a.meanings(p)
	p = meanings[max(0, slices.IndexFunc(meanings, a.pass.same))]
	isApp := p.same(a.pass)
	scheme, target := "", a.addressFor(isApp)
	if p.module == "proxy" {
		scheme = "http://"
		if isApp && a.s.App.TLS() {
			scheme = "https://"
		}
	}
	if a.isBlock(p.target) {
		target = p.target
	} else if p.module == "proxy" && strings.HasPrefix(target, "unix:") {
		target += ":"
	}
	// With a variable in it, the directive treats the URI differently.
	if variable {
		name := fmt.Sprint("servebench_address", len(a.variables))
		a.variables, target = append(a.variables, fmt.Sprintf(" geo $%s { default %s; }", name, quote(target))), "${"+name+"}"
	}
	a.set(d, quote(scheme+target+p.uri))
}

// aimFormat is for a site whose log's format is in an nginx.conf that was not given.
func (a *aimer) aimFormat(d directive) {
	if len(d.args) < 2 || strings.Contains(d.args[1], "=") || slices.Contains([]string{"combined", "gzip"}, d.args[1]) ||
		slices.ContainsFunc(named(a.http.inside, "log_format"), func(format directive) bool { return format.arg() == unquote(d.args[1]) }) {
		return
	}
	a.set(d, slices.Concat(d.args[:1], []string{"combined"}, d.args[2:])...)
}

// aimRoot moves the document root, wherever a directive names it, to the one that the user gave.
func (a *aimer) aimRoot(d directive) {
	if a.root == "" || !slices.Contains([]string{"root", "alias", "fastcgi_param", "uwsgi_param"}, d.name) {
		return
	}
	args := slices.Clone(d.args)
	for i, arg := range args {
		rest, below := strings.CutPrefix(unquote(arg), a.root)
		switch below = below && (rest == "" || rest[0] == '/' || rest[0] == '$'); {
		case below && a.s.Conf.Root != "":
			args[i] = quote(withDollars(a.s.Conf.Root) + rest)
		case below && d.name == "root" && !strings.Contains(arg, "$") && (!filepath.IsAbs(a.root) || !exists(a.root)):
			a.note(d, "is not on this machine; for its files, give --nginx-root or the key root")
		}
	}
	a.set(d, args...)
}
