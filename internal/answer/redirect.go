package answer

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/servebench/servebench/load"
)

// LeadsTo is the section of the site that all first responses redirect to, or empty. After a form, that may be the only sign of success.
func (r *Reference) LeadsTo() string { return r.leadsTo }

// commonSection is the first segment of the path that all these responses redirect to, with its slash, or empty.
func commonSection(responses []*load.Response) (section string) {
	for i, response := range responses {
		to, err := url.Parse(response.Get("Location"))
		if err != nil || response.Status/100 != 3 || !strings.HasPrefix(to.Path, "/") {
			return ""
		}
		first, _, _ := strings.Cut(to.Path[1:], "/")
		if i > 0 && section != "/"+first {
			return ""
		}
		section = "/" + first
	}
	return section
}

// leadsElsewhere says that one redirects to a section that the other never or only sometimes does. Ids make no section.
func leadsElsewhere(old, now *Reference) string {
	if old.leadsTo == now.leadsTo || hasDigit(old.leadsTo+now.leadsTo) {
		return ""
	}
	return fmt.Sprintf("it redirects to %.60s, not to %.60s", cmp.Or(now.leadsTo, "several pages"), cmp.Or(old.leadsTo, "several pages"))
}
