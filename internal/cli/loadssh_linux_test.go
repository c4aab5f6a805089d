package cli_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

// sshLab is two machines with a real sshd each, and no servebench on their PATH.
// Each is a network namespace, which reaches the test's own at serverIP.
type sshLab struct {
	t          *testing.T
	dir        string
	namespaces bool
	serverIP   string
	machines   []string // the address of each sshd
}

const sshLabVariable = "SERVEBENCH_TEST_IN_NAMESPACE"

// enterSSHLab runs the test again inside private namespaces, and then returns
// nil. Where those are not allowed, the machines share the host's loopback.
func enterSSHLab(t *testing.T) *sshLab {
	lab := &sshLab{t: t, serverIP: "127.0.0.1"}
	tooltest.Servebench(t)
	if os.Getenv(sshLabVariable) != "" {
		lab.namespaces, lab.serverIP = true, "10.77.0.1"
	} else if out, err := exec.Command("unshare", "-Urnm", "sh", "-ec",
		`mount -t tmpfs lab /run; "$0" netns add m; "$0" link add v type veth peer name w netns m; "$0" netns exec m true`,
		tooltest.Need(t, "ip")).CombinedOutput(); err != nil {
		t.Logf("no private namespaces here (%v: %s), so the machines share the loopback", err, out)
	} else {
		out, err := exec.Command("env", sshLabVariable+"=1", "unshare", "-Urnm", os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$").CombinedOutput()
		if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
			t.Fatalf("in the namespace: %v\n%s", err, out)
		}
		return nil
	}
	lab.dir = t.TempDir()
	lab.shell(`"$keygen" -q -t ed25519 -N '' -f host; "$keygen" -q -t ed25519 -N '' -f user`)
	if lab.namespaces {
		// sshd cannot work as a namespace's root, which has no other user to become.
		lab.shell(`mount -t tmpfs lab /run; "$ip" link set lo up; "$ip" address add 10.77.0.1 dev lo
			printf 'root:x:0:0::/:/bin/sh\ntester:x:1000:1000::/:/bin/sh\n' >passwd; mount --bind passwd /etc/passwd`)
	}
	lab.startMachine(1)
	lab.startMachine(2)
	return lab
}

func (l *sshLab) command(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = l.dir
	cmd.Env = append(os.Environ(), "ip="+tooltest.Need(l.t, "ip"), "keygen="+tooltest.Need(l.t, "ssh-keygen"), "sshd="+tooltest.Need(l.t, "sshd"))
	return cmd
}

func (l *sshLab) shell(script string) {
	l.t.Helper()
	if out, err := l.command(script).CombinedOutput(); err != nil {
		l.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// keep runs a server until the test ends, and waits for it to listen.
func (l *sshLab) keep(cmd *exec.Cmd, address string) {
	l.t.Helper()
	cmd.Stderr, cmd.SysProcAttr = l.t.Output(), &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		l.t.Fatal(err)
	}
	l.t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	loadWaitFor(l.t, address+" to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

func (l *sshLab) freeAddress() string {
	listener := loadListener(l.t, "tcp", l.serverIP+":0")
	defer listener.Close()
	return listener.Addr().String()
}

func (l *sshLab) startMachine(n int) {
	address, enter := l.freeAddress(), ""
	if l.namespaces {
		l.shell(fmt.Sprintf(`"$ip" netns add m%d; "$ip" link add v%[1]d type veth peer name eth0 netns m%[1]d
			"$ip" address add 10.77.%[1]d.1/24 dev v%[1]d; "$ip" link set v%[1]d up
			"$ip" -n m%[1]d address add 10.77.%[1]d.2/24 dev eth0; "$ip" -n m%[1]d link set eth0 up
			"$ip" -n m%[1]d route add 10.77.0.1 via 10.77.%[1]d.1`, n))
		address = fmt.Sprintf("10.77.%d.2:2222", n)
		enter = fmt.Sprintf(`"$ip" netns exec m%d unshare --map-user=1000 --map-group=1000`, n)
	}
	config := loadFile(l.t, "sshd_config", fmt.Sprintf(`ListenAddress %s
		HostKey "%s/host"
		AuthorizedKeysFile "%[2]s/user.pub"
		SetEnv "XDG_CACHE_HOME=%[2]s/cache %d" PATH=/usr/bin:/bin
		PidFile none
		StrictModes no
		PasswordAuthentication no
		`, address, l.dir, n))
	l.keep(l.command(fmt.Sprintf(`exec %s "$sshd" -D -e -f '%s'`, enter, config)), address)
	l.machines = append(l.machines, address)
}

// generators is a --generator flag for each machine, with a delay on the way there and back.
func (l *sshLab) generators(delay time.Duration) (flags []string) {
	for _, address := range l.machines {
		if delay > 0 {
			address = l.relay(address, delay)
		}
		if l.namespaces {
			address = "tester@" + address
		}
		flags = append(flags, fmt.Sprintf("--generator='%s' -F /dev/null -i '%s/user' -o IdentityAgent=none -o BatchMode=yes -o LogLevel=ERROR "+
			"-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null ssh://%s", tooltest.Need(l.t, "ssh"), l.dir, address))
	}
	return flags
}

// relay returns an address that leads to another, with a delay in each direction.
func (l *sshLab) relay(to string, delay time.Duration) string {
	listener := loadListener(l.t, "tcp", l.serverIP+":0")
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", to)
			if err != nil {
				near.Close()
				continue
			}
			go copyDelayed(near, far, delay)
			go copyDelayed(far, near, delay)
		}
	}()
	return listener.Addr().String()
}

// copyDelayed delays each piece from its own arrival, as a long wire does.
func copyDelayed(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	wire := make(chan piece, 1024)
	go func() {
		defer close(wire)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if wire <- (piece{slices.Clone(buffer[:n]), time.Now().Add(delay)}); err != nil {
				return
			}
		}
	}()
	for p := range wire {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the other direction sees the same failure, and ends both
	}
	to.Close()
}

