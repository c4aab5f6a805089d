package study

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/topology/endpoint"
	"github.com/servebench/servebench/load"
)

// FormatVersion is the version of the study file format that this program reads.
const FormatVersion = 1

// document is a study file as it is written, before its sweep is multiplied out.
type document struct {
	version           int
	name, description string
	apps              []located[appEntry]
	vias              []located[Via]
	services          []located[Service]
	requests          []located[Request]
	sweep             sweep
	limits            []Limits
	latency           Latency
	method            methodEntry
	knobs             []named[[]string]
	full, traffic     *node
	flagTraffic       *Traffic
	// requestsChanged says that a flag has changed one, and may have made two alike.
	requestsChanged bool
}

type appEntry struct {
	App
	recipeEntry
	vias     []located[Via]
	services []located[string]
}

type methodEntry struct {
	Method
	budget time.Duration
}

type sweep struct {
	connections, gomaxprocs []int
	keepAlive               []bool
	vars                    []named[[]string]
}

var appShape = exclusive("command", "url", object(
	key("name", "Names the app in reports. The only app of a study may leave it out.",
		label("app"), func(a *appEntry) *string { return &a.Name }),
	key("command", "Starts the app, through sh. {port} {addr} {socket} {listen} {dir} and {servebench} are filled in; PORT and LISTEN are set.",
		plainText, func(a *appEntry) *string { return &a.Command }),
	key("image", "An image to run as a container, which gets PORT and LISTEN. A command is then its arguments, and no shell runs it.",
		checked(plainText, CheckImage), func(a *appEntry) *string { return &a.Image }),
	key("port", "For an image that does not read PORT: where it listens. Default: the one port that it exposes, or else 8080.",
		whole(1, 65535), func(a *appEntry) *int { return &a.Port }),
	key("recipe", "In place of a command: the kind of project in dir, such as django, or a recipe's file.",
		plainText, func(a *appEntry) *string { return &a.recipe }),
	key("entry", "With a recipe: what the server is to run, such as shop.wsgi:application. Default: what the recipe finds.",
		plainText, func(a *appEntry) *string { return &a.entry }),
	key("server", "With a recipe: which of its servers. Default: the first.",
		plainText, func(a *appEntry) *string { return &a.server }),
	key("settings", "With a recipe: that server's settings, such as workers: 4. Default: the server's own.",
		textMap(checkEnvName, plainText), func(a *appEntry) *map[string]string { return &a.settings }),
	key("url", "A server that is already running, in place of a command.",
		checked(secretText, checkURL), func(a *appEntry) *string { return &a.URL }),
	key("dir", "Where the build and the command run. Default: the study file's directory, which a relative path also starts from.",
		directory, func(a *appEntry) *string { return &a.Dir }),
	key("env", "Environment variables for the app. ${NAME} takes a value from your own environment.",
		textMap(checkEnvName, secretText), func(a *appEntry) *map[string]string { return &a.Env }),
	key("build", "Run through sh, once, before the app first starts.",
		plainText, func(a *appEntry) *string { return &a.Build }),
	key("ref", "Build and run the app as of this git branch, tag or commit, in a temporary copy of its repository.",
		plainText, func(a *appEntry) *string { return &a.Ref }),
	key("speaks", "The links that the app can listen on. Default: http.",
		setOf(link), func(a *appEntry) *[]endpoint.Link { return &a.Speaks }),
	key("ready", "A path that answers with a status below 400 once the app is ready.",
		urlPath, func(a *appEntry) *string { return &a.Ready }),
	key("start_timeout", "How long the app may take to become ready.",
		duration, func(a *appEntry) *time.Duration { return &a.StartTimeout }),
	key("gomaxprocs", "GOMAXPROCS for this app, which a sweep leaves alone. Default: all, one for each server CPU.",
		threads, func(a *appEntry) *int { return &a.GOMAXPROCS }),
	key("reload", "For drills and export: the signal on which the app takes new code without closing its socket.",
		oneOf("signal", ReloadSignals...), func(a *appEntry) *string { return &a.Reload }),
	key("inherit_socket", "For drills and export: whether the app takes its socket from systemd. Default: judged from its command.",
		pointer(onOff), func(a *appEntry) **bool { return &a.InheritSocket }),
	key("requires", "Programs without which the app is skipped.",
		listOf(label("program")), func(a *appEntry) *[]string { return &a.Requires }),
	key("services", "The services that the app uses, by name. Default: all of them.",
		listOf(locate(plainText)), func(a *appEntry) *[]located[string] { return &a.services }),
	key("vias", "The vias for this app: kinds, names from the study's vias, or vias with settings. Default: the study's vias that it speaks.",
		listOf(locate(viaShape)), func(a *appEntry) *[]located[Via] { return &a.vias }),
))

