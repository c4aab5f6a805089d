package traffic

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// mostHosts are counted apart. Beyond that they are a scanner's inventions.
const mostHosts = 1000

type hostCount struct {
	name string
	// pages leaves out images and the like, which often come from a host of their own.
	requests, pages int64
	order           int
	// wish is higher the earlier it stands in Options.Hosts, and 0 if it is not there.
	wish int
}

func (c *collector) count(r request) *hostCount {
	host := c.hosts[string(r.host)]
	if host == nil {
		name := hostName(string(r.host))
		wish := 0
		if i := slices.IndexFunc(c.Hosts, func(ours string) bool { return hostName(ours) == name }); i >= 0 && name != "" {
			wish = len(c.Hosts) - i
		}
		if len(c.hosts) >= mostHosts && c.hosts[name] == nil && wish == 0 {
			name, r.host = "other", []byte("other")
		}
		host = cmp.Or(c.hosts[name], &hostCount{name: name, order: len(c.hosts), wish: wish})
		if c.hosts[name] = host; len(c.hosts) < 2*mostHosts {
			c.hosts[string(r.host)] = host
		}
	}
	host.requests++
	// Only a browser's record has headers, and hosts of every sort.
	if len(r.header) == 0 || !isAsset(r.target) {
		host.pages++
	}
	return host
}

func hostName(host string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(host), ":80"), ":443")
}

// IsFor says whether the requests that were taken are those for host.
func (r *Recording) IsFor(host string) bool { return r.Host == hostName(host) }

func isAsset(target []byte) bool {
	file, _, _ := strings.Cut(string(target), "?")
	return slices.Contains(strings.Fields(".js .mjs .css .map .png .jpg .jpeg .gif .svg .webp .avif .ico .woff .woff2 .ttf .mp4"), path.Ext(file))
}

// mainHost is nil if no request names one.
func (c *collector) mainHost() *hostCount {
	var main *hostCount
	for _, host := range c.hosts {
		if host.name != "" && (main == nil || cmp.Or(host.wish-main.wish, cmp.Compare(host.pages, main.pages), main.order-host.order) > 0) {
			main = host
		}
	}
	return main
}
