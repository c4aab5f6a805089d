package keeper

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const processName = "sb-keeper"

// DirPrefix starts the name of every directory that a janitor will remove.
const DirPrefix = "servebench-tmp-"

// Janitor starts programs, and removes their directories after the last has gone.
type Janitor struct {
	self  string
	dirs  []string
	cmd   *exec.Cmd
	lease *os.File
}

func keeperCommand(self string, args ...string) *exec.Cmd {
	cmd := exec.Command(self, append([]string{Command}, args...)...)
	cmd.Args[0] = processName
	cmd.SysProcAttr = keeperAttributes()
	return cmd
}

// awaitKeeper returns when gone is closed. A keeper that someone has stopped would never get there.
func awaitKeeper(keeper *os.Process, gone <-chan struct{}) {
	for {
		select {
		case <-gone:
			return
		case <-time.After(100 * time.Millisecond):
			_ = keeper.Signal(syscall.SIGCONT) // it may have ended already
		}
	}
}

// NewJanitor takes charge of dirs. self is the servebench binary.
func NewJanitor(self string, dirs ...string) (*Janitor, error) {
	watched, lease, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer watched.Close()
	cmd := keeperCommand(self, dirs...)
	cmd.Stdin = watched
	if err := cmd.Start(); err != nil {
		lease.Close()
		return nil, fmt.Errorf("running servebench again to watch over its processes: %w", err)
	}
	return &Janitor{self, dirs, cmd, lease}, nil
}

// Close removes the directories. Stop every program first.
func (j *Janitor) Close() error {
	j.lease.Close()
	var err error
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		err = j.cmd.Wait()
	}()
	if awaitKeeper(j.cmd.Process, gone); err != nil {
		return removeAll(j.dirs)
	}
	return nil
}

func removeAll(dirs []string) error {
	var errs []error
	for _, dir := range dirs {
		if !strings.HasPrefix(filepath.Base(dir), DirPrefix) {
			errs = append(errs, fmt.Errorf("%s is not a private directory of servebench", dir))
			continue
		}
		if os.RemoveAll(dir) == nil {
			continue
		}
		// An app may have left read-only directories, as Go's module cache does.
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		errs = append(errs, os.RemoveAll(dir))
	}
	return errors.Join(errs...)
}
