package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Names inside a run's directory, and the directory that holds runs by default.
const (
	RunFile  = "run.json"
	PageFile = "report.html"
	RunsDir  = "servebench-runs"
)

// ErrExists means that a directory holds a run, or that one is being written there.
var ErrExists = errors.New("a saved run is never overwritten")

// Store is the directory of one run. It is safe for concurrent use. It holds a
// lock on the directory until Close, or until the process ends.
type Store struct {
	dir  string
	lock *os.File

	mu      sync.Mutex
	masker  *masker
	created bool // the directory is ours to remove if it stays empty
}

// Create claims dir for a new run, and proves that it can be written to. An
// empty dir means a new directory under ./servebench-runs.
func Create(dir string) (*Store, error) {
	dir, created, err := makeDir(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot make a directory for the run: %w; choose another with --out", err)
	}
	s, err := claim(dir)
	if err != nil {
		return nil, err
	}
	s.created = created
	if _, err := os.Lstat(filepath.Join(dir, RunFile)); err == nil {
		s.Close()
		return nil, fmt.Errorf("%s already holds a run, and %w; choose another --out", dir, ErrExists)
	}
	if err := s.probe(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Reopen claims the directory of a saved run, to go on with it. The run comes
// back as it was saved, with its secrets masked.
func Reopen(dir string) (*Store, *Run, error) {
	if filepath.Base(dir) == RunFile {
		dir = filepath.Dir(dir)
	}
	s, err := claim(dir)
	if err != nil {
		return nil, nil, err
	}
	run, err := Load(filepath.Join(dir, RunFile))
	if err == nil {
		err = s.probe()
	}
	if err != nil {
		s.Close()
		return nil, nil, err
	}
	return s, run, nil
}

func makeDir(dir string) (path string, created bool, err error) {
	if dir != "" {
		_, err := os.Lstat(dir)
		return dir, err != nil, os.MkdirAll(dir, 0o777)
	}
	if err := os.MkdirAll(RunsDir, 0o777); err != nil {
		return "", false, err
	}
	stem := filepath.Join(RunsDir, time.Now().Format("20060102-150405"))
	for n, path := 2, stem; ; n++ {
		if err := os.Mkdir(path, 0o777); !errors.Is(err, fs.ErrExist) {
			return path, true, err
		}
		path = fmt.Sprintf("%s-%d", stem, n)
	}
}

// claim locks the directory itself: the kernel lets go after kill -9, and no
// lock file is left to explain. A file system without locks goes unlocked.
func claim(dir string) (*Store, error) {
	lock, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open the run's directory: %w", err)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		lock.Close()
		return nil, fmt.Errorf("another servebench is writing to %s, and %w; choose another --out", dir, ErrExists)
	}
	m := newMasker()
	m.command(os.Args)
	return &Store{dir: dir, lock: lock, masker: m}, nil
}

// probe finds a read-only or full disk before the long work, not after it.
func (s *Store) probe() error {
	path := filepath.Join(s.dir, ".probe")
	defer os.Remove(path)
	if err := os.WriteFile(path, make([]byte, 4096), 0o600); err != nil {
		return fmt.Errorf("cannot write to %s: %w; choose another directory with --out", s.dir, cause(err))
	}
	return nil
}

// Dir is the run's directory.
func (s *Store) Dir() string { return s.dir }

// Close lets go of the directory, and removes it if Create made it and nothing was saved.
func (s *Store) Close() {
	if s.created {
		_ = syscall.Rmdir(s.dir) // fails, as it should, unless empty
	}
	s.lock.Close()
}

// Save replaces run.json in one step, so that a crash or a full disk leaves
// the last good one. Secrets are masked in the file; run is not changed.
func (s *Store) Save(run *Run) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, err := encode(s.masker.run(run))
	if err != nil {
		return err
	}
	return s.write(RunFile, data)
}

// WriteFile saves a file inside the run's directory. Secrets are masked in it,
// those of the last saved run included, unless it is the page or a profile.
func (s *Store) WriteFile(rel string, data []byte) error {
	rel = filepath.Clean(rel)
	if !filepath.IsLocal(rel) || rel == RunFile {
		return fmt.Errorf("cannot save %q: it is not a free name inside the run's directory", rel)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if rel != PageFile && !strings.HasPrefix(rel, "profiles/") {
		data = []byte(s.masker.text(string(data)))
	}
	return s.write(rel, data)
}

func (s *Store) write(rel string, data []byte) error {
	path := filepath.Join(s.dir, rel)
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		err = Replace(path, data)
	}
	if err == nil {
		return nil
	}
	advice := ""
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		advice = "; free some space, or choose another disk with --out"
	}
	if info, statErr := os.Stat(path); statErr == nil && info.Mode().IsRegular() {
		advice += "; the last good copy is intact"
	}
	return fmt.Errorf("cannot save %s: %w%s", path, cause(err), advice)
}

// Replace writes a file whole or not at all.
func Replace(path string, data []byte) error {
	temp := filepath.Join(filepath.Dir(path), fmt.Sprintf(".%s.%d.tmp", filepath.Base(path), os.Getpid()))
	f, err := os.Create(temp)
	if err != nil {
		return cause(err)
	}
	_, err = f.Write(data)
	if err == nil {
		err = f.Sync()
	}
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		os.Remove(temp)
	}
	return cause(err)
}

// cause drops the path from an error, where it names a temporary file or is said already.
func cause(err error) error {
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		return path.Err
	}
	if link, ok := errors.AsType[*os.LinkError](err); ok {
		return link.Err
	}
	return err
}
