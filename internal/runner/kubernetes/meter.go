package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/servebench/servebench/internal/runner/kubernetes/inpod"
)

// meterPatience allows for an app whose quota leaves its meter little.
const meterPatience = 20 * time.Second

// meter is a servebench inside a container, on the far side of one kubectl exec. It ends with its input, however we do.
type meter struct {
	inpod.Greeting
	cmd     *exec.Cmd
	in      io.WriteCloser
	answers *json.Decoder
	stderr  bytes.Buffer

	mu sync.Mutex
	// lost is why no more answers come.
	lost error
}

func (r *Runner) openMeter(ctx context.Context, pod, program string) (*meter, error) {
	argv := append(r.kubectl.exec(pod), program, inpod.Command, inpod.Meter)
	m := &meter{cmd: exec.Command(argv[0], argv[1:]...)}
	// Out of our group it does not get Ctrl-C, after which the run still wants its figures.
	m.cmd.Stderr, m.cmd.SysProcAttr, m.cmd.WaitDelay = &m.stderr, &syscall.SysProcAttr{Setpgid: true}, time.Second
	in, inErr := m.cmd.StdinPipe()
	out, outErr := m.cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr, m.cmd.Start()); err != nil {
		return nil, err
	}
	m.in, m.answers = in, json.NewDecoder(out)
	defer context.AfterFunc(ctx, m.kill)()
	return m, m.receive(&m.Greeting)
}

// kill takes the whole group, since kubectl may be a wrapper.
func (m *meter) kill() { _ = syscall.Kill(-m.cmd.Process.Pid, syscall.SIGKILL) } // it may have ended already

// receive ends the meter if it fails.
func (m *meter) receive(into any) error {
	overdue := time.AfterFunc(meterPatience, m.kill)
	err := m.answers.Decode(into)
	if !overdue.Stop() {
		err = errors.New("it gave no answer within " + meterPatience.String())
	}
	if err != nil {
		m.end(err)
	}
	return m.lost
}

func (m *meter) end(why error) {
	m.in.Close()
	lingering := time.AfterFunc(time.Second, m.kill)
	_ = m.cmd.Wait() // what it said tells more than its status
	lingering.Stop()
	if m.lost = why; m.stderr.Len() > 0 {
		m.lost = errors.New(strings.Join(strings.Fields(m.stderr.String()), " "))
	}
}

func (m *meter) ask(q inpod.Question) (a inpod.Answer, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lost != nil {
		return a, m.lost
	}
	_ = json.NewEncoder(m.in).Encode(q) // a broken pipe shows in what is read
	err := m.receive(&a)
	return a, err
}

func (m *meter) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lost == nil {
		m.end(errors.New("it was closed"))
	}
}
