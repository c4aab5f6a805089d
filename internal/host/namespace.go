package host

import (
	"strings"

	"github.com/servebench/servebench/internal/warning"
)

// Namespace says what became of the tuned kernel profile.
type Namespace struct {
	// Private is true inside a network namespace of our own.
	Private bool
	// Refused says why there is none.
	Refused string
	// Applied has the value of each sysctl that was set.
	Applied map[string]string
	// Unset has each sysctl of the profile that was not.
	Unset []string
}

// Shortfall says what could not be set, if anything.
func (n Namespace) Shortfall() []warning.Warning {
	switch {
	case !n.Private:
		return []warning.Warning{warning.KernelRefused.With(n.Refused)}
	case len(n.Unset) > 0:
		return []warning.Warning{warning.KernelInPart.With(strings.Join(n.Unset, ", "))}
	}
	return nil
}

// profile is the sysctls of the published studies.
var profile = []struct {
	name, value string
	// global ones belong to the whole machine, so they are never written.
	global bool
}{
	{name: "net.core.somaxconn", value: "65535"},
	{name: "net.core.netdev_max_backlog", value: "4096", global: true},
	{name: "net.core.rmem_max", value: "16777216", global: true},
	{name: "net.core.wmem_max", value: "16777216", global: true},
	{name: "net.ipv4.ip_local_port_range", value: "1025 65535"},
	{name: "net.ipv4.tcp_fin_timeout", value: "30"},
	{name: "net.ipv4.tcp_keepalive_time", value: "30"},
	{name: "net.ipv4.tcp_max_syn_backlog", value: "20480"},
	{name: "net.ipv4.tcp_max_tw_buckets", value: "400000"},
	{name: "net.ipv4.tcp_no_metrics_save", value: "1"},
	{name: "net.ipv4.tcp_syn_retries", value: "2"},
	{name: "net.ipv4.tcp_synack_retries", value: "2"},
	{name: "net.ipv4.tcp_tw_reuse", value: "1"},
}

func refused(why error) Namespace {
	ns := Namespace{Refused: why.Error()}
	for _, setting := range profile {
		ns.Unset = append(ns.Unset, setting.name)
	}
	return ns
}
