package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// tree writes files, with a cgroup.procs in each directory that lacks one.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text+"\n"), 0o600))
		procs, opened := os.OpenFile(filepath.Join(filepath.Dir(path), "cgroup.procs"), os.O_CREATE, 0o600)
		if err := errors.Join(err, opened, procs.Close()); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func mount(top, at, kind, options string) string {
	return fmt.Sprintf("30 25 0:26 %s %s rw,nosuid shared:4 - %s cgroup rw,%s\n", top, at, kind, options)
}

func TestWhereAGroupIs(t *testing.T) {
	v1 := mount("/", "/c/cpuset", "cgroup", "cpuset") + mount("/", "/c/both", "cgroup", "cpu,cpuacct") + mount("/", "/c/memory", "cgroup", "memory") + mount("/", "/c/unified", "cgroup2", "nsdelegate")
	for _, test := range []struct {
		membership, mounts string
		want               Group
	}{
		{"0::/a/b", mount("/", "/c", "cgroup2", "x"), Group{"/c/a/b", "/c/a/b", "/c/a/b"}},
		{"5:memory:/x\n4:cpu,cpuacct:/y:z\n3:cpuset:/\n0::/u", v1, Group{"/c/both/y:z", "/c/both/y:z", "/c/memory/x"}},
		{"1:memory:/docker/1", mount("/docker/1", "/c/memory", "cgroup", "memory"), Group{Memory: "/c/memory"}},
		{"1:memory:/docker/12", mount("/docker/1", "/c/memory", "cgroup", "memory"), Group{}},
		{"0::/../other", mount("/", "/c", "cgroup2", "x"), Group{}},
		{"0::/", mount("/../..", "/c", "cgroup2", "x"), Group{}},
		{"", "", Group{}},
	} {
		if got := locate(test.membership, test.mounts); got != test.want {
			t.Errorf("%q: got %+v, want %+v", test.membership, got, test.want)
		}
	}
}

func TestBothVersionsReadAlike(t *testing.T) {
	const stat = "nr_periods 40\nnr_throttled 30\n"
	for _, files := range []map[string]string{
		{"cpu.max": "25000 100000", "memory.max": "max", "a/cpu.max": "150000 100000", "a/memory.max": "4096", "a/cpu.stat": "usage_usec 7000\n" + stat,
			"a/memory.events": "oom 3\noom_kill 1\noom_group_kill 0", "a/cgroup.procs": "5", "a/b/cgroup.procs": "6\n7"},
		{"cpu.cfs_quota_us": "25000", "cpu.cfs_period_us": "100000", "memory.limit_in_bytes": "9223372036854771712", "a/cpu.cfs_quota_us": "75000", "a/cpu.cfs_period_us": "50000",
			"a/memory.limit_in_bytes": "4096", "a/cpuacct.usage": "7000000", "a/cpu.stat": stat, "a/memory.oom_control": "oom_kill_disable 0\noom_kill 1", "a/cgroup.procs": "5", "a/b/cgroup.procs": "6\n7"},
	} {
		root := tree(t, files)
		g, top := Group{root + "/a", root + "/a", root + "/a"}, Group{root, root, root}
		got := fmt.Sprint(g.Limits(), g.Tightest(), top.Limits(), g.Used(), g.Stats(), g.OutOfMemory(), top.OutOfMemory(), g.Processes())
		if want := fmt.Sprint(Limits{1.5, 4096}, Limits{0.25, 4096}, Limits{0.25, 0}, 7*time.Millisecond, Stats{40, 30}, true, false, []int{5, 6, 7}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLimitsMatchOnlyWithinRounding(t *testing.T) {
	asked := Limits{0.125, 100_000_000}
	for found, want := range map[Limits]bool{{0.12501, 99_999_744}: true, {0.12, 100_000_000}: false, {0, 100_000_000}: false, {0.125, 0}: false, {0.25, 100_000_000}: false} {
		if found.Matches(asked) != want {
			t.Errorf("%v: want %v", found, want)
		}
	}
}

func TestVersion2GetsItsOwnFiles(t *testing.T) {
	root := tree(t, map[string]string{"cgroup.controllers": "cpu memory", "app/cpu.max": "", "app/memory.max": "", "app/memory.swap.max": "max"})
	o := Order{Name: "app", Limits: Limits{0.07, 1 << 26}, Maker: Maker{Parent: Group{root, root, root}}}
	if err := errors.Join(o.setCPU(), o.setMemory()); err != nil || o.Group().Limits() != o.Limits || read(root, "app/memory.swap.max") != "0" || len(o.dirs()) != 1 {
		t.Errorf("%v in %v: %v", o.Group().Limits(), o.dirs(), err)
	}
	o.Parent = Group{}
	if prefix, err := o.Make(); err != nil || !slices.Contains(prefix, "--property=CPUQuota=7.0%") || !slices.Contains(prefix, "--property=MemoryMax=67108864") {
		t.Errorf("systemd gets %q, %v", prefix, err)
	}
}

func TestAGroupThatOthersShareIsLeftAlone(t *testing.T) {
	root := tree(t, map[string]string{"cgroup.procs": "5\n6", "servebench/cgroup.procs": ""})
	g := Group{root, root, root}
	if err := g.vacate(func(pid int) bool { return pid == 5 }); err == nil || !strings.Contains(err.Error(), "other programs share") || read(root, "servebench/cgroup.procs") != "" {
		t.Errorf("got %v", err)
	}
	if err := g.vacate(func(int) bool { return true }); err != nil || read(root, "servebench/cgroup.procs") != "6" {
		t.Errorf("got %v", err)
	}
}
