package answer

import (
	"fmt"
	"path"

	"github.com/servebench/servebench/internal/stats"
	"github.com/servebench/servebench/load"
)

// beyondChance is in standard deviations. Two honest samples are that far apart once in some thousands.
const beyondChance = 3.5

// sections has where each of the first responses redirects to.
type sections []string

func sectionsOf(responses []*load.Response) (s sections) {
	for _, response := range responses {
		if to := response.Get("Location"); response.Status/100 == 3 && to != "" {
			s = append(s, load.Section(to))
		}
	}
	return s
}

func (s sections) within(section string) (n int) {
	for _, each := range s {
		if load.Within(each, section) {
			n++
		}
	}
	return n
}

// usual is the narrowest section that most lie within, or empty.
func (s sections) usual() (found string) {
	for _, section := range s {
		for ; len(section) > len(found); section = path.Dir(section) {
			if 2*s.within(section) > len(s) {
				found = section
			} else if section == "/" {
				break
			}
		}
	}
	return found
}

// LeadsTo is the section of the site that most first responses redirect to, or empty. After a form, that may be the only sign
// of success. always is how many of them there were, if all did.
func (r *Reference) LeadsTo() (section string, always int) {
	if section = r.sections.usual(); section != "" && r.sections.within(section) == len(r.sections) {
		always = len(r.sections)
	}
	return section, always
}

// leadsElsewhere says that two redirect to different sections, or to one at rates that chance does not explain.
func leadsElsewhere(old, now *Reference) string {
	was, is := old.sections, now.sections
	oldUsual, oldAlways := old.LeadsTo()
	newUsual, newAlways := now.LeadsTo()
	if oldAlways > 1 && newAlways > 1 && oldUsual != newUsual && (is.within(oldUsual) == 0 || was.within(newUsual) == 0) {
		return fmt.Sprintf("it redirects to %.80s, not to %.80s", newUsual, oldUsual)
	}
	for _, section := range []string{oldUsual, newUsual} {
		a, b := was.within(section), is.within(section)
		if gap := stats.SharesApart(int64(a), int64(len(was)), int64(b), int64(len(is))); section != "" && max(gap, -gap) > beyondChance {
			return fmt.Sprintf("%d of %d answers redirect to %.80s, where %d of %d did", b, len(is), section, a, len(was))
		}
	}
	return ""
}
