package advise_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"mvdan.cc/sh/v3/shell"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

// These run the real binary on a small project of each kind, with the real servers.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// project copies one of testdata.
func project(t *testing.T, name string) string {
	dir := filepath.Join(t.TempDir(), "shop")
	must(t, os.CopyFS(dir, os.DirFS("testdata/"+name)))
	return dir
}

func in(t *testing.T, dir string, argv ...string) {
	t.Helper()
	_, err := tools.Run(t.Context(), dir, []string{"PYTHONDONTWRITEBYTECODE=1"}, argv...)
	must(t, err)
}

func servebench(t *testing.T, dir string, code int, args ...string) (stdout []byte, stderr string) {
	t.Helper()
	var said bytes.Buffer
	cmd := exec.Command(tooltest.Servebench(t), args...)
	cmd.Dir, cmd.Stderr = dir, &said
	if stdout, _ = cmd.Output(); cmd.ProcessState.ExitCode() != code {
		t.Fatalf("%q exits %d, want %d\n%s\n%.4000s", args, cmd.ProcessState.ExitCode(), code, &said, stdout)
	}
	return stdout, said.String()
}

func state(t *testing.T, dirs ...string) (files []string) {
	for _, dir := range dirs {
		must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil {
				info, _ := entry.Info()
				files = append(files, fmt.Sprint(path, info.Size(), info.ModTime()))
			}
			return err
		}))
	}
	return files
}

// advise runs small, and sees that the project and its environment stay as they were.
func advise(t *testing.T, dir string, args ...string) (run *record.Run, out string) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out whole searches")
	}
	watched := slices.DeleteFunc([]string{dir, os.Getenv("VIRTUAL_ENV")}, func(dir string) bool { return dir == "" })
	before, out := state(t, watched...), filepath.Join(t.TempDir(), "run")
	printed, _ := servebench(t, dir, 0, slices.Concat([]string{"advise", "--yes", "--json", "--out", out, "--budget", "2s", "--warmup", "200ms"}, args)...)
	must(t, json.Unmarshal(printed, &run))
	if !slices.Equal(before, state(t, watched...)) {
		t.Error("the project or its environment has changed")
	}
	return run, out
}

// example has the arguments of the guide's row for a kind of project.
func example(t *testing.T, kind string) []string {
	guide, err := os.ReadFile("../../docs/guide.md")
	must(t, err)
	args, err := shell.Fields(regexp.MustCompile("(?m)^\\| " + kind + "[^|]*\\| `servebench advise (.*?)`").FindStringSubmatch(string(guide))[1], nil)
	must(t, err)
	return args
}

// advised follows the guide, and then deploys the export.
func advised(t *testing.T, kind, dir, says string, args ...string) *record.Run {
	t.Helper()
	// A busy machine must not decide whether the objective is met.
	args = slices.Concat([]string{"--slo", "p90<2s"}, example(t, kind), args)
	if !slices.Contains(args, "--only") {
		args = append(args, "--no-drills")
	}
	run, out := advise(t, dir, args...)
	a := run.Advice
	if a.Best == nil || a.Rate.Estimate <= 0 || a.PeakMemoryBytes <= 0 || a.Export == "" || len(run.Tune.Trials) == 0 {
		t.Fatalf("%+v", a)
	}
	for _, trial := range run.Tune.Trials {
		if trial.RPS == 0 {
			t.Errorf("%s gave no figure: %s", trial.Name, trial.Reason)
		}
	}
	if body := deploy(t, dir, out, run); !strings.Contains(body, says) {
		t.Errorf("the export answers %.300q", body)
	}
	return run
}

func freeAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	return l.Addr().String()
}

