package recipes

import (
	"archive/zip"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// tree writes pairs of a name and a text.
func tree(t testing.TB, pairs ...string) string {
	dir := filepath.Join(t.TempDir(), "my [app]")
	for i := 0; i < len(pairs); i += 2 {
		path := filepath.Join(dir, pairs[i])
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(pairs[i+1]), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func jar(manifest string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	file, _ := archive.Create("META-INF/MANIFEST.MF")
	fmt.Fprint(file, manifest)
	archive.Close()
	return out.String()
}

func open(t *testing.T, entry string, pairs ...string) (*Project, error) {
	t.Helper()
	all, err := All()
	if err != nil {
		t.Fatal(err)
	}
	return Open(tree(t, pairs...), all, entry)
}

const goMain = "package main\n\nfunc main() {}\n"

var django = []string{"manage.py", "import django", "shop/wsgi.py", "application = get_wsgi_application()"}

var projects = map[string][]string{
	"django shop.wsgi:application": append([]string{"package.json", `{"scripts": {"start": "webpack"}}`, ".venv/x/wsgi.py", "get_wsgi_application"}, django...),
	"flask app:web":                {"app.py", "\ufeffimport flask\r\nweb = flask.Flask(__name__)\r\n", "test_app.py", "app = Flask(1)"},
	"flask shop:create_app()":      {"shop/__init__.py", "from flask import Flask\n\ndef create_app():\n    app = Flask(__name__)"},
	"flask wsgi:app":               {"wsgi.py", "app = create_app()", "shop/__init__.py", "from flask import Flask\n\ndef create_app():\n    app = Flask(__name__)"},
	"fastapi app.main:api":         {"app/main.py", "api: FastAPI = FastAPI()"},
	"fastapi main:app":             {"main.py", "v1 = FastAPI()\napp = FastAPI()"},
	"go .":                         {"go.mod", "", "main.go", goMain, "cmd/tool/main.go", goMain},
	"go ./cmd/api":                 {"go.mod", "", "lib.go", "package lib", "gen.go", "//go:build ignore\n\n" + goMain, "cmd/api/main.go", goMain},
	"node ./bin/www":               {"package.json", `{"scripts": {"start": "NODE_ENV=x node ./bin/www"}}`, "app.js", "app.listen(1)"},
	"node server.js":               {"package.json", "{}", "server.js", "app.listen(1)"},
	"php public/index.php":         {"public/index.php", "", "index.php", ""},
	"docker Dockerfile":            {"Dockerfile", "FROM scratch", "Containerfile", "", "Cargo.toml", ""},
	"rack config.ru":               {"config.ru", "", "Gemfile", "", "Dockerfile", ""},
	"jar target/my shop.jar":       {"target/my shop.jar", jar("Main-Class: A\r\n"), "target/lib.jar", jar(""), "target/bad.jar", "no zip"},
}

func TestEachKindIsRecognisedAndStartsWithEveryValue(t *testing.T) {
	for want, files := range projects {
		p, err := open(t, "", files...)
		if err != nil || p.Name+" "+p.Entry != want {
			t.Errorf("want %s, got %+v, %v", want, p, err)
			continue
		}
		for _, server := range p.Servers {
			for _, setting := range server.Settings {
				values, err := p.Values(setting, Machine{Cores: 4, Memory: 1 << 30})
				seen := map[string]bool{}
				for _, value := range values {
					start, err := p.Start(server.Name, map[string]string{setting: value})
					if seen[fmt.Sprint(start.Command, start.Env, start.Files)] = true; err != nil || strings.Contains(start.Command, "\n") {
						t.Errorf("%s: %s=%s: %q, %v", want, setting, value, start.Command, err)
					}
				}
				if err != nil || len(values) < 2 || len(seen) != len(values) {
					t.Errorf("%s on %s: %s has %q, of which %d differ: %v", want, server.Name, setting, values, len(seen), err)
				}
			}
		}
	}
}

func TestADirectoryThatIsNoOneApp(t *testing.T) {
	two := []string{"go.mod", "", "cmd/a/main.go", goMain, "cmd/b/main.go", goMain, "config.ru", ""}
	for want, files := range map[string][]string{
		"manage.py and the app in */wsgi.py": {"README", ""},
		"--recipe and --entry":               {"README", ""},
		"below it: api (Rack), web (PHP)":    {"api/config.ru", "", "web/sub/x", "", "web/public/index.php", "", "node_modules/config.ru", ""},
		"--recipe go --entry ./cmd/b":        two,
		"cannot stand in a command":          {"a;b.jar", jar("Main-Class: A")},
	} {
		if _, err := open(t, "", files...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if p, err := open(t, "./cmd/b", two...); err != nil || p.Name != "go" {
		t.Errorf("with an entry: %+v, %v", p, err)
	}
	if p, err := open(t, "Dockerfile", "Dockerfile", "", "config.ru", ""); err != nil || p.Name != "docker" {
		t.Errorf("with a Dockerfile as the entry: %+v, %v", p, err)
	}
	if p, err := open(t, "server.js", "Dockerfile", ""); err == nil || !strings.Contains(err.Error(), "--recipe") {
		t.Errorf("an entry is taken for a Dockerfile: %+v, %v", p, err)
	}
}

func TestWhatTheProjectRunsToday(t *testing.T) {
	for want, files := range map[string][]string{
		"gunicorn map[] ": {"Procfile", "# web: uwsgi --processes 9"},
		"gunicorn map[threads:2 workers:4] Procfile":   {"Procfile", "web: gunicorn -w 4 shop.wsgi", "gunicorn.conf.py", "workers = 9\nthreads = 2", "uwsgi.ini", "threads = 7"},
		"uwsgi map[workers:3] uwsgi.ini":               {"uwsgi.ini", "processes = 3\n; threads = 7"},
		"gunicorn map[threads:8 workers:4] Dockerfile": {"Dockerfile", "RUN curl -w 30\nCMD [\"gunicorn\", \"--workers\", \"4\", \\\n \"--threads=8\", \"-k\", \"uvicorn.Worker\"]"},
		"gunicorn map[workers:8] Dockerfile":           {"Dockerfile", "ENV WEB_CONCURRENCY=8\nCMD gunicorn shop.wsgi"},
		"uwsgi map[] Dockerfile":                       {"Dockerfile", "ENV WEB_CONCURRENCY=8\nCMD uwsgi"},
		"gunicorn map[] Procfile":                      {"Procfile", "web: gunicorn shop.wsgi", "dev.sh", "WEB_CONCURRENCY=7"},
		"gunicorn map[] Dockerfile":                    {"Dockerfile", "ENV WEB_CONCURRENCY=8\nCMD gunicorn", "gunicorn.conf.py", "workers = cpu_count()"},
		"gunicorn map[] gunicorn.conf.py":              {"gunicorn.conf.py", "workers = 2 * cpu_count() + 1"},
		"uvicorn map[] requirements.txt":               {"requirements.txt", "uvicorn[standard]"},
	} {
		p, _ := open(t, "", append(files, django...)...)
		if today := p.InUse(); fmt.Sprintf("%s %v %s", today.Server, today.Settings, today.File) != want {
			t.Errorf("want %s, got %+v", want, today)
		}
	}
}

func TestDebugModeIsFound(t *testing.T) {
	for text, want := range map[string]int{"DEBUG = True": 1, "DEBUG = False\n# DEBUG = True": 0} {
		if p, _ := open(t, "", append([]string{"shop/settings.py", text}, django...)...); len(p.DebugFiles()) != want {
			t.Errorf("%q: %v", text, p.DebugFiles())
		}
	}
}

func TestASettingStaysAWord(t *testing.T) {
	p, _ := open(t, "", django...)
	for _, settings := range []map[string]string{{"workers": "1; id"}, {"workers": "--reload"}, {"heap": "1"}} {
		if start, err := p.Start("gunicorn", settings); err == nil {
			t.Errorf("%v gives %s", settings, start.Command)
		}
	}
}

func TestTheManualsRecipeAsTheUsersOwn(t *testing.T) {
	manual, _ := os.ReadFile("../../docs/advice.md")
	text := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(string(manual))[1]
	home := tree(t, "servebench/recipes/bottle.yaml", text, "Library/Application Support/servebench/recipes/bottle.yaml", text)
	t.Setenv("XDG_CONFIG_HOME", home)
	t.Setenv("HOME", home)
	p, err := open(t, "", "web.py", "app = Bottle()")
	if err != nil || p.Title != "Bottle" || p.Entry != "web:app" || len(p.Servers) != 4 {
		t.Errorf("%+v, %v", p, err)
	}
}

func TestABadRecipeNamesItsFault(t *testing.T) {
	for want, text := range map[string]string{
		"it is empty":           "",
		"line 2":                "like: go\nserver: []",
		"needs entries":         "title: A",
		"missing closing )":     "like: go\nmarks: [{files: [a], matching: '('}]",
		"NAME==VERSION":         "like: flask\nservers: [{name: a, command: a, pip: [--index-url=x]}]",
		"plain name for each":   "like: go\nservers: [{name: a, command: a, files: {../x: y}}]",
		"under settings":        "like: go\nservers: [{name: a, command: a, settings: [b]}]",
		"there is no recipe":    "like: cobol",
		"cannot name a setting": "like: go\nsettings: {entry: {}}",
	} {
		if _, err := Load(filepath.Join(tree(t, "r.yaml", text), "r.yaml")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

// usable says nothing of a recipe that is refused. One that is taken has a server to start.
func usable(t *testing.T, data []byte) {
	if r, err := parse("r", data); err == nil {
		_, _ = (&Project{Recipe: r, Dir: t.TempDir(), texts: map[string]string{}}).Start(r.Servers[0].Name, nil)
		if r.Servers[0].Command+r.Servers[0].Image == "" {
			t.Errorf("no command in %q", data)
		}
	}
}

func TestDamagedRecipes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range Names() {
		whole, _ := builtIn.ReadFile("builtin/" + name + ".yaml")
		for range min(len(whole), 40) {
			from := random.IntN(len(whole))
			usable(t, append(whole[:from:from], whole[min(len(whole), from+random.IntN(60)):]...))
		}
	}
}

func FuzzRecipe(f *testing.F) {
	whole, _ := builtIn.ReadFile("builtin/php.yaml")
	f.Add(whole)
	f.Fuzz(usable)
}
