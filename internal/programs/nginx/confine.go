package nginx

import (
	"fmt"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/programs/program"
)

// directive is a statement or a block of a config, by its offsets.
type directive struct {
	name       string
	start, end int
	// inside has a block's directives, and is nil for a statement.
	inside []directive
}

// token is a comment, a quoted word, a mark, or a bare word.
var token = regexp.MustCompile(`(?s)#[^\n]*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[;{}]|(?:\$\{|\\.|[^\s;{])+`)

// outline finds the directives. It judges nothing: nginx reports a bad config.
func outline(config string) []directive {
	open := []directive{{}}
	var current directive
	for _, at := range token.FindAllStringIndex(config, -1) {
		switch word := config[at[0]:at[1]]; {
		case word[0] == '#':
		case word == "{":
			current.inside = []directive{}
			open, current = append(open, current), directive{}
		case word == ";" || word == "}":
			if word == "}" && len(open) > 1 {
				current, open = open[len(open)-1], open[:len(open)-1]
			}
			if current.name != "" {
				current.end = at[1]
				open[len(open)-1].inside = append(open[len(open)-1].inside, current)
			}
			current = directive{}
		case current.name == "":
			current = directive{name: word, start: at[0]}
		}
	}
	return open[0].inside
}

func find(directives []directive, name string) (directive, bool) {
	if i := slices.IndexFunc(directives, func(d directive) bool { return d.name == name }); i >= 0 {
		return directives[i], true
	}
	return directive{}, false
}

// ours are the directives that would take nginx, or its files, out of our hands.
var ours = []string{"daemon", "pid", "user", "worker_cpu_affinity"}

// confine makes any config run in the foreground, in our directory and as our
// user. A config's lines keep their numbers, so nginx's complaints match the
// template. It also says whether it added the server that opened asks.
func confine(config string, s program.Spec) (_ string, counts bool) {
	top := outline(config)
	if _, whole := find(top, "http"); !whole {
		if _, part := find(top, "server"); part {
			config = "http { " + config + "\n}\n"
			top = outline(config)
		}
	}
	if http, ok := find(top, "http"); ok && http.inside != nil {
		counts = strings.Contains(s.BuildInfo, "http_stub_status_module")
		config = config[:http.end-1] + httpAdditions(http.inside, s, counts, strings.Contains(config, dollar)) + config[http.end-1:]
	}
	for _, d := range slices.Backward(outline(config)) {
		if slices.Contains(ours, d.name) {
			config = config[:d.start] + strings.Repeat("\n", strings.Count(config[d.start:d.end], "\n")) + config[d.end:]
		}
	}
	return config + mainAdditions(top, s), counts
}

const added = "# Added by servebench, to run in a private directory.\n"

func mainAdditions(have []directive, s program.Spec) string {
	text := "\n" + added + "daemon off;\npid nginx.pid;\n"
	// Workers stay with our user, who can reach any socket that the app makes.
	if os.Geteuid() == 0 {
		group := "root"
		if g, err := user.LookupGroupId(strconv.Itoa(os.Getegid())); err == nil {
			group = g.Name
		}
		text += "user root " + quote(group) + ";\n"
	}
	for _, line := range []string{
		fmt.Sprintf("worker_processes %d;", s.Workers),
		"error_log stderr warn;",
		fmt.Sprintf("events { worker_connections %d; }", min(s.Sockets(), s.OpenFiles)),
	} {
		if _, ok := find(have, strings.Fields(line)[0]); !ok {
			text += line + "\n"
		}
	}
	return text
}

func httpAdditions(have []directive, s program.Spec, counts, needsDollar bool) string {
	lines := []string{"access_log off;", "client_body_temp_path body;"}
	for _, module := range []string{"proxy", "fastcgi", "uwsgi", "scgi"} {
		if !strings.Contains(s.BuildInfo, "--without-http_"+module+"_module") {
			lines = append(lines, fmt.Sprintf("%s_temp_path %[1]s;", module))
		}
	}
	lines = slices.DeleteFunc(lines, func(line string) bool {
		_, set := find(have, strings.Fields(line)[0])
		return set
	})
	if needsDollar {
		lines = append(lines, "geo $"+dollar+` { default "$"; }`)
	}
	if counts {
		lines = append(lines, "server {  # counts upstream connections",
			"    listen "+quote("unix:"+s.Control)+";",
			"    location / { stub_status; gzip off; add_header Serial $connection; }", "}")
	}
	return "\n    " + added + "    " + strings.Join(lines, "\n    ") + "\n"
}
