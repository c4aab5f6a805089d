package study

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/input"
	"github.com/servebench/servebench/internal/topology/endpoint"
	"github.com/servebench/servebench/internal/traffic"
	"github.com/servebench/servebench/load"
)

// Traffic is a mix of routes. A saved run has only what describes it, and none of its values.
type Traffic struct {
	// File is empty for traffic that stands in the study.
	File string `json:"file,omitempty"`
	// Digest changes with anything that is sent, but for values from the environment.
	Digest string  `json:"digest"`
	Routes []Share `json:"routes"`
	LogsIn bool    `json:"logs_in,omitempty"`
	// Taken and LeftOut say what became of a file of recorded requests.
	Taken   string `json:"taken,omitempty"`
	LeftOut string `json:"left_out,omitempty"`

	workload  *traffic.Workload
	recording *traffic.Recording
	// shared has the keys that belong to a connection, and so to all routes.
	shared  Request
	secrets []string
}

// Share is a route's part of the requests.
type Share struct {
	Name   string  `json:"name"`
	Weight float64 `json:"weight"`
}

// Workload is nil for the traffic of a saved run.
func (t *Traffic) Workload() *traffic.Workload { return t.workload }

// Recording is nil unless the file was one of recorded requests.
func (t *Traffic) Recording() *traffic.Recording { return t.recording }

// Secrets are the values that it took from the environment.
func (t *Traffic) Secrets() []string { return t.secrets }

// Label names it in a report.
func (t *Traffic) Label() string {
	label := fmt.Sprintf("a mix of %d routes", len(t.Routes))
	if len(t.Routes) == 1 {
		label = t.Routes[0].Name
	}
	if t.File != "" {
		label += " from " + filepath.Base(t.File)
	}
	return label
}

// trafficLimits leave room for all that 'init --traffic' writes.
var trafficLimits = limits{fileBytes: 32 << 20, nodes: 200_000, textBytes: 32 << 20}

// ReadTraffic reads a file of any of the formats, or standard input for "-". Of a file with
// several hosts it takes the one that the request's Host, or else one of the URLs, names.
func ReadTraffic(path string, request Request, urls ...string) (*Traffic, error) {
	r := &reader{files: map[string][]byte{}}
	t := r.trafficFile(path, hostsOf(request, urls))
	if r.err != nil {
		r.err.Err = hide(r.err.Err, r.secrets)
		return nil, r.err
	}
	return t, nil
}

func hostsOf(request Request, urls []string) (hosts []string) {
	for _, line := range request.Headers {
		if header, _ := load.ParseHeader(line); strings.EqualFold(header.Name, "Host") {
			hosts = append(hosts, header.Value)
		}
	}
	for _, url := range urls {
		if e, err := endpoint.Parse(url); err == nil {
			hosts = append(hosts, e.Host)
		}
	}
	return hosts
}

// traffic reads the value of a study's key: the routes themselves, or their file.
func (r *reader) traffic(n *node, hosts []string) *Traffic {
	if n.form == mapping {
		return r.describedTraffic(n)
	}
	path := r.path(n)
	if r.err != nil {
		return nil
	}
	t := r.trafficFile(path, hosts)
	if t != nil {
		t.File = n.text
	}
	return t
}

func (r *reader) trafficFile(path string, hosts []string) (t *Traffic) {
	key := fmt.Sprint(path, hosts)
	if known := r.recordings[key]; known != nil {
		return known
	}
	name, dir, file := path, filepath.Dir(path), os.Stdin
	var err error
	if path == "-" {
		name = "standard input"
	} else if file, err = os.Open(path); err == nil {
		defer file.Close()
	}
	if err == nil {
		outer := r.dir
		r.dir = dir
		t, err = r.trafficFrom(file, traffic.Options{Dir: dir, Hosts: hosts})
		r.dir = outer
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("there is no such file; a relative path in a study starts from the study file")
	} else if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%w; name a file that can be read", cause.Err)
	}
	if r.check(&node{}, err); r.err != nil {
		r.err.File = name
		return nil
	}
	if t.File = path; t.recording != nil {
		r.recordings = map[string]*Traffic{key: t}
	}
	return t
}

