package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/tools/tooltest"
)

// shopRepo has an app in web/ whose build notes in $BUILT which version it saw.
// HEAD^ has version 1, HEAD has 2, and the working tree 3.
func shopRepo(t *testing.T) (web string) {
	t.Helper()
	repo := t.TempDir()
	for name, value := range map[string]string{"TMPDIR": t.TempDir(), "BUILT": filepath.Join(t.TempDir(), "built"),
		"GIT_CONFIG_GLOBAL": os.DevNull, "SB": tooltest.Servebench(t), "GIT_AUTHOR_NAME": "a", "GIT_COMMITTER_NAME": "a", "EMAIL": "a@example.com"} {
		t.Setenv(name, value)
	}
	script(t, repo, `git init -q . && mkdir web && cd web
		printf '#!/bin/sh\nexec "$SB" app hello\n' > start && chmod +x start
		echo 'apps: [{name: shop, command: ./made, build: "`+shopBuild+`"}]' > study.yaml
		git init -q lib && echo a > lib/part && git -C lib add . && git -C lib commit -qm a
		echo 1 > version && git add . 2>/dev/null && git commit -qm one
		echo b > lib/part && git -C lib commit -qam b
		echo 2 > version && git commit -qam two && echo 3 > version`)
	return filepath.Join(repo, "web")
}

const shopBuild = "cp start made && echo $(cat version lib/part) >> $BUILT"

func script(t *testing.T, dir, text string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", text)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", text, err, out)
	}
	return string(out)
}

func briefly(args ...string) []string {
	return append([]string{"--via", "direct", "-c", "2", "--budget", "400ms", "--warmup", "10ms", "--no-latency"}, args...)
}

func wantNoCopy(t *testing.T) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		left, _ := filepath.Glob(filepath.Join(os.TempDir(), "servebench-*"))
		if len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%v was left behind", left)
		}
	}
}

func TestBaseRacesACommitAgainstTheWorkingTree(t *testing.T) {
	long(t)
	for name, c := range map[string]struct {
		args     []string
		old, now string
	}{
		"flags":      {[]string{"--app", "./made", "--build", shopBuild, "--fail-if-slower", "99%"}, "base", "new"},
		"study file": {[]string{"study.yaml"}, "shop-base", "shop"},
		"namespace":  {[]string{"--app", "./made", "--build", shopBuild, "--name", "a", "--name", "b", "--kernel", "tuned"}, "a", "b"},
	} {
		t.Run(name, func(t *testing.T) {
			web := shopRepo(t)
			const gitFiles = "find ../.git lib/.git -type f -exec cksum {} + | sort"
			before := script(t, web, gitFiles)
			tr := compareIn(t, web, briefly(append(c.args, "--base", "HEAD^")...)...).start().exits(0)
			wantStatuses(t, tr.saved().Groups[0], c.old+"/direct ok", c.now+"/direct ok")
			if built := script(t, web, `cat "$BUILT"`); built != "1 a\n3 b\n" {
				t.Errorf("the builds saw %q, want the commit and then the working tree, once each", built)
			}
			if script(t, web, gitFiles) != before {
				t.Error("the repository changed")
			}
			if w := warningOf(tr.saved(), "same-program"); w.Code != "" {
				t.Error(w.Message)
			}
			wantNoCopy(t)
			exported := script(t, web, `"$SB" export run --contender `+c.old+` --out old; "$SB" export run --contender `+c.now+` --out now; cat now/* run/run.json`)
			wantText(t, exported, "as of HEAD^")
			if strings.Contains(exported, "servebench-tmp") {
				t.Errorf("the run or its export names the copy:\n%.3000s", exported)
			}
		})
	}
}

func TestBaseLeavesNoCopyAndResumesAtItsCommit(t *testing.T) {
	long(t)
	web := shopRepo(t)
	args := briefly("study.yaml", "--base", "HEAD^", "--budget", "1s")
	tr := compareIn(t, web, args...).start()
	if !tr.until(tr.booted(0)) {
		t.Fatalf("it ended early: %s", &tr.stderr)
	}
	_ = tr.cmd.Process.Signal(syscall.SIGKILL)
	tr.exits(-1)
	wantNoCopy(t)

	script(t, web, "git commit -qam three")
	wantText(t, compareIn(t, web, append(args, "--resume")...).start().exits(2).stderr.String(), "another study")
	script(t, web, "git reset -q HEAD^")
	if compareIn(t, web, append(args, "--resume")...).start().exits(0).saved().Partial {
		t.Error("the resumed run is not finished")
	}
}

func TestBaseSaysThatTheCopyLacksUntrackedFiles(t *testing.T) {
	web := shopRepo(t)
	script(t, web, "mkdir node_modules")
	tr := compareIn(t, web, briefly("--base", "HEAD", "--app", "ls node_modules && ./start", "--fail-if-slower", "5%")...).start().exits(1)
	wantText(t, tr.saved().Groups[0].Contenders[0].Reason, "copy of HEAD", "--build")
}

func TestBaseChecksItsInput(t *testing.T) {
	web := shopRepo(t)
	clones := t.TempDir()
	script(t, web, `git clone -q --depth 1 "file://$PWD/.." `+clones+`/shallow; cp -R .. `+clones+`/stale; cp -R .. `+clones+`/removed
		cd `+clones+`; rm -rf removed/web/lib stale/web/lib/.git; git init -q stale/web/lib`)
	for _, c := range []struct {
		dir  string
		args []string
		code int
		want string
	}{
		{web, []string{"--app", "./start"}, 0, "base/direct  as of HEAD^"},
		{web, []string{"--app", "docker run shop"}, 0, "may be the same program"},
		{clones + "/shallow/web", []string{"--app", "./start", "--base", "HEAD"}, 0, "No tracked file differs"},
		{clones + "/shallow/web", []string{"--app", "./start"}, 2, "shallow clone"},
		{clones + "/stale/web", []string{"--app", "./start"}, 2, "the submodule web/lib"},
		{clones + "/removed/web", []string{"--app", "./start"}, 2, "which the working tree lacks"},
		{clones, []string{"--app", "./start"}, 2, "not in a git working tree"},
		{web, []string{"--app", "./start", "--base", "nowhere"}, 2, `"nowhere" is not a commit`},
		{web, []string{"--app", "./start", "--base", ""}, 2, "it is empty"},
		{web, []string{"--app", "./made"}, 2, "nothing builds it"},
		{web, []string{"--app", "sh " + web + "/start"}, 2, "absolute path"},
		{web, []string{"--app", web + "/made", "--build", "true"}, 2, "the one program"},
		{web, []string{"--app", clones + "/made", "--build", "cp start " + clones + "/made"}, 2, "the one program"},
		{web, []string{"--app", helloApp}, 2, "this servebench"},
		{web, []string{"--app", "./start", "--app", "./start"}, 2, "give one app"},
		{web, []string{"--url", "http://127.0.0.1:1/"}, 2, "already runs"},
	} {
		tr := compareIn(t, c.dir, append([]string{"--dry-run", "--via", "direct", "--base", "HEAD^"}, c.args...)...).start().exits(c.code)
		wantText(t, tr.stdout.String()+tr.stderr.String(), c.want)
		if _, err := os.Stat(tr.file("")); err == nil {
			t.Errorf("%q made a run", c.args)
		}
	}
	wantNoCopy(t)
}