// deploy does what the export says, with its system directories moved into a temporary one, and returns the answer.
func deploy(t *testing.T, dir, out string, run *record.Run) string {
	root, err := os.MkdirTemp("", "deploy") // short enough for a socket
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(root) })
	front, plan := freeAddress(t), run.Study.Groups[0]
	servebench(t, ".", 0, "export", out, "--listen", front, "--inherit-socket=false", "--out", root+"/export")
	moved := strings.NewReplacer("/opt/shop", dir, "/var/lib/shop", root, "/run/shop", root, "/var/log/nginx", root, "/var/cache", root, "/run/nginx.pid", root+"/pid",
		"user www-data;", map[bool]string{true: "user root;"}[os.Getuid() == 0], "127.0.0.1:9000", "@APP@", "--port 9000", "--port @PORT@", "=9000", "=@PORT@")
	app := freeAddress(t)
	texts := map[string]string{}
	files, _ := os.ReadDir(root + "/export")
	for _, file := range files {
		data, _ := os.ReadFile(root + "/export/" + file.Name())
		texts[file.Name()] = strings.NewReplacer("@APP@", app, "@PORT@", strings.TrimPrefix(app, "127.0.0.1:")).Replace(moved.Replace(string(data)))
		must(t, os.WriteFile(filepath.Join(root, file.Name()), []byte(texts[file.Name()]), 0o644))
	}
	readme := strings.Join(strings.Fields(texts["README.txt"]), " ")
	for _, step := range regexp.MustCompile(`(?:must be there|the build wrote): (.*?) (?:- |Install, as)`).FindAllStringSubmatch(readme, -1) {
		if !strings.HasPrefix(step[1], "php-fpm") {
			in(t, dir, "sh", "-c", strings.ReplaceAll(step[1], "{dir}", root))
		}
	}
	bin, _ := tools.BinDir()
	env := append(os.Environ(), "PYTHONDONTWRITEBYTECODE=1", "PATH="+os.Getenv("PATH")+":"+bin)
	if php, err := tools.Find("php-fpm"); err == nil && os.Symlink(php, root+"/php-fpm") == nil {
		env[len(env)-1] += ":" + root
	}
	for _, line := range regexp.MustCompile(`(?m)^Environment=(.*)$`).FindAllStringSubmatch(texts["shop.service"], -1) {
		env = append(env, strings.Trim(line[1], `"`))
	}
	command, err := strconv.Unquote(regexp.MustCompile(`(?m)^ExecStart=/bin/sh -c (.*)$`).FindStringSubmatch(texts["shop.service"])[1])
	must(t, err)
	for _, argv := range [][]string{{"sh", "-c", strings.ReplaceAll(command, "$$", "$")}, {tooltest.Need(t, "nginx"), "-e", "stderr", "-p", root, "-c", root + "/nginx.conf", "-g", "daemon off;"}} {
		var log bytes.Buffer
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir, cmd.Env, cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = dir, env, &log, &syscall.SysProcAttr{Setpgid: true}, time.Second
		must(t, cmd.Start())
		defer func() {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			_ = cmd.Wait()
			t.Logf("%.80s: %s", argv[len(argv)-1], &log)
		}()
	}
	var body []byte
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if response, err := http.Get("http://" + front + plan.Request.Path); err == nil {
			body, _ = io.ReadAll(response.Body)
			if response.Body.Close(); response.StatusCode == http.StatusOK {
				break
			}
		}
	}
	return string(body)
}

func warned(run *record.Run, code string) bool {
	return slices.ContainsFunc(run.Warnings, func(w record.Warning) bool { return w.Code == code })
}

