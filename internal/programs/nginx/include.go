package nginx

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/input"
	"github.com/servebench/servebench/internal/programs/program"
)

// This file puts the text of included files in place, since no directive may escape being looked at.

const (
	// largestConf is of a config with its includes, and mostIncludes ends one that includes itself.
	largestConf, mostIncludes = 4 << 20, 1000
	usualDir                  = "/etc/nginx/"
	// certbotDir has a file of TLS settings, which only the server has. A race can do without it.
	certbotDir = "/etc/letsencrypt/"
)

// stockFiles come with nginx, so they can wait until it is known which nginx runs.
var stockFiles = strings.Fields(`mime.types fastcgi_params fastcgi.conf proxy_params scgi_params uwsgi_params koi-utf koi-win win-utf
	snippets/fastcgi-php.conf snippets/snakeoil.conf`)

// debianOnly does what those stock files do that no other build of nginx has.
var debianOnly = map[string]string{
	"proxy_params": `proxy_set_header X-Forwarded-Proto $scheme; proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
		proxy_set_header X-Real-IP $remote_addr; proxy_set_header Host $http_host;`,
	"snippets/fastcgi-php.conf": `include fastcgi.conf; fastcgi_index index.php; fastcgi_split_path_info ^(.+?\.php)(/.*)$;
		set $path_info $fastcgi_path_info; try_files $fastcgi_script_name =404; fastcgi_param PATH_INFO $path_info;`,
}

// includer reads included files, within the limits.
type includer struct {
	// dirs stand for nginx's own directory.
	dirs         []string
	files, bytes int
}

var errNotFound = errors.New("there is no such file")

// lookUp gives the files that a pattern names, of which one with wildcards may have none.
func (in *includer) lookUp(pattern string) ([]string, error) {
	var places []string
	if relative := strings.TrimPrefix(pattern, usualDir); !filepath.IsAbs(relative) {
		for _, dir := range in.dirs {
			places = append(places, filepath.Join(dir, relative))
		}
	}
	if filepath.IsAbs(pattern) {
		places = append(places, pattern)
	}
	wild := strings.IndexAny(pattern, "*?[")
	for _, place := range places {
		if wild < 0 && exists(place) {
			return []string{place}, nil
		}
		// The pattern's own end follows a directory in which nothing is a wildcard.
		if wild >= 0 {
			rest := pattern[strings.LastIndexByte(pattern[:wild], '/')+1:]
			if dir := strings.TrimSuffix(place, rest); exists(dir) {
				return visible(dir, rest)
			}
		}
	}
	if wild >= 0 {
		return nil, nil
	}
	return nil, errNotFound
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, os.ErrNotExist)
}

var wildcard = regexp.MustCompile(`[*?[\\]`)

// visible leaves out hidden files, as nginx's glob does.
func visible(dir, pattern string) ([]string, error) {
	files, err := filepath.Glob(wildcard.ReplaceAllString(dir, `\$0`) + pattern)
	return slices.DeleteFunc(files, func(file string) bool { return strings.HasPrefix(filepath.Base(file), ".") }), err
}

// runsCode matches the directives of Lua, Perl and JavaScript.
var runsCode = regexp.MustCompile(`^(\w+_by_lua\w*|perl(_set|_require)?|js_\w+)$`)

func (in *includer) read(path string) (text string, directives []directive, err error) {
	// In a copy of nginx's directory, an enabled site is a link into the original.
	if target, _ := os.Readlink(path); strings.HasPrefix(target, usualDir) {
		if copied := filepath.Join(in.dirs[0], strings.TrimPrefix(target, usualDir)); exists(copied) {
			path = copied
		}
	}
	data, err := input.ReadFile(path, largestConf)
	if err != nil {
		return "", nil, err
	}
	in.files, in.bytes, text = in.files+1, in.bytes+len(data), input.Text(data)
	if in.files > mostIncludes || in.bytes > largestConf {
		return "", nil, fmt.Errorf("with %s, the includes are over %d files or %d MiB; see that none includes itself", path, mostIncludes, largestConf>>20)
	}
	directives, fault := parse(text)
	if fault != nil && !strings.Contains(text, "_by_lua") {
		return "", nil, fmt.Errorf("%s:%d: %w; correct it, as 'nginx -t' would ask", path, lineAt(text, fault.at), fault.error)
	} else if fault != nil {
		return "", nil, codeError(path, "Lua")
	}
	return text, directives, nil
}

func codeError(where, what string) error {
	return fmt.Errorf("%s: %s is code, which could write or connect anywhere; race a copy without it, or start nginx yourself and use --url", where, what)
}

