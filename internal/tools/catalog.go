package tools

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/programs"
	"github.com/servebench/servebench/internal/programs/program"
)

type (
	tool   = program.Tool
	bundle = program.Bundle
)

//go:embed launchers
var launchers embed.FS

func launcher(file string) string {
	script, _ := launchers.ReadFile("launchers/" + file) // a test finds a misspelt name
	return string(script)
}

var (
	gcc = &bundle{Name: "gcc", Apt: []string{"g++", "gcc"}, SelfContained: true, Conda: "cxx-compiler"}
	// Debian's Node.js loads parts of itself from /usr, so it cannot be unpacked.
	node = &bundle{Name: "node", Conda: "nodejs", Brew: "node"}
	jdk  = &bundle{Name: "jdk", Conda: "openjdk", Brew: "openjdk"}
	// These two are for the cluster that the tests start.
	containers = &bundle{Name: "containers", Apt: []string{"docker.io", "containerd", "runc", "containernetworking-plugins", "nftables", "podman", "conmon"}}
	kubernetes = &bundle{Name: "kubernetes", Conda: "kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 etcd"}
	openssh    = &bundle{Name: "openssh", Apt: []string{"openssh-client"}, Conda: "openssh", Brew: "openssh"}
)

var ofProxies, ofServices = programs.Tools()