func TestPython(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out whole searches")
	}
	venv := filepath.Join(t.TempDir(), "venv")
	in(t, ".", tooltest.Need(t, "python3"), "-m", "venv", venv)
	in(t, ".", venv+"/bin/python", "-m", "pip", "install", "--quiet", "django==5.2.20", "flask==3.1.3", "fastapi==0.170.4")
	t.Setenv("VIRTUAL_ENV", venv)

	t.Run("an app that waits gets threads", func(t *testing.T) {
		dir := project(t, "flask")
		must(t, os.WriteFile(dir+"/gunicorn.conf.py", []byte("threads = 4 * 8\naccesslog = 'access.log'\n"), 0o644))
		run := advised(t, "Flask", dir, "waited", "--only", "restart", "--budget", "8s")
		if a := run.Advice; a.Outcome != "winner" || len(a.Tried) != 4 || run.Tune.Gain.Low < 3 || a.PeakMemoryBytes > 256<<20 || len(run.Drills) != 1 {
			t.Errorf("%+v", a)
		}
	})
	t.Run("Django", func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "shop")
		must(t, os.Mkdir(dir, 0o755))
		in(t, dir, venv+"/bin/django-admin", "startproject", "shop", ".")
		if run := advised(t, "Django", dir, "Django site admin"); !warned(run, "debug-mode") || len(run.Advice.Tried) != 4 {
			t.Errorf("tried %v, and warned of %v", run.Advice.Tried, run.Warnings)
		}
	})
	t.Run("FastAPI", func(t *testing.T) {
		if run := advised(t, "FastAPI", project(t, "fastapi"), "hello", "--slo", "p90<2s"); len(run.Advice.Tried) != 3 {
			t.Errorf("tried %v", run.Advice.Tried)
		}
	})
	t.Run("an app that does not start says why, once", func(t *testing.T) {
		dir := project(t, "flask")
		must(t, os.WriteFile(dir+"/app.py", []byte("import flask\nimport no_such_thing\napp = flask.Flask(__name__)\n"), 0o644))
		stdout, stderr := servebench(t, dir, 1, "advise", "--yes", "--out", t.TempDir())
		if n := strings.Count(string(stdout)+stderr, "ModuleNotFoundError: No module named 'no_such_thing'"); n != 1 {
			t.Errorf("%d times in\n%s\n%s", n, stdout, stderr)
		}
	})
}

func TestNode(t *testing.T) {
	run := advised(t, "Express", project(t, "node"), "production")
	if !slices.ContainsFunc(run.Tune.Trials, func(trial record.Trial) bool { return trial.Settings["processes"] != "" }) {
		t.Errorf("no cluster among %+v", run.Tune.Trials)
	}
}

func TestPHP(t *testing.T) { advised(t, "PHP", project(t, "php"), "/items/1 cached") }

func TestRack(t *testing.T) { advised(t, "Rails", project(t, "rack"), "production") }

func TestGo(t *testing.T) {
	dir := project(t, "go")
	must(t, os.Rename(dir+"/go.mod.txt", dir+"/go.mod"))
	advised(t, "Go", dir, "hello")
}

func TestJar(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out whole searches")
	}
	dir := project(t, "jar")
	in(t, dir, tooltest.Need(t, "javac"), "-Xlint:all", "-Werror", "-d", "classes", "Shop.java")
	in(t, dir, tooltest.Need(t, "java"), "-m", "jdk.jartool/sun.tools.jar.Main", "--create", "--file", "shop.jar", "--main-class", "Shop", "-C", "classes", ".")
	advised(t, "Spring Boot", dir, "hello")
}

func TestAGoalThatNothingMeets(t *testing.T) {
	for miss, goal := range map[string][]string{"needs a cap of": {"--memory", "2Mi"}, "even at": {"--slo", "p50<1us"}} {
		run, out := advise(t, project(t, "php"), goal...)
		if a := run.Advice; a.Outcome != "unmet" || a.Best == nil || !strings.Contains(a.Summary, miss) || a.Export != "" || len(run.Drills) > 0 {
			t.Errorf("%+v", a)
		}
		servebench(t, ".", 1, "export", out, "--out", t.TempDir())
	}
}

func TestASettingThatOutgrowsTheCapGivesWay(t *testing.T) {
	// All but the slowest leak, and pass the cap once they have served for a few seconds.
	recipe := filepath.Join(t.TempDir(), "own.yaml")
	must(t, os.WriteFile(recipe, []byte(`entries: [{files: [config.ru], entry: a}]
settings: {n: {default: 8, values: [1, 9]}}
servers: [{name: a, settings: [n], command: '{servebench} app hello --sleep 5ms --workers {{.n}} {{if ne .n "1"}}--leak 30000{{end}}'}]`), 0o644))
	run, _ := advise(t, project(t, "rack"), "--recipe", recipe, "--no-drills", "--slo", "p90<2s", "--memory", "90Mi")
	if a := run.Advice; a.Outcome != "winner" || a.Best.Settings["n"] != "1" || a.PeakMemoryBytes > 90<<20 {
		t.Errorf("%+v", a)
	}
}

