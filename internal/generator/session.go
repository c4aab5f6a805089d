package generator

import (
	"bufio"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A session is a command that runs through a user's prefix, with pipes to it.
type session struct {
	cmd     *exec.Cmd
	in      *os.File
	outFile *os.File
	out     *bufio.Reader
	stderr  tail
	exited  chan struct{}
	// silence is the beats since the last byte from the command.
	silence atomic.Int64
}

// startSession passes only plain words, because ssh hands its arguments to
// another shell and other prefixes do not.
//
// The command stays in our process group, so that ssh can ask for a password,
// and ignores Ctrl-C, so that the agent can still report what ran.
func startSession(prefix string, command []string) (*session, error) {
	s := &session{exited: make(chan struct{})}
	s.cmd = exec.Command("sh", "-c", "trap '' INT; exec env "+strings.TrimSpace(prefix)+" "+strings.Join(command, " "))
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	if err != nil {
		in.Close()
		return nil, err
	}
	defer stdout.Close()
	s.in, s.outFile, s.out = in, out, bufio.NewReader(heardReader{out, &s.silence})
	s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr = stdin, stdout, &s.stderr
	// An ssh ControlMaster keeps standard error open long after the command.
	s.cmd.WaitDelay = 200 * time.Millisecond
	if err := s.cmd.Start(); err != nil {
		in.Close()
		out.Close()
		return nil, err
	}
	go func() {
		_ = s.cmd.Wait() // ended reads the status
		close(s.exited)
	}()
	return s, nil
}

// end closes the command's input, which ends an agent, and kills it if it lingers.
func (s *session) end() {
	s.in.Close()
	select {
	case <-s.exited:
	case <-time.After(2 * time.Second):
	}
	s.kill()
	<-s.exited
}

// kill also frees whoever is blocked on the pipes.
func (s *session) kill() {
	s.in.Close()
	s.outFile.Close()
	_ = s.cmd.Process.Kill() // fails only when it has ended already
}

// endedError says how a session's command ended, and what it last said.
type endedError struct {
	code        int
	state, said string
}

func (e *endedError) Error() string {
	if e.said == "" {
		return "its command ended with " + e.state + "; check that it passes standard input on, as ssh and kubectl exec -i do"
	}
	return e.state + ": " + e.said
}

// ended explains why the command's output stopped.
func (s *session) ended() *endedError {
	s.end()
	return &endedError{s.cmd.ProcessState.ExitCode(), s.cmd.ProcessState.String(), s.stderr.String()}
}

// tail keeps the end of what a program writes.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = slices.Delete(t.text, 0, max(0, len(t.text)-2048))
	return len(p), nil
}

// String is the last few lines, as one.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := strings.FieldsFunc(string(t.text), func(r rune) bool { return r < ' ' && r != '\t' })
	return strings.Join(lines[max(0, len(lines)-3):], "; ")
}
