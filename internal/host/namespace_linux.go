package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// outerVariable tells the second run of the command which namespace the first is in.
const outerVariable = "SERVEBENCH_OUTER_NETNS"

// outer is taken out of the environment, so that no app inherits it.
var outer = func() string {
	defer os.Unsetenv(outerVariable) //nolint:errcheck // it fails only for a malformed name
	return os.Getenv(outerVariable)
}()

// InNamespace says whether this process is the second run that EnterNamespace started.
func InNamespace() bool { return outer != "" }

// EnterNamespace gives the command the tuned kernel profile, in a private
// network namespace. It runs the whole command again in there, and returns
// reexecuted with its exit code; the caller then has only to exit. In that second
// run it sets the sysctls and returns. Where namespaces are refused it returns
// at once, and ns says why. ctx is the command's own, which signals cancel.
func EnterNamespace(ctx context.Context) (ns Namespace, exitCode int, reexecuted bool, err error) {
	if InNamespace() {
		go heedRelay(ctx)
		ns, err = tune()
		return ns, 0, false, err
	}
	if err := CheckNamespace(ctx); err != nil {
		return refused(err), 0, false, ctx.Err()
	}
	exitCode, err = runInside(ctx)
	return Namespace{}, exitCode, err == nil, err
}

// isolation asks for a user namespace too where privilege is lacking. The user
// keeps their own id in it, since some apps refuse to run as root.
func isolation() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	var sets [2]unix.CapUserData
	const needed = 1<<unix.CAP_SYS_ADMIN | 1<<unix.CAP_NET_ADMIN
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) != nil || sets[0].Effective&needed != needed {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	return attr
}

// CheckNamespace says why no private network namespace can be made, or is nil.
// It tries a write in one, because AppArmor lets a namespace be made and then
// denies all power in it.
func CheckNamespace(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", "echo 4096 >/proc/sys/net/core/somaxconn")
	cmd.SysProcAttr = isolation()
	out, err := cmd.CombinedOutput()
	switch {
	case err == nil:
		return nil
	case len(out) > 0:
		return fmt.Errorf("sysctls cannot be set in a network namespace here (%s)", strings.TrimSpace(string(out)))
	}
	var errno syscall.Errno
	if errors.As(err, &errno) {
		err = errno
	}
	return fmt.Errorf("the system refuses a new network namespace (%w)", err)
}

func runInside(ctx context.Context) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	here, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), outerVariable+"="+here)
	cmd.SysProcAttr = isolation()

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	started, done := make(chan error), make(chan struct{})
	go func() {
		// The child's death signal is tied to this thread, which ends with the goroutine.
		runtime.LockOSThread()
		defer close(done)
		err := PinThread(startCPUs)
		if err == nil {
			err = cmd.Start()
		}
		if started <- err; err == nil {
			_ = cmd.Wait() // the exit code is read below
		}
	}()
	if err := <-started; err != nil {
		return 0, fmt.Errorf("starting in a network namespace: %w", err)
	}
	relay(ctx, cmd.Process, signals, done)
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// relay passes an interruption on as SIGUSR1. The child shares our process group,
// so that it can use the terminal, and may have had the same Ctrl-C already; a
// second SIGINT would end it before it had saved its run.
func relay(ctx context.Context, child *os.Process, signals <-chan os.Signal, done <-chan struct{}) {
	// Repeats reach a child that was not yet listening.
	var repeat <-chan time.Time
	var interrupted time.Time
	cancelled := ctx.Done()
	for {
		select {
		case <-done:
			return
		case <-signals:
			if !interrupted.IsZero() && time.Since(interrupted) > 100*time.Millisecond {
				_ = child.Kill() // it may have ended already
			}
		case <-cancelled:
			cancelled = nil
		case <-repeat:
		}
		if interrupted.IsZero() {
			interrupted, repeat = time.Now(), time.Tick(100*time.Millisecond)
		}
		_ = child.Signal(syscall.SIGUSR1)
	}
}

// heedRelay turns the first run's SIGUSR1 into one SIGTERM, unless the same
// interruption has cancelled ctx by another way.
func heedRelay(ctx context.Context) {
	relayed := make(chan os.Signal, 1)
	signal.Notify(relayed, syscall.SIGUSR1)
	<-relayed
	select {
	case <-ctx.Done():
	case <-time.After(100 * time.Millisecond):
		_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
	}
}

var tune = sync.OnceValues(func() (Namespace, error) {
	here, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		return Namespace{}, err
	}
	if here == outer {
		return Namespace{}, errNotFresh
	}
	if err := raiseLoopback(); err != nil {
		return Namespace{}, err
	}
	ns := Namespace{Private: true, Applied: map[string]string{}}
	for _, setting := range profile {
		path := "/proc/sys/" + strings.ReplaceAll(setting.name, ".", "/")
		if setting.global || os.WriteFile(path, []byte(setting.value), 0o644) != nil {
			ns.Unset = append(ns.Unset, setting.name)
		} else {
			ns.Applied[setting.name] = setting.value
		}
	}
	return ns, nil
})

var errNotFresh = errors.New("this network namespace is in use, so its sysctls are left alone; unset " + outerVariable)

// raiseLoopback fails where it is up already: only a namespace that nobody has
// used has it down, which is our proof that the sysctls are not the host's.
func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	if err := unix.IoctlIfreq(fd, unix.SIOCGIFFLAGS, lo); err != nil {
		return fmt.Errorf("finding the namespace's loopback: %w", err)
	}
	if lo.Uint16()&unix.IFF_UP != 0 {
		return errNotFresh
	}
	lo.SetUint16(lo.Uint16() | unix.IFF_UP)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo); err != nil {
		return fmt.Errorf("raising the namespace's loopback: %w", err)
	}
	return nil
}
