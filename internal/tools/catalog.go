package tools

import (
	"fmt"
	"slices"
	"strings"
)

// A bundle is what is fetched in one go. It names the same software in each
// package manager; an empty field means that the manager does not have it.
type bundle struct {
	name  string
	goPkg string
	apt   []string
	conda string
	brew  string
	pip   string

	// selfContained fetches even the Debian packages that the system has, for
	// programs that look for all their files beside themselves.
	selfContained bool
	// newest prefers conda-forge and Homebrew to the distribution.
	newest bool
}

// A tool is one program of a bundle.
type tool struct {
	name        string
	bundle      *bundle
	aliases     []string // other names under which a system may have it
	program     string   // a pattern for its file name in the bundle, if not name
	versionFlag string   // if not --version
	versionless bool     // it cannot print its version
	// launcher is the file in launchers/ that tells a program unpacked from a
	// Debian package where its files are.
	launcher string
}

var (
	mariadb = &bundle{name: "mariadb", brew: "mariadb",
		apt: []string{"mariadb-server", "mariadb-server-core", "mariadb-client-core"}}
	gcc = &bundle{name: "gcc", apt: []string{"g++", "gcc"}, selfContained: true, conda: "cxx-compiler"}
	// Debian's Node.js loads parts of itself from /usr, so it cannot be unpacked.
	node    = &bundle{name: "node", conda: "nodejs", brew: "node"}
	jdk     = &bundle{name: "jdk", conda: "openjdk", brew: "openjdk"}
	openssh = &bundle{name: "openssh", apt: []string{"openssh-client"}, conda: "openssh", brew: "openssh"}
)