var viaObject = object(
	key("name", "Labels the via in reports. Default: its kind.",
		label("via"), func(v *Via) *string { return &v.Name }),
	key("kind", "The proxy, and its link to the app.",
		oneOf("via", ViaKinds()...), func(v *Via) *string { return &v.Kind }),
	key("workers", "The proxy's worker processes or threads. Default: one for each server CPU.",
		whole(1, maxWorkers), func(v *Via) *int { return &v.Settings.Workers }),
	key("pool", "Idle connections that the proxy keeps to the app. 0 turns upstream keep-alive off.",
		pointer(whole(0, maxPool)), func(v *Via) **int { return &v.Settings.Pool }),
	key("buffering", "Whether the proxy buffers responses.",
		pointer(onOff), func(v *Via) **bool { return &v.Settings.Buffering }),
	key("gzip", "Whether the proxy compresses. The generator then asks for that, unless the request has its own Accept-Encoding. Default: false.",
		onOff, func(v *Via) *bool { return &v.Settings.Gzip }),
	key("tls", "Whether the proxy ends TLS. Default: false.",
		onOff, func(v *Via) *bool { return &v.Settings.TLS }),
	key("http2", "Whether the generator speaks HTTP/2 to the proxy; without tls, by prior knowledge. Default: false.",
		onOff, func(v *Via) *bool { return &v.Settings.HTTP2 }),
	key("static", "URL_PREFIX: DIR, for each directory that the proxy serves itself. Under /, what is no file goes to the app.",
		textMap(checkPrefix, directory), func(v *Via) *map[string]string { return &v.Settings.Static }),
	key("app_idle", "How long the proxy keeps an idle connection to the app. Default: for ever in a race, and 1s for most apps in production.",
		duration, func(v *Via) *time.Duration { return &v.Settings.AppIdle }),
	key("app_limit", "The most requests that the proxy gives the app at once. Default: no limit.",
		whole(1, MaxConnections), func(v *Via) *int { return &v.Settings.AppLimit }),
	key("buffer_bodies", "Whether the proxy holds requests and responses, so that the app does not wait for a slow client. Default: only nginx does.",
		onOff, func(v *Via) *bool { return &v.Settings.BufferBodies }),
	key("stock", "For go-proxy: leave httputil.ReverseProxy as it comes.",
		onOff, func(v *Via) *bool { return &v.Settings.Stock }),
	key("params", "Extra FastCGI params, such as SCRIPT_FILENAME.",
		params, func(v *Via) *map[string]string { return &v.Settings.Params }),
	key("template", "A file with your own nginx config template.",
		fileText, func(v *Via) *string { return &v.Settings.Template }),
	key("conf", "For nginx-conf: your own nginx.conf or site file, as it is.",
		filePath, func(v *Via) *string { return &v.conf().Path }),
	key("server", "For nginx-conf: the app's server in that file, as NAME, PORT or NAME:PORT.",
		plainText, func(v *Via) *string { return &v.conf().Server }),
	key("upstream", "For nginx-conf: the app's upstream in that file, by its name or address.",
		plainText, func(v *Via) *string { return &v.conf().Upstream }),
	key("root", "For nginx-conf: the directory that stands for that server's root.",
		directory, func(v *Via) *string { return &v.conf().Root }),
)

func (v *Via) conf() *program.Conf {
	v.Settings.Conf = cmp.Or(v.Settings.Conf, &program.Conf{})
	return v.Settings.Conf
}

