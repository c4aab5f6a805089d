package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/tools/tooltest"
)

func pages(t *testing.T) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob("../../docs/*.md")
	texts := map[string]string{}
	for _, path := range append(paths, "../../README.md") {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[path] = string(data)
	}
	return texts
}

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	fencedBlock  = regexp.MustCompile("(?s)```.*?```")
	prompt       = regexp.MustCompile(`(?m)^\$ (.*)$`)
	link         = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor  = regexp.MustCompile(`[^\w -]`)
)

// A page's console examples run in order, in one empty directory.
func TestDocsExamplesRun(t *testing.T) {
	long(t)
	path := "PATH=" + filepath.Dir(tooltest.Servebench(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	replayed := 0
	for page, text := range pages(t) {
		dir := t.TempDir()
		for _, block := range consoleBlock.FindAllStringSubmatch(text, -1) {
			for _, line := range prompt.FindAllStringSubmatch(strings.ReplaceAll(block[1], "\\\n", ""), -1) {
				cmd := exec.Command("sh", "-c", line[1])
				cmd.Dir, cmd.Env = dir, append(os.Environ(), path)
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Errorf("%s: %s: %v\n%s", page, line[1], err, out)
				}
				replayed++
			}
		}
	}
	if replayed == 0 {
		t.Error("no example was found")
	}
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	texts := pages(t)
	for page, text := range texts {
		for _, m := range link.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			_, err := os.Stat(target)
			found := err == nil && m[2] == ""
			for _, h := range heading.FindAllStringSubmatch(texts[target], -1) {
				found = found || strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == m[2]
			}
			if !found {
				t.Errorf("%s: the link %s leads nowhere", page, m[0])
			}
		}
	}
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	servebench := tooltest.Servebench(t)
	output := func(args ...string) string {
		out, err := exec.Command(servebench, args...).Output()
		if err != nil {
			t.Fatalf("%v: %v", args, err)
		}
		return string(out)
	}
	_, listing, _ := strings.Cut(output("--help"), "Available Commands:\n")
	listing, _, _ = strings.Cut(listing, "\n\n")
	wantText(t, listing, "compare", "load", "report", "diff", "capacity", "tune", "soak", "doctor", "init", "suites", "export")
	for line := range strings.Lines(listing) {
		if name := strings.Fields(line)[0]; name != "help" {
			wantText(t, output(name, "--help"), "Examples:\n")
		}
	}
	if help := output("setup", "--help") + output("__complete", "setup", ""); !strings.Contains(help, "haproxy") || strings.Contains(help, "lint") || strings.Contains(help, "chromium") {
		t.Errorf("setup offers a tool for tests, or none for users:\n%s", help)
	}
	wantText(t, output("--version"), "servebench")
	wantText(t, output("__complete", "compare", "--via", ""), "nginx-fcgi-unix")
}
