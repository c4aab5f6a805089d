// Package examples_test keeps the files in this directory working.
package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/servebench/servebench/internal/tools/tooltest"
)

const gateFile = "github-actions-gate.yml"

func TestGatePassesActionlint(t *testing.T) {
	lint := exec.Command(tooltest.Need(t, "actionlint"), gateFile)
	if out, err := lint.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// userApp takes a millisecond a request, and the slow build twenty.
const userApp = `package main

import ("net/http"; "os"; "time")

func main() {
	http.ListenAndServe("127.0.0.1:"+os.Args[2], http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		time.Sleep(1 * time.Millisecond)
	}))
}
`

func TestGateStepsFailASlowChange(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out whole races")
	}
	var workflow struct {
		Jobs map[string]struct {
			Env   map[string]string
			Steps []struct{ Name, Run string }
		}
	}
	text, err := os.ReadFile(gateFile)
	if err == nil {
		err = yaml.Unmarshal(text, &workflow)
	}
	if err != nil {
		t.Fatal(err)
	}
	repo, temp := t.TempDir(), t.TempDir()
	env := os.Environ()
	for name, value := range workflow.Jobs["gate"].Env {
		env = append(env, name+"="+value)
	}
	env = append(env, "BUDGET=4s", "RUNNER_TEMP="+temp, "GITHUB_STEP_SUMMARY="+temp+"/summary", "APP="+userApp,
		"PATH="+filepath.Dir(tooltest.Servebench(t))+":"+os.Getenv("PATH"), "GIT_CONFIG_GLOBAL="+os.DevNull)
	scripts := map[string]string{"Make a pull request": `
		git init -q . && git config user.name test && git config user.email test@example.com
		go mod init app && echo "$APP" > main.go && git add . && git commit -qm base
		echo "$APP" | sed 's/Sleep(1/Sleep(20/' > main.go && git commit -qam slower`}
	for _, step := range workflow.Jobs["gate"].Steps {
		scripts[step.Name] = step.Run
	}
	for _, step := range []struct {
		name string
		code int
	}{{"Make a pull request", 0}, {"Race them", 3}, {"Write the job summary", 0}} {
		cmd := exec.Command("sh", "-ec", scripts[step.name])
		cmd.Dir, cmd.Env = repo, env
		if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != step.code {
			t.Fatalf("%s: %v, want exit code %d\n%s", step.name, err, step.code, out)
		}
	}
	if summary, _ := os.ReadFile(temp + "/summary"); !strings.Contains(string(summary), "new/direct") || !strings.Contains(string(summary), "failed") {
		t.Errorf("the summary does not tell of the failed gate:\n%s", summary)
	}
}