// viaShape is a via with settings, or a name alone, whose Kind is left to be looked up.
var viaShape = shape[Via]{
	anyOf(schema{"enum": ViaKinds()}, schema{"type": "string"}, viaObject.schema),
	func(r *reader, n *node) Via {
		if n.form != mapping {
			return Via{Name: r.text(n, false)}
		}
		via := viaObject.read(r, n)
		if via.Name == "" {
			via.Name = via.Kind
		}
		if via.Kind == "" {
			if _, err := NewVia(via.Name); err != nil {
				r.failf(n, "this via needs a kind, one of %s", list(ViaKinds()))
			}
			via.Kind = via.Name
		}
		for _, k := range n.keys {
			if k.text != "name" && k.text != "kind" {
				r.check(k, via.checkTakes(k.text))
			}
		}
		if conf := via.Settings.Conf; conf != nil && conf.Path == "" {
			via.Settings.Conf = nil
		} else if conf != nil && r.err == nil {
			var err error
			via, err = via.WithConf(*conf)
			r.check(n.get("conf"), err)
		}
		r.check(n, via.Validate())
		return via
	},
}

var serviceShape = exclusive("seed", "seed_file", object(
	key("name", "Names the service; an app's command and env reach it as {NAME.addr}, or {NAME.url} for a database.",
		plainText, func(s *Service) *string { return &s.Name }),
	key("kind", "A program that servebench sets up, or command for any other. Default: command.",
		oneOf("kind of service", ServiceKinds()...), func(s *Service) *string { return &s.Kind }),
	key("command", "Starts the service, through sh, with its own {port}, {addr} and {dir}.",
		plainText, func(s *Service) *string { return &s.Command }),
	key("seed", "What the service runs once, before the first boot, such as SQL.",
		plainText, func(s *Service) *string { return &s.Seed }),
	key("seed_file", "A file with that text.",
		fileText, func(s *Service) *string { return &s.Seed }),
))

var requestShape = exclusive("body", "body_file", object(requestFields...))

var requestFields = []field[Request]{
	key("name", "Names the request's groups. Default: its method and path.",
		plainText, func(q *Request) *string { return &q.Name }),
	key("method", "Default: GET.",
		plainText, func(q *Request) *string { return &q.Method }),
	key("path", "The path, with its query. Default: that of the app's URL, or /.",
		urlPath, func(q *Request) *string { return &q.Path }),
	key("headers", "Name: value, for each header. ${NAME} takes a value from your environment.",
		headerLines, func(q *Request) *[]string { return &q.Headers }),
	key("body", "The body, as text.",
		converted(secretText, func(text string) []byte { return []byte(text) }), func(q *Request) *[]byte { return &q.Body }),
	key("body_file", "A file whose bytes are the body.",
		fileBytes, func(q *Request) *[]byte { return &q.Body }),
	key("params", "Extra params for the contenders on a FastCGI link.",
		params, func(q *Request) *map[string]string { return &q.Params }),
	key("timeout", "How long a response may take before it counts as failed.",
		duration, func(q *Request) *time.Duration { return &q.Timeout }),
	key("requests_per_conn", "Open a new connection after this many requests. Default: never.",
		whole(1, 1_000_000_000), func(q *Request) *int { return &q.PerConnection }),
	key("expect_status", "The status that every response must have. Default: 200 to 399.",
		whole(200, 599), func(q *Request) *int { return &q.ExpectStatus }),
	key("expect_body", "Text that every body must contain.",
		secretText, func(q *Request) *string { return &q.ExpectBody }),
	key("http2", "Speak HTTP/2.",
		onOff, func(q *Request) *bool { return &q.HTTP2 }),
	key("streams", "The requests in flight on one HTTP/2 connection. Other contenders get as many times the connections. Default: 1.",
		whole(1, load.MaxStreams), func(q *Request) *int { return &q.Streams }),
	key("insecure", "Accept any TLS certificate.",
		onOff, func(q *Request) *bool { return &q.Insecure }),
	key("ca_file", "A PEM file with the certificates to trust.",
		filePath, func(q *Request) *string { return &q.CAFile }),
}