// flatten writes a file and what it includes as one config, a directive a line, each with where it is from.
func (in *includer) flatten(out *strings.Builder, path, indent string) error {
	text, directives, err := in.read(path)
	name := path
	if relative, err := filepath.Rel(in.dirs[0], path); err == nil && filepath.IsLocal(relative) {
		name = relative
	}
	name = strings.Join(strings.Fields(name), " ")
	line, counted := 1, 0
	var write func(directives []directive, indent string) error
	write = func(directives []directive, indent string) error {
		for _, d := range directives {
			line, counted = line+strings.Count(text[counted:d.start], "\n"), d.start
			from := fmt.Sprintf("%s:%d", name, line)
			if d.inside != nil {
				fmt.Fprintf(out, "%s%s {%s\n", indent, d, program.OriginMark+from)
				if err := write(d.inside, indent+"    "); err != nil {
					return err
				}
				out.WriteString(indent + "}\n")
			} else if d.name != "include" {
				fmt.Fprintf(out, "%s%s;%s\n", indent, d, program.OriginMark+from)
			} else if err := in.include(out, d, from, indent); err != nil {
				return err
			}
		}
		return nil
	}
	return cmp.Or(err, write(directives, indent))
}

func (in *includer) include(out *strings.Builder, d directive, from, indent string) error {
	files, err := in.lookUp(d.arg())
	later := slices.Contains(stockFiles, strings.TrimPrefix(d.arg(), usualDir)) || strings.HasPrefix(d.arg(), certbotDir)
	if err != nil && later {
		fmt.Fprintf(out, "%s%s;%s\n", indent, d, program.OriginMark+from)
		return nil
	} else if err != nil {
		return fmt.Errorf("%s: %s: %w; put it there, or what is under %s in %s", from, d, err, usualDir, in.dirs[0])
	}
	for _, file := range files {
		if err := in.flatten(out, file, indent); err != nil {
			return err
		}
	}
	return nil
}

var confPath, prefixPath = regexp.MustCompile(`--conf-path=(\S+)`), regexp.MustCompile(`--prefix=(\S+)`)

func configured(s program.Spec, option *regexp.Regexp, usual string) string {
	if match := option.FindStringSubmatch(s.BuildInfo); match != nil {
		return match[1]
	}
	return usual
}

// installed is where this nginx has a path that is absolute, or relative to its prefix.
func installed(s program.Spec, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(configured(s, prefixPath, "/usr/local/nginx"), path)
	}
	if !strings.HasPrefix(path, s.Unpacked) {
		path = filepath.Join(s.Unpacked, path)
	}
	return path
}

// inline replaces each include that is left by its text, on the same line. It looks among this nginx's own files.
func inline(config string, s program.Spec) (_ string, changes []string, err error) {
	in := &includer{dirs: []string{filepath.Dir(installed(s, configured(s, confPath, "conf/nginx.conf"))), usualDir}}
	e := &editor{config: config}
	var visit func([]directive)
	visit = func(directives []directive) {
		for _, d := range directives {
			if visit(d.inside); d.name != "include" || err != nil {
				continue
			}
			var text string
			switch text, err = in.oneLine([]directive{d}); {
			case errors.Is(err, errNotFound) && strings.HasPrefix(d.arg(), certbotDir):
				e.remove(d, "this machine does not have it")
				err = nil
			case err != nil:
				err = fmt.Errorf("%s: %w", originOf(config, d), err)
			default:
				e.put(d.start, d.end, text)
			}
		}
	}
	visit(outline(config))
	return e.result(), e.changes, err
}

func (in *includer) oneLine(directives []directive) (string, error) {
	var parts []string
	for _, d := range directives {
		switch {
		case d.inside != nil:
			inside, err := in.oneLine(d.inside)
			if err != nil {
				return "", err
			}
			parts = append(parts, d.String(), "{", inside, "}")
		case d.name != "include":
			parts = append(parts, d.String()+";")
		default:
			files, err := in.lookUp(d.arg())
			if same := debianOnly[strings.TrimPrefix(d.arg(), usualDir)]; err != nil && same != "" {
				var text string
				text, err = in.oneLine(outline(same))
				parts = append(parts, text)
			}
			if err != nil {
				return "", fmt.Errorf("%s: %w, nor has this nginx one in %s; include a copy of it by its whole path", d, err, in.dirs[0])
			}
			for _, file := range files {
				_, included, err := in.read(file)
				text, nested := in.oneLine(included)
				if err := cmp.Or(err, nested); err != nil {
					return "", err
				}
				parts = append(parts, text)
			}
		}
	}
	return strings.Join(parts, " "), nil
}
