package answer

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/servebench/servebench/load"
)

// beyondChance is in standard deviations. Two honest samples are that far apart once in some thousands.
const beyondChance = 3.5

// sections counts where the first responses redirect to.
type sections struct {
	count map[string]int
	all   int
}

func sectionsOf(responses []*load.Response) sections {
	s := sections{count: map[string]int{}}
	for _, response := range responses {
		if to := response.Get("Location"); response.Status/100 == 3 && to != "" {
			s.count[load.Section(to)]++
			s.all++
		}
	}
	return s
}

func (s sections) usual() string {
	return slices.MaxFunc(slices.Sorted(maps.Keys(s.count)), func(a, b string) int { return s.count[a] - s.count[b] })
}

// LeadsTo is the section of the site that all first responses redirect to, or empty. After a form, that may be the only sign of success.
func (r *Reference) LeadsTo() string {
	if len(r.sections.count) != 1 {
		return ""
	}
	return r.sections.usual()
}

// leadsElsewhere says that two redirect to different sections, or to one at rates that chance does not explain.
func leadsElsewhere(old, now *Reference) string {
	was, is := old.sections, now.sections
	switch {
	case was.all == 0 || is.all == 0:
		return ""
	case old.LeadsTo() != "" && now.LeadsTo() != "" && old.LeadsTo() != now.LeadsTo():
		return fmt.Sprintf("it redirects to %s, not to %s", now.LeadsTo(), old.LeadsTo())
	}
	for _, section := range []string{was.usual(), is.usual()} {
		a, b, n, m := float64(was.count[section]), float64(is.count[section]), float64(was.all), float64(is.all)
		pooled := (a + b) / (n + m)
		if math.Abs(a/n-b/m) > beyondChance*math.Sqrt(pooled*(1-pooled)*(1/n+1/m)) {
			return fmt.Sprintf("%.0f of %d answers redirect to %s, where %.0f of %d did", b, is.all, section, a, was.all)
		}
	}
	return ""
}