var variables = entries(checkOwnVariable, setOf(plainText))

var sweepShape = object(
	key("connections", "Connections that the generator keeps open. Default: just enough to saturate every contender.",
		setOf(whole(1, MaxConnections)), func(s *sweep) *[]int { return &s.connections }),
	key("gomaxprocs", "GOMAXPROCS for the apps; all is one for each server CPU.",
		setOf(threads), func(s *sweep) *[]int { return &s.gomaxprocs }),
	key("keepalive", "false opens a new connection for each request. Default: true.",
		setOf(onOff), func(s *sweep) *[]bool { return &s.keepAlive }),
	key("vars", "Your own variables. Each is filled in as {NAME}, and set in the apps' environment.",
		variables, func(s *sweep) *[]named[[]string] { return &s.vars }),
)

var latencyObject = object(
	key("off", "Leave the latency phase out.",
		onOff, func(l *Latency) *bool { return &l.Off }),
	key("rate", "Requests a second. Default: half of the slowest contender's throughput.",
		rate, func(l *Latency) *float64 { return &l.Rate }),
	key("buckets", "The lower edges of a histogram to report, such as [0, 2ms, 4ms].",
		buckets, func(l *Latency) *[]time.Duration { return &l.Buckets }),
)

var latencyShape = shape[Latency]{anyOf(latencyObject.schema, switchSchema), func(r *reader, n *node) Latency {
	if n.form == scalar {
		return Latency{Off: !onOff.read(r, n)}
	}
	return latencyObject.read(r, n)
}}

var drillsShape = converted(setOf(oneOf("drill", append([]string{"all"}, Drills...)...)), func(names []string) []string {
	if slices.Contains(names, "all") {
		return Drills
	}
	return names
})

var methodShape = object(
	key("budget", "Time under load for one group. Default: 30s for one contender, 45s for up to five, then 9s each; twice that for several under a CPU limit.",
		duration, func(m *methodEntry) *time.Duration { return &m.budget }),
	key("max_budget", "Go on past the budget while the race is undecided, up to this long.",
		duration, func(m *methodEntry) *time.Duration { return &m.MaxBudget }),
	key("slice", "The length of one burst of load.",
		duration, func(m *methodEntry) *time.Duration { return &m.Slice }),
	key("warmup", "Load that each contender gets after a boot, before it is measured. Default: until it is steady.",
		duration, func(m *methodEntry) *time.Duration { return &m.Warmup }),
	key("max_warmup", "The longest that a contender is warmed to become steady. Default: 4 times the budget, and at most 2m.",
		duration, func(m *methodEntry) *time.Duration { return &m.MaxWarmup }),
	key("allow_different", "With --fail-if-slower, accept a new build whose answer is of another kind.",
		onOff, func(m *methodEntry) *bool { return &m.AllowDifferent }),
	key("fail_if_undecided", "With --fail-if-slower, exit 3 if the gate is undecided.",
		onOff, func(m *methodEntry) *bool { return &m.FailIfUndecided }),
	key("arrivals", "How requests come at a fixed rate: even, or poisson as from independent users. Default: even.",
		oneOf("kind of arrivals", Arrivals...), func(m *methodEntry) *string { return &m.Arrivals }),
	key("slo", "For capacity and tune: the objective, such as p99<100ms.",
		plainText, func(m *methodEntry) *string { return &m.SLO }),
	key("memory", "For tune: the cap on the memory of the app and its proxy, such as 512Mi.",
		parsed(anyScalar, ParseSize), func(m *methodEntry) *int64 { return &m.Memory }),
	key("drills", "The drills that follow a race, and those that drill runs: all, or a list. Default: none after a race, and all for drill.",
		drillsShape, func(m *methodEntry) *[]string { return &m.Drills }),
	key("seed", "Fixes the random order of the slices, and the sequence of a mix.",
		seed, func(m *methodEntry) *int64 { return &m.Seed }),
	key("cpus", `The servers' CPUs, such as "2-5". The generator gets the rest.`,
		cpus, func(m *methodEntry) *string { return &m.CPUs }),
	key("kernel", "tuned runs in a private network namespace, with sysctls for many connections. Default: host.",
		oneOf("kernel profile", KernelHost, KernelTuned), func(m *methodEntry) *string { return &m.Kernel }),
	key("runner", "Where apps run. Default: a command as a process, and an image on Docker, or else Podman.",
		oneOf("runner", Runners...), func(m *methodEntry) *string { return &m.Runner }),
	key("context", "For kubernetes: the context of your kubeconfig. Default: the current one.",
		plainText, func(m *methodEntry) *string { return &m.Cluster.Context }),
	key("namespace", "For kubernetes: where the pods run. Default: the context's.",
		plainText, func(m *methodEntry) *string { return &m.Cluster.Namespace }),
	key("generators", "For kubernetes: how many pods send the load. Default: 1.",
		whole(1, MaxGenerators), func(m *methodEntry) *int { return &m.Cluster.Generators }),
	key("agent_image", "For kubernetes: an image with this version of servebench on its PATH.",
		checked(plainText, CheckImage), func(m *methodEntry) *string { return &m.Cluster.AgentImage }),
)

