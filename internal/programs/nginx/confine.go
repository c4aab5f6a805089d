package nginx

import (
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/programs/program"
)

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
