package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Period is how often a quota refills. Docker, Kubernetes and systemd all have the kernel's default.
const Period = 100 * time.Millisecond

// Order is a group to make for one program.
type Order struct {
	Name string
	Limits
	Maker
}

// Maker is below which group others are made. Without one, systemd makes each as a scope, with these further options.
type Maker struct {
	Parent  Group
	Options []string
}

// NewerOptions keep systemd from ending a whole scope for one process's lack of memory, and from filling in a command's
// dollar signs. A version that does not know one does not do that either.
var NewerOptions = []string{"--property=OOMPolicy=continue", "--expand-environment=no"}

// Parent is the group below which this process may make others with a quota and a cap.
//
// Under version 2 a group that hands controllers down may hold no process. So where ours holds
// only those for which ours is true, they move to a group below it, which goes when it does.
func Parent(ours func(pid int) bool) (Group, error) {
	g := Own()
	if g.CPU == "" || g.Memory == "" {
		return Group{}, errors.New("this system shows no cgroups")
	}
	const writable = 2
	for _, dir := range []string{g.CPU, g.Memory} {
		if err := syscall.Access(dir, writable); err != nil {
			return Group{}, fmt.Errorf("%s cannot be written to (%w)", dir, err)
		}
	}
	if !g.unified() {
		return g, nil
	}
	if has := strings.Fields(read(g.CPU, "cgroup.controllers")); !slices.Contains(has, "cpu") || !slices.Contains(has, "memory") {
		return Group{}, fmt.Errorf("%s lacks the cpu or the memory controller", g.CPU)
	}
	// Only the real top has no type, and it is exempt.
	if read(g.CPU, "cgroup.type") != "" {
		if err := g.vacate(ours); err != nil {
			return Group{}, err
		}
	}
	if err := write(g.CPU, "cgroup.subtree_control", "+cpu +memory"); err != nil {
		return Group{}, err
	}
	return g, nil
}

func (g Group) unified() bool {
	_, err := os.Stat(filepath.Join(g.CPU, "cgroup.controllers"))
	return err == nil
}

func (g Group) vacate(ours func(pid int) bool) error {
	pids := strings.Fields(read(g.CPU, "cgroup.procs"))
	if slices.ContainsFunc(pids, func(pid string) bool { return !ours(int(number(pid))) }) {
		return fmt.Errorf("other programs share %s, so it can have no limited groups below it", g.CPU)
	}
	leaf := filepath.Join(g.CPU, "servebench")
	err := os.MkdirAll(leaf, 0o755)
	for _, pid := range pids {
		err = cmp.Or(err, write(leaf, "cgroup.procs", pid))
	}
	return err
}

// Group is where the order's limits will be, unless systemd is to choose that.
func (o Order) Group() (g Group) {
	if o.CPU > 0 && o.Parent.CPU != "" {
		g.CPU = filepath.Join(o.Parent.CPU, o.Name)
	}
	if o.Memory > 0 && o.Parent.Memory != "" {
		g.Memory = filepath.Join(o.Parent.Memory, o.Name)
	}
	return g
}

func (o Order) dirs() []string {
	g := o.Group()
	return slices.DeleteFunc(slices.Compact([]string{g.CPU, g.Memory}), func(dir string) bool { return dir == "" })
}

// Make returns the words to put before a command, so that it is in the group from its first instruction.
// The caller calls Remove, also after an error.
func (o Order) Make() (prefix []string, _ error) {
	if o.Parent == (Group{}) {
		return o.Scope(), nil
	}
	for _, dir := range o.dirs() {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return nil, err
		}
	}
	const enter = `while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs" || exit; shift; done; shift; exec "$@"`
	return slices.Concat([]string{"/bin/sh", "-c", enter, "sh"}, o.dirs(), []string{"--"}), cmp.Or(o.setCPU(), o.setMemory())
}

func (o Order) setCPU() error {
	dir, period := o.Group().CPU, strconv.FormatInt(Period.Microseconds(), 10)
	quota := fmt.Sprint(int64(math.Round(o.CPU * float64(Period.Microseconds()))))
	switch {
	case dir == "":
		return nil
	case o.Parent.unified():
		return write(dir, "cpu.max", quota+" "+period)
	}
	return cmp.Or(write(dir, "cpu.cfs_period_us", period), write(dir, "cpu.cfs_quota_us", quota))
}

// setMemory allows no swap, as in a cluster: an app that lived in that would pass for one that fits.
func (o Order) setMemory() error {
	dir, bytes := o.Group().Memory, strconv.FormatInt(o.Memory, 10)
	if dir == "" {
		return nil
	}
	// A kernel that does not account for swap lacks these files.
	noSwap := func(file, text string) error {
		if err := write(dir, file, text); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if o.Parent.unified() {
		return cmp.Or(write(dir, "memory.max", bytes), noSwap("memory.swap.max", "0"))
	}
	return cmp.Or(write(dir, "memory.limit_in_bytes", bytes), noSwap("memory.memsw.limit_in_bytes", bytes), noSwap("memory.swappiness", "0"))
}

// Scope is the words by which systemd makes the group. It removes that by itself.
func (o Order) Scope() []string {
	words := append([]string{"systemd-run", "--scope", "--quiet", "--collect", "--unit", o.Name}, o.Options...)
	if os.Geteuid() != 0 {
		words = append(words, "--user")
	}
	if o.CPU > 0 {
		words = append(words, fmt.Sprintf("--property=CPUQuota=%.1f%%", 100*o.CPU))
	}
	if o.Memory > 0 {
		words = append(words, fmt.Sprint("--property=MemoryMax=", o.Memory), "--property=MemorySwapMax=0")
	}
	return append(words, "--")
}

// Remove is for when its processes have ended. The kernel takes a moment to let go of the last.
func (o Order) Remove() {
	for _, dir := range o.dirs() {
		for began := time.Now(); errors.Is(syscall.Rmdir(dir), syscall.EBUSY) && time.Since(began) < 5*time.Second; {
			time.Sleep(5 * time.Millisecond)
		}
	}
}