var catalog = []tool{
	{name: "nginx", versionFlag: "-v",
		bundle: &bundle{name: "nginx", apt: []string{"nginx"}, conda: "nginx", brew: "nginx"}},
	{name: "nginx-lua", program: "nginx", aliases: []string{"openresty"}, versionFlag: "-v", launcher: "nginx-lua.sh",
		bundle: &bundle{name: "nginx-lua",
			apt: []string{"nginx", "libnginx-mod-http-lua", "libnginx-mod-http-ndk", "lua-resty-core", "lua-resty-lrucache"}}},
	{name: "nginx-current", program: "nginx", versionFlag: "-v",
		bundle: &bundle{name: "nginx-current", conda: "nginx>=1.29.7", brew: "nginx", apt: []string{"nginx"}, newest: true}},
	{name: "caddy", versionFlag: "version",
		bundle: &bundle{name: "caddy", apt: []string{"caddy"}, conda: "caddy", brew: "caddy"}},
	{name: "haproxy", versionFlag: "-v",
		bundle: &bundle{name: "haproxy", apt: []string{"haproxy"}, conda: "haproxy", brew: "haproxy"}},
	{name: "mariadbd", bundle: mariadb, launcher: "mariadbd.sh"},
	{name: "mariadb-install-db", bundle: mariadb, launcher: "mariadb-install-db.sh", versionFlag: "--help", versionless: true},
	{name: "mariadb", bundle: mariadb},
	{name: "g++", bundle: gcc, aliases: []string{"c++", "clang++"}, launcher: "gcc.sh"},
	{name: "gcc", bundle: gcc, launcher: "gcc.sh"},
	{name: "go", versionFlag: "version", bundle: &bundle{name: "go", conda: "go-nocgo", brew: "go"}},
	{name: "ip", versionFlag: "-V", bundle: &bundle{name: "ip", apt: []string{"iproute2"}}},

	{name: "wrk", versionFlag: "-v", launcher: "wrk.sh", bundle: &bundle{name: "wrk", apt: []string{"wrk"}, brew: "wrk"}},
	{name: "ab", versionFlag: "-V", bundle: &bundle{name: "ab", apt: []string{"apache2-utils"}, brew: "httpd"}},
	{name: "vegeta", versionFlag: "-version", versionless: true,
		bundle: &bundle{name: "vegeta", goPkg: "github.com/tsenart/vegeta/v12@v12.13.0", brew: "vegeta"}},

	{name: "php-fpm", program: "php-fpm*", aliases: []string{"php-fpm8.4", "php-fpm8.3", "php-fpm8.2", "php-fpm8.1"},
		bundle: &bundle{name: "php-fpm", apt: []string{"php-fpm"}, conda: "php", brew: "php"}},
	{name: "cgi-fcgi", versionless: true, bundle: &bundle{name: "cgi-fcgi", apt: []string{"libfcgi-bin"}, brew: "fcgi"}},
	{name: "sshd", versionFlag: "-V", launcher: "sshd.sh",
		bundle: &bundle{name: "sshd", apt: []string{"openssh-server"}, conda: "openssh", brew: "openssh"}},
	{name: "ssh", versionFlag: "-V", bundle: openssh},
	{name: "ssh-keygen", versionless: true, bundle: openssh},
	{name: "chromium", launcher: "chromium.sh",
		aliases: []string{"google-chrome", "chromium-browser", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"},
		bundle:  &bundle{name: "chromium", apt: []string{"chromium", "chromium-common", "fonts-dejavu-core"}}},
	{name: "python3", bundle: &bundle{name: "python3", apt: []string{"python3"}, selfContained: true, conda: "python", brew: "python"}},
	{name: "java", bundle: jdk},
	{name: "javac", bundle: jdk},
	{name: "node", bundle: node},
	{name: "npm", bundle: node},
	{name: "benchstat", versionFlag: "-h", versionless: true,
		bundle: &bundle{name: "benchstat", goPkg: "golang.org/x/perf/cmd/benchstat@v0.0.0-20260929162123-406019bb8b68"}},
	{name: "actionlint", bundle: &bundle{name: "actionlint", goPkg: "github.com/rhysd/actionlint/cmd/actionlint@v1.7.12"}},

	{name: "golangci-lint",
		bundle: &bundle{name: "golangci-lint", goPkg: "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0"}},
	{name: "shellcheck", bundle: &bundle{name: "shellcheck", apt: []string{"shellcheck"}, conda: "shellcheck", brew: "shellcheck"}},
	{name: "cppcheck", launcher: "cppcheck.sh",
		bundle: &bundle{name: "cppcheck", apt: []string{"cppcheck"}, conda: "cppcheck", brew: "cppcheck"}},
	{name: "luacheck", launcher: "luacheck.sh",
		bundle: &bundle{name: "luacheck", apt: []string{"lua-check", "lua5.1"}, brew: "luacheck"}},
	{name: "ruff", bundle: &bundle{name: "ruff", pip: "ruff", conda: "ruff", brew: "ruff"}},
}

// groups name the tools that one job needs. A group may include another.
var groups = map[string][]string{
	"suites":  {"nginx", "nginx-lua", "caddy", "haproxy", "mariadbd", "mariadb-install-db", "mariadb", "g++", "go"},
	"drivers": {"wrk", "ab", "vegeta"},
	"test": {"suites", "drivers", "nginx-current", "php-fpm", "cgi-fcgi", "sshd", "ssh", "ssh-keygen", "ip",
		"chromium", "python3", "java", "javac", "benchstat", "actionlint"},
	"lint": {"golangci-lint", "shellcheck", "cppcheck", "luacheck", "ruff", "node", "npm"},
}

// lookup returns the zero tool for a name that is not in the catalog.
func lookup(name string) tool {
	for _, t := range catalog {
		if t.name == name {
			return t
		}
	}
	return tool{}
}

// Names lists every tool that Install knows.
func Names() []string {
	var names []string
	for _, t := range catalog {
		names = append(names, t.name)
	}
	return names
}

// userGroups are those that help shows. The others are for work on servebench itself.
var userGroups = []string{"suites", "drivers"}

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
		} else if lookup(name).bundle == nil {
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