func TestLoadFromOtherMachines(t *testing.T) {
	long(t)
	t.Parallel()
	lab := enterSSHLab(t)
	if lab == nil {
		return
	}
	t.Run("merged counts equal the server's", lab.testCounts)
	t.Run("a delay leaves the verdict alone", lab.testVerdict)
}

func (l *sshLab) testCounts(t *testing.T) {
	runs := [][]string{
		append(l.generators(0), "-n1001"),
		append(l.generators(5*time.Millisecond), "-d500ms"),
		append(l.generators(0), "-d500ms", "-R200"),
	}
	if l.namespaces {
		enter := fmt.Sprintf("--generator=XDG_CACHE_HOME='%s/cache 1' '%s' netns exec ", l.dir, tooltest.Need(t, "ip"))
		runs = append(runs, []string{enter + "m1", enter + "m2", "-n501", "--no-keepalive"})
	}
	for _, args := range runs {
		server := startLoadServer(t, loadHello, "tcp", l.serverIP+":0")
		d := loadJSON(t, append(args, server.URL, "-c7", "--timeout=30s")...)
		if d.OK == 0 || d.Failed > 0 || d.OK != server.requests.Load() || len(d.Generators) != 2 {
			t.Fatalf("%q: the server saw %d; got %+v", args, server.requests.Load(), d)
		}
		for _, g := range d.Generators {
			if g.CPUPerRequest <= 0 || !slices.Contains(args, "--generator="+g.Name) {
				t.Errorf("got the generator %+v", g)
			}
		}
	}
	if copies, err := filepath.Glob(filepath.Join(l.dir, "cache *", "servebench", "agents", "*")); err != nil || len(copies) != 2 {
		t.Errorf("want one copy of the binary on each machine; got %q, %v", copies, err)
	}
}

func (l *sshLab) testVerdict(t *testing.T) {
	const delay = 5 * time.Millisecond
	binary := tooltest.Servebench(t)
	apps := []string{"app hello --sleep 20ms --workers 1", "app hello --sleep 1ms --workers 16"}
	near, far := append(l.generators(0), "--listen", l.serverIP), l.generators(delay)
	for _, app := range apps {
		near = append(near, "--app", "'"+binary+"' "+app)
		address := l.freeAddress()
		l.keep(exec.Command("env", append([]string{"LISTEN=http://" + address, binary}, strings.Fields(app)...)...), address)
		far = append(far, "--url", "http://"+l.relay(address, delay)+"/")
	}
	for _, args := range [][]string{near, far} {
		run := newLoadProcess(t, append(args, "--name=slow", "--name=fast", "--via=direct", "-c8", "--budget=3s", "--warmup=100ms")...).compare()
		group := run.Groups[0]
		if group.Verdict.Kind != record.Winner || !slices.Equal(group.Verdict.Best, []string{"fast/direct"}) || len(group.Contenders[1].Generators) != 2 {
			t.Errorf("%q: got %+v, the generators %+v and the warnings %+v", args, group.Verdict, group.Contenders[1].Generators, run.Warnings)
		}
	}
}
