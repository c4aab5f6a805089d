package keeper

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A log keeps this much of the start of a program's output, and of its end.
const (
	headBytes = 16 << 10
	tailBytes = 48 << 10
)

// Log is a program's output, in bounded memory.
type Log struct {
	mu         sync.Mutex
	fd         int // -1 once every writer has gone
	buffer     []byte
	head, tail []byte
	total      int64
}

// newLog returns a log and the end of its pipe to write to. The pipe stays out
// of Go's poller, which would wake for every line of an app that logs each request.
func newLog() (*Log, *os.File, error) {
	var fds [2]int
	syscall.ForkLock.RLock()
	err := syscall.Pipe(fds[:])
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, fmt.Errorf("making a pipe for a log: %w", err)
	}
	output := os.NewFile(uintptr(fds[1]), "log")
	if err := syscall.SetNonblock(fds[0], true); err != nil {
		return nil, nil, errors.Join(err, output.Close(), syscall.Close(fds[0]))
	}
	widenPipe(fds[0])
	log := &Log{fd: fds[0], buffer: make([]byte, 32<<10)}
	go log.collect(fds[0])
	return log, output, nil
}

func (l *Log) collect(fd int) {
	for {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1) // if interrupted, drain finds nothing
		l.mu.Lock()
		n, open := l.drain()
		if !open {
			_ = syscall.Close(fd)
			l.fd, l.buffer = -1, nil
		}
		l.mu.Unlock()
		if !open {
			return
		}
		// Let lines gather, unless the pipe might fill and stall the program.
		if n < len(l.buffer) {
			time.Sleep(5 * time.Millisecond)
		}
	}
}

// drain reads what is waiting, up to a little more than the pipe holds.
func (l *Log) drain() (total int, open bool) {
	for l.fd >= 0 && total < 512<<10 {
		n, err := syscall.Read(l.fd, l.buffer)
		if n <= 0 {
			return total, errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EINTR)
		}
		l.add(l.buffer[:n])
		total += n
	}
	return total, l.fd >= 0
}

func (l *Log) add(data []byte) {
	l.total += int64(len(data))
	n := min(len(data), headBytes-len(l.head))
	l.head, l.tail = append(l.head, data[:n]...), append(l.tail, data[n:]...)
	if len(l.tail) > 2*tailBytes {
		l.tail = l.tail[:copy(l.tail, l.tail[len(l.tail)-tailBytes:])]
	}
}

// String returns the output so far, with a mark where some was left out.
func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drain()
	tail := l.tail[max(0, len(l.tail)-tailBytes):]
	if dropped := l.total - int64(len(l.head)+len(tail)); dropped > 0 {
		// A line that was cut may hold half a secret, or one without its name.
		head := l.head[:bytes.LastIndexByte(l.head, '\n')+1]
		_, whole, _ := bytes.Cut(tail, []byte("\n"))
		return fmt.Sprintf("%s[%d bytes left out]\n%s", head, l.total-int64(len(head)+len(whole)), whole)
	}
	return string(l.head) + string(tail)
}

// terminalCodes are colours, cursor movements and other control characters.
var terminalCodes = regexp.MustCompile(`\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]`)

// Tail returns the last n lines that are not blank, made safe to print. They
// are whole, since a secret in them has yet to be masked.
func (l *Log) Tail(n int) []string {
	var lines []string
	for line := range strings.Lines(terminalCodes.ReplaceAllString(l.String(), "")) {
		if line = strings.TrimRight(line, " \t\n"); line != "" {
			lines = append(lines, strings.ToValidUTF8(line, "?"))
		}
	}
	return lines[max(0, len(lines)-max(n, 0)):]
}
