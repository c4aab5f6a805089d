package generator

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"
)

//go:embed install.sh
var installScript string

// wantedMark comes before the platform, when install.sh asks for the binary.
const wantedMark = "servebench-wanted "

// greetingTimeout leaves time to type a password.
const greetingTimeout = time.Minute

// launch starts an agent through prefix: the far side's own, or else a copy of this program.
func launch(ctx context.Context, prefix, version string) (*session, error) {
	s, hello, err := greet(ctx, prefix, "", "servebench", "agent")
	var ended *endedError
	// ssh and ip exit with 255 for a failure of their own, which a second try would only repeat.
	if errors.As(err, &ended) && ended.code != 255 {
		s, hello, err = greetCopy(ctx, prefix, ended)
	}
	if err != nil {
		return nil, err
	}
	if hello.Protocol != protocolVersion || hello.Version != version {
		s.end()
		return nil, fmt.Errorf("it has servebench %s (protocol %d), and this is %s (protocol %d); "+
			"install this version there, or take that one off its PATH so that this one is copied",
			hello.Version, hello.Protocol, version, protocolVersion)
	}
	return s, nil
}

func greetCopy(ctx context.Context, prefix string, first *endedError) (*session, greeting, error) {
	binary, err := ownBinary()
	if err != nil {
		return nil, greeting{}, err
	}
	script := fmt.Sprintf("%sstart_agent servebench-%.8x %d\n", installScript, sha256.Sum256(binary), len(binary))
	s, hello, err := greet(ctx, prefix, script, "sh")
	var ended *endedError
	if errors.As(err, &ended) && ended.Error() != first.Error() {
		err = fmt.Errorf("'servebench agent' did not start (%w), nor did a copy of this binary (%w); install servebench there", first, err)
	}
	return s, hello, err
}

var ownBinary = sync.OnceValues(func() ([]byte, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
})

// greet runs a command through prefix and waits for an agent's greeting.
func greet(ctx context.Context, prefix, script string, command ...string) (*session, greeting, error) {
	s, err := startSession(prefix, command)
	if err != nil {
		return nil, greeting{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := time.AfterFunc(greetingTimeout, func() {
		cancel(fmt.Errorf("no agent answered within %v; check that the command runs others without asking anything", greetingTimeout))
	})
	defer patience.Stop()
	unwatch := context.AfterFunc(ctx, s.kill)

	// A command that has already ended shows in what is read next.
	_, _ = s.in.WriteString(script)
	hello, err := s.readGreeting(func() { patience.Reset(greetingTimeout) })
	if !unwatch() {
		err = context.Cause(ctx)
	}
	if err != nil {
		s.end()
		return nil, greeting{}, err
	}
	return s, hello, nil
}

// readGreeting skips what login scripts print, and sends the binary if it is asked for.
func (s *session) readGreeting(progress func()) (hello greeting, err error) {
	for {
		line, err := s.out.ReadSlice('\n')
		if len(line) == 0 && err != nil {
			return hello, s.ended()
		}
		if _, text, found := strings.Cut(string(line), greetingMark); found {
			if err := json.Unmarshal([]byte(text), &hello); err != nil {
				return hello, fmt.Errorf("its greeting is not understood: %.80q", text)
			}
			return hello, nil
		}
		if _, platform, found := strings.Cut(string(line), wantedMark); found {
			if err := s.sendBinary(strings.TrimSpace(platform), progress); err != nil {
				return hello, err
			}
		}
	}
}

func (s *session) sendBinary(uname string, progress func()) error {
	here := runtime.GOOS + "/" + runtime.GOARCH
	if there := goPlatform(uname); there != here {
		return fmt.Errorf("it has no servebench, and this binary is for %s, not %s; install the same version there, on the PATH", here, there)
	}
	binary, err := ownBinary()
	for err == nil && len(binary) > 0 {
		n, writeErr := s.in.Write(binary[:min(len(binary), 256<<10)])
		if writeErr != nil {
			return s.ended()
		}
		binary = binary[n:]
		progress()
	}
	return err
}

// goPlatform turns the output of uname -sm into GOOS/GOARCH.
func goPlatform(uname string) string {
	return strings.NewReplacer(" ", "/", "x86_64", "amd64", "aarch64", "arm64").Replace(strings.ToLower(uname))
}
