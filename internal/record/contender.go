package record

import "github.com/servebench/servebench/internal/study"

// Way is all of its name but the app.
func (c Contender) Way() string { return c.Via + c.Limits.Suffix() }

// CPUPerRequest is that of all tiers together, in microseconds.
func (c Contender) CPUPerRequest() (sum float64) {
	for _, tier := range c.Tiers {
		sum += tier.CPUPerRequest
	}
	return sum
}

// Tier is the one of that name, or the zero one.
func (c Contender) Tier(name string) Tier {
	for _, tier := range c.Tiers {
		if tier.Name == name {
			return tier
		}
	}
	return Tier{}
}

// PeakMemory is the sum of the tiers' peaks, in bytes.
func (c Contender) PeakMemory() (sum int64) {
	for _, tier := range c.Tiers {
		sum += tier.PeakMemoryBytes
	}
	return sum
}

// Unsteady says that it was still getting faster when its warm-up ended.
func (c Contender) Unsteady() bool { return c.Warmup != nil && !c.Warmup.Steady }

// Disagrees says that unbroken load did not bear its slices out.
func (c Contender) Disagrees() bool { return c.Sustained != nil && c.Sustained.Disagrees }

// Proxied says that a proxy stands in front of its app.
func (c Contender) Proxied() bool {
	if len(c.Path) == 0 {
		return c.Via != study.Direct
	}
	return c.Path[0].Tier == "proxy"
}

// ServerMemory is PeakMemory without that of its services.
func (c Contender) ServerMemory() (sum int64) {
	for _, tier := range c.Tiers {
		if tier.Name == "app" || tier.Name == "proxy" {
			sum += tier.PeakMemoryBytes
		}
	}
	return sum
}