// catalog has the tools of the proxies and the services, and those of no such folder.
var catalog = slices.Concat(ofProxies, ofServices, []tool{
	{Name: "nginx-lua", File: "nginx", Aliases: []string{"openresty"}, VersionFlag: "-v", Launcher: launcher("nginx-lua.sh"),
		Bundle: &bundle{Name: "nginx-lua",
			Apt: []string{"nginx", "libnginx-mod-http-lua", "libnginx-mod-http-ndk", "lua-resty-core", "lua-resty-lrucache"}}},
	{Name: "nginx-current", File: "nginx", VersionFlag: "-v",
		Bundle: &bundle{Name: "nginx-current", Conda: "nginx>=1.29.7", Brew: "nginx", Apt: []string{"nginx"}, Newest: true}},
	{Name: "caddy-current", File: "caddy", VersionFlag: "version",
		Bundle: &bundle{Name: "caddy-current", Conda: "caddy>=2.11", Brew: "caddy", Apt: []string{"caddy"}, Newest: true}},
	{Name: "g++", Bundle: gcc, Aliases: []string{"c++", "clang++"}, Launcher: launcher("gcc.sh")},
	{Name: "gcc", Bundle: gcc, Launcher: launcher("gcc.sh")},
	{Name: "go", VersionFlag: "version", Bundle: &bundle{Name: "go", Conda: "go-nocgo", Brew: "go"}},
	{Name: "ip", VersionFlag: "-V", Bundle: &bundle{Name: "ip", Apt: []string{"iproute2"}}},

	{Name: "wrk", VersionFlag: "-v", Launcher: launcher("wrk.sh"), Bundle: &bundle{Name: "wrk", Apt: []string{"wrk"}, Brew: "wrk"}},
	{Name: "ab", VersionFlag: "-V", Bundle: &bundle{Name: "ab", Apt: []string{"apache2-utils"}, Brew: "httpd"}},
	{Name: "vegeta", VersionFlag: "-version", Versionless: true,
		Bundle: &bundle{Name: "vegeta", Go: "github.com/tsenart/vegeta/v12@v12.13.0", Brew: "vegeta"}},

	{Name: "kubectl", VersionFlag: "help", Versionless: true, Bundle: &bundle{Name: "kubectl", Conda: "kubernetes-client", Brew: "kubernetes-cli"}},
	{Name: "cluster-dockerd", File: "dockerd", Bundle: containers},
	{Name: "cluster-kubelet", File: "kubelet", Bundle: kubernetes},

	{Name: "h2load", Bundle: &bundle{Name: "h2load", Apt: []string{"nghttp2-client"}, Brew: "nghttp2"}},

	{Name: "gunicorn", Bundle: &bundle{Name: "gunicorn", Conda: "gunicorn", Brew: "gunicorn"}},
	{Name: "puma", Launcher: launcher("puma.sh"), Bundle: &bundle{Name: "puma", Apt: []string{"puma", "ruby-rack"}, SelfContained: true}},
	{Name: "uwsgi", Bundle: &bundle{Name: "uwsgi", Conda: "uwsgi", Brew: "uwsgi"}},
	{Name: "php-fpm", File: "php-fpm*", Aliases: []string{"php-fpm8.4", "php-fpm8.3", "php-fpm8.2", "php-fpm8.1"}, Launcher: launcher("php-fpm.sh"),
		Bundle: &bundle{Name: "php-fpm", Apt: []string{"php-fpm"}, Conda: "php", Brew: "php"}},
	{Name: "systemd", Dir: "lib/systemd", Aliases: []string{"/lib/systemd/systemd"}, Launcher: launcher("systemd.sh"), Bundle: &bundle{Name: "systemd", Apt: []string{"systemd"}}},
	{Name: "cgi-fcgi", Versionless: true, Bundle: &bundle{Name: "cgi-fcgi", Apt: []string{"libfcgi-bin"}, Brew: "fcgi"}},
	{Name: "sshd", VersionFlag: "-V", Launcher: launcher("sshd.sh"),
		Bundle: &bundle{Name: "sshd", Apt: []string{"openssh-server"}, Conda: "openssh", Brew: "openssh"}},
	{Name: "ssh", VersionFlag: "-V", Bundle: openssh},
	{Name: "ssh-keygen", Versionless: true, Bundle: openssh},
	{Name: "chromium", Dir: "usr/lib/chromium", Launcher: launcher("chromium.sh"),
		Aliases: []string{"google-chrome", "chromium-browser", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"},
		Bundle:  &bundle{Name: "chromium", Apt: []string{"chromium", "chromium-common", "fonts-dejavu-core"}}},
	{Name: "python3", Bundle: &bundle{Name: "python3", Apt: []string{"python3"}, SelfContained: true, Conda: "python", Brew: "python"}},
	{Name: "java", Bundle: jdk},
	{Name: "javac", Bundle: jdk},
	{Name: "node", Bundle: node},
	{Name: "npm", Bundle: node},
	{Name: "benchstat", VersionFlag: "-h", Versionless: true,
		Bundle: &bundle{Name: "benchstat", Go: "golang.org/x/perf/cmd/benchstat@v0.0.0-20260929162123-406019bb8b68"}},
	{Name: "actionlint", Bundle: &bundle{Name: "actionlint", Go: "github.com/rhysd/actionlint/cmd/actionlint@v1.7.12"}},

	{Name: "golangci-lint",
		Bundle: &bundle{Name: "golangci-lint", Go: "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0"}},
	{Name: "shellcheck", Bundle: &bundle{Name: "shellcheck", Apt: []string{"shellcheck"}, Conda: "shellcheck", Brew: "shellcheck"}},
	{Name: "cppcheck", Launcher: launcher("cppcheck.sh"),
		Bundle: &bundle{Name: "cppcheck", Apt: []string{"cppcheck"}, Conda: "cppcheck", Brew: "cppcheck"}},
	{Name: "luacheck", Launcher: launcher("luacheck.sh"),
		Bundle: &bundle{Name: "luacheck", Apt: []string{"lua-check", "lua5.1"}, Brew: "luacheck"}},
	{Name: "ruff", Bundle: &bundle{Name: "ruff", Pip: "ruff", Conda: "ruff", Brew: "ruff"}},
})

// groups name the tools that one job needs. A group may include another.
var groups = map[string][]string{
	"proxies":  program.Names(ofProxies),
	"services": program.Names(ofServices),
	// Scripts rely on Debian's packages being enough for this group.
	"suites":  {"nginx", "nginx-lua", "caddy", "haproxy", "mariadbd", "mariadb-install-db", "mariadb", "g++", "go"},
	"drivers": {"wrk", "ab", "vegeta"},
	"test": {"suites", "proxies", "services", "drivers", "nginx-current", "caddy-current", "gunicorn", "puma", "uwsgi", "systemd", "php-fpm", "cgi-fcgi", "sshd", "ssh", "ssh-keygen", "ip",
		"chromium", "python3", "java", "javac", "node", "benchstat", "actionlint"},
	"cluster": {"cluster-dockerd", "cluster-kubelet", "ip"},
	"lint":    {"golangci-lint", "shellcheck", "cppcheck", "luacheck", "ruff", "node", "npm"},
}

// lookup returns the zero tool for a name that is not in the catalog.
func lookup(name string) tool {
	for _, t := range catalog {
		if t.Name == name {
			return t
		}
	}
	return tool{}
}

// Names lists every tool that Install knows.
func Names() []string {
	var names []string
	for _, t := range catalog {
		names = append(names, t.Name)
	}
	return names
}

// userGroups are those that help shows. The others are for work on servebench itself.
var userGroups = []string{"proxies", "services", "suites", "drivers"}

// ForUsers lists the groups that a user's runs can need, and their tools.
func ForUsers() (groups, names []string) {
	names, _ = Expand(userGroups)
	return userGroups, names
}

// Expand turns names of tools and groups into names of tools, each once.
func Expand(names []string) ([]string, error) {
	var all []string
	for _, name := range names {
		members := []string{name}
		if group, ok := groups[name]; ok {
			members, _ = Expand(group)
		} else if i := slices.IndexFunc(catalog, func(t tool) bool { return t.Bundle.Name == name }); i >= 0 && lookup(name).Bundle == nil {
			members = []string{catalog[i].Name} // a bundle is fetched whole
		} else if lookup(name).Bundle == nil {
			groups, known := ForUsers()
			return nil, fmt.Errorf("unknown tool %q; the groups are %s, and the tools are %s", name, strings.Join(groups, ", "), strings.Join(known, ", "))
		}
		for _, member := range members {
			if !slices.Contains(all, member) {
				all = append(all, member)
			}
		}
	}
	return all, nil
}