func (r *reader) trafficFrom(file *os.File, o traffic.Options) (*Traffic, error) {
	source, err := traffic.Open(file)
	if err != nil {
		return nil, err
	}
	if extension := filepath.Ext(file.Name()); source.IsYAML() || extension == ".yaml" || extension == ".yml" {
		data, err := input.Read(source, "it", trafficLimits.fileBytes)
		if err != nil {
			return nil, err
		}
		var root *node
		if root, r.err = parseYAML(data, trafficLimits); r.err != nil {
			return nil, nil
		}
		return r.describedTraffic(root), nil
	}
	recording, err := source.Recording(o)
	if err != nil {
		return nil, err
	}
	r.secrets = append(r.secrets, recording.Secrets...)
	t := r.newTraffic(&traffic.Workload{Routes: recording.Routes})
	t.recording, t.Taken, t.LeftOut = recording, recording.Summary(), strings.Join(recording.Omissions(), " ")
	return t, nil
}

func (r *reader) newTraffic(w *traffic.Workload) *Traffic {
	t := &Traffic{workload: w, LogsIn: len(w.Login) > 0, secrets: slices.Clone(r.secrets)}
	for _, route := range w.Routes {
		t.Routes = append(t.Routes, Share{route.Name, route.Weight})
	}
	// Without the secrets the digest gives none away, and a renewed token still resumes.
	var pairs []string
	for _, secret := range r.secrets {
		pairs = append(pairs, secret, "", traffic.Literal(secret), "", inPath(secret), "")
	}
	hash, without := sha256.New(), strings.NewReplacer(pairs...)
	add := func(t load.Target, more any) {
		_, _ = without.WriteString(hash, fmt.Sprintln(t.Name, t.Method, t.Path, t.Header, string(t.Body), t.Params, t.Timeout, t.Weight, t.Expect.Status, string(t.Expect.Contains), more))
		for _, s := range t.Samples {
			_, _ = without.WriteString(hash, fmt.Sprintln(s.Path, s.Header, string(s.Body)))
		}
	}
	for _, step := range w.Login {
		add(step.Target, step.Capture)
	}
	for _, route := range w.Routes {
		add(route, nil)
	}
	for _, name := range slices.Sorted(maps.Keys(w.Data)) {
		if name != environmentTable {
			fmt.Fprintf(hash, "%q %q\n", name, w.Data[name])
		}
	}
	t.Digest = fmt.Sprintf("%.8x", hash.Sum(nil))
	return t
}

// Into makes a request that of the traffic. What the request says besides holds for every route.
func (t *Traffic) Into(request *Request) error {
	if request.Path != "" || request.Method != "" || len(request.Body) > 0 {
		return errors.New("each route of the traffic has its own path, method and body; leave those out here, and give them in the routes")
	}
	s := t.shared
	request.Traffic, request.HTTP2, request.Insecure = t, request.HTTP2 || s.HTTP2, request.Insecure || s.Insecure
	request.PerConnection, request.CAFile = cmp.Or(request.PerConnection, s.PerConnection), cmp.Or(request.CAFile, s.CAFile)
	request.Streams = cmp.Or(request.Streams, s.Streams)
	if len(s.Params) > 0 {
		params := maps.Clone(s.Params)
		maps.Copy(params, request.Params)
		request.Params = params
	}
	return nil
}

// checkVia refuses params that differ between routes behind a proxy, which sends one set for all.
func (t *Traffic) checkVia(via Via) error {
	if t == nil || t.workload == nil || via.Kind == Direct {
		return nil
	}
	if slices.ContainsFunc(t.workload.Routes, func(route load.Target) bool {
		return len(route.Params) > 0 && !reflect.DeepEqual(route.Params, t.shared.Params)
	}) {
		return fmt.Errorf("the routes have different params, and %s sends the same for all; give every route the same, or race only the direct via", via.Name)
	}
	return nil
}

// Extremes are what a proxy must allow for the request: its largest body, and whether a header's name has an underscore.
func (r Request) Extremes() (largestBody int, underscores bool) {
	look := func(body []byte, header []load.Header) {
		largestBody = max(largestBody, len(body))
		underscores = underscores || slices.ContainsFunc(header, func(h load.Header) bool { return strings.Contains(h.Name, "_") })
	}
	targets := []load.Target{r.Target()}
	if r.Traffic != nil && r.Traffic.workload != nil {
		targets = append(targets, r.Traffic.workload.Routes...)
		for _, step := range r.Traffic.workload.Login {
			targets = append(targets, step.Target)
		}
	}
	for _, t := range targets {
		look(t.Body, t.Header)
		for _, s := range t.Samples {
			look(s.Body, s.Header)
		}
	}
	return largestBody, underscores
}