func TestAServerThatDoesNotStartIsNamed(t *testing.T) {
	recipe := filepath.Join(t.TempDir(), "own.yaml")
	must(t, os.WriteFile(recipe, []byte("like: php\nservers: [{name: other, command: exit 7, speaks: fcgi-unix}]"), 0o644))
	if run, _ := advise(t, project(t, "php"), "--recipe", recipe, "--no-drills", "--slo", "p90<2s"); !warned(run, "server-left-out") || len(run.Advice.Tried) != 1 {
		t.Errorf("tried %v, and warned of %v", run.Advice.Tried, run.Warnings)
	}
}

func TestANodeAppThatThrowsShowsItsError(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "server.js"), []byte(`throw new Error("no " + "database")`), 0o644))
	printed, _ := servebench(t, dir, 1, "advise", "--yes", "--recipe", "node", "--entry", "server.js", "--out", filepath.Join(t.TempDir(), "run"))
	if strings.Count(string(printed), "Error: no database") != 1 {
		t.Errorf("%s", printed)
	}
}

func TestNothingRunsUnasked(t *testing.T) {
	dir := project(t, "flask")
	before := state(t, dir)
	for command, further := range map[string][]string{"advise": nil, "advise --via caddy-http --limits replicas=2": {"cannot reach uwsgi", "limits replicas=2"}} {
		_, said := servebench(t, dir, 2, strings.Fields(command)...)
		for _, want := range append(further, "Flask project", "-m gunicorn", "granian==", "database", "--yes") {
			if !strings.Contains(said, want) || !slices.Equal(before, state(t, dir)) {
				t.Errorf("%q is missing from %s, or the project has changed", want, said)
			}
		}
	}
	for want, args := range map[string][]string{
		"512Mi": {"--memory", "512"}, "gunicorn, granian": {"--server", "puma"}, "use tune": {"--app", "x"}, "no setting": {"--from", "server=uvicorn,threads=2"},
		"one via": {"--via", "nginx-http", "--nginx-conf", "site.conf"}, "--recipe docker": {"--runner", "docker"},
		"--from tls=true": {"--server", "uwsgi", "--via", "nginx-tls"}, "one copy": {"--limits", "replicas=2", "--fail-on-loss"},
	} {
		if _, said := servebench(t, dir, 2, append([]string{"advise", "--yes"}, args...)...); !strings.Contains(said, want) {
			t.Errorf("%q: %s", args, said)
		}
	}
}

func TestInitWritesAStudyThatRuns(t *testing.T) {
	dir := project(t, "php")
	servebench(t, dir, 0, "init")
	if plan, _ := servebench(t, dir, 0, "compare", "study.yaml", "--dry-run"); !strings.Contains(string(plan), "php-fpm --nodaemonize") {
		t.Errorf("%s", plan)
	}
	if testing.Short() {
		return
	}
	var run record.Run
	printed, _ := servebench(t, dir, 0, "compare", "study.yaml", "--budget", "1s", "--json")
	must(t, json.Unmarshal(printed, &run))
	for _, c := range run.Groups[0].Contenders {
		if c.Status != record.StatusOK {
			t.Errorf("%s is %s: %s", c.Name, c.Status, c.Reason)
		}
	}
}

func TestTuneSearchesKnobsTogetherWithinAnObjective(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out whole searches")
	}
	// Neither knob helps alone.
	app := "exec {servebench} app hello --sleep 10ms --workers $(( {A} < {B} ? {A} : {B} ))"
	var run record.Run
	printed, _ := servebench(t, t.TempDir(), 0, "tune", "--app", app, "--via", "direct", "--knob", "A=1,8", "--knob", "B=1,8", "--search", "knobs", "--slo", "p90<1s", "--budget", "8s", "--json")
	must(t, json.Unmarshal(printed, &run))
	if tune := run.Tune; tune.Outcome != "gain" || tune.Changes["A"] == "" || tune.Changes["B"] == "" || tune.Goal.Rate == nil {
		t.Errorf("%+v", tune)
	}
}
