package nginx

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/servebench/servebench/internal/programs/program"
)

var (
	namesDir   = regexp.MustCompile(`^(client_body|proxy|fastcgi|uwsgi|scgi)_(temp|cache)_path$`)
	storesCopy = regexp.MustCompile(`^(proxy|fastcgi|uwsgi|scgi)_store$`)
	alsoWrites = regexp.MustCompile(`^(dav_methods|dav_ext_methods|lock_file|state|working_directory|worker_rlimit_core|(\w+_)?ssl_key_log|google_perftools_profiles)$`)
)

// moveWrites has a user's config write nowhere but in nginx's private directory. It returns the access logs there.
func moveWrites(config string, s program.Spec) (_ string, changes, logs []string) {
	e, dirs := &editor{config: config}, 0
	for d := range everything(outline(config)) {
		// A template may put files there itself.
		ours := strings.HasPrefix(filepath.Clean(d.arg()), s.Dir+"/") && !strings.Contains(d.arg()[min(len(d.arg()), len(s.Dir)):], "$")
		switch {
		case e.passed(d) || ours:
		case d.name == "access_log" && d.arg() != "off" && d.arg() != "/dev/null":
			// Each keeps its format and its buffer, and so its cost.
			logs = append(logs, fmt.Sprintf("access-%d.log", len(logs)+1))
			e.setFirst(d, logs[len(logs)-1])
		case d.name == "error_log":
			e.setFirst(d, "stderr")
		case namesDir.MatchString(d.name):
			dirs++
			e.setFirst(d, fmt.Sprint("files-", dirs))
		case storesCopy.MatchString(d.name) && d.arg() != "off", alsoWrites.MatchString(d.name):
			e.remove(d, "it would write outside the lab")
		}
	}
	return e.result(), e.changes, logs
}