// planFields are the keys that the full block may change.
var planFields = []field[document]{
	key("apps", "The programs that answer requests. The first valid contender is the baseline.",
		listOf(locate(appShape)), func(d *document) *[]located[appEntry] { return &d.apps }),
	key("vias", "The ways to reach the apps. Default: direct and nginx over each link that an app speaks.",
		listOf(locate(viaShape)), func(d *document) *[]located[Via] { return &d.vias }),
	key("limits", "The CPU, memory and replicas of an app, as in cpu=0.5,memory=256Mi,replicas=2, or none. Each makes a contender of each app.",
		setOf(limitsShape), func(d *document) *[]Limits { return &d.limits }),
	key("services", "Backing programs. Each contender gets its own, as a tier.",
		listOf(locate(serviceShape)), func(d *document) *[]located[Service] { return &d.services }),
	key("requests", "What is sent. Each request has its own groups. Default: GET /.",
		listOf(locate(requestShape)), func(d *document) *[]located[Request] { return &d.requests }),
	key("traffic", "A mix of routes in place of one request: written here, or a file of YAML, an access log, a HAR file, curl commands or vegeta's targets.",
		shape[*node]{anyOf(schema{"type": "string"}, trafficShape.schema), func(_ *reader, n *node) *node { return n }}, func(d *document) **node { return &d.traffic }),
	key("sweep", fmt.Sprintf("Values to try. Each combination is one group, up to %d.", MaxGroups),
		sweepShape, func(d *document) *sweep { return &d.sweep }),
	key("latency", "The open-loop phase, which runs every contender at one rate; or off.",
		latencyShape, func(d *document) *Latency { return &d.latency }),
	key("method", "How the groups are raced.",
		methodShape, func(d *document) *methodEntry { return &d.method }),
	key("knobs", "For tune: environment variables of the app, also filled in as {NAME}, with the values to try. The first is the starting point.",
		variables, func(d *document) *[]named[[]string] { return &d.knobs }),
}

var (
	planShape    = object(planFields...)
	versionShape = parsed(schema{"const": FormatVersion}, parseVersion)

	documentShape = object(append([]field[document]{
		key("version", "The version of this file's format.",
			versionShape, func(d *document) *int { return &d.version }),
		key("name", "Names the study in reports. Default: the file's name.",
			plainText, func(d *document) *string { return &d.name }),
		key("description", "What the study asks, for its report.",
			plainText, func(d *document) *string { return &d.description }),
		key("full", "What --full changes: keys are laid over the study's own, and lists replace.",
			shape[*node]{planShape.schema, func(_ *reader, n *node) *node { return n }}, func(d *document) **node { return &d.full }),
	}, planFields...)...)
)

func parseVersion(text string) (int, error) {
	version, err := ParseWhole(text, 1, 1000)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%.60q is not a version of the format; write version: %d", text, FormatVersion)
	case version > FormatVersion:
		return 0, fmt.Errorf("the file has format %d, and this servebench reads format %d; install a newer servebench", version, FormatVersion)
	}
	return version, nil
}
