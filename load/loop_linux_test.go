package load

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// frugalServer answers each read with a fixed reply, and allocates nothing for it.
func frugalServer(t testing.TB, replies ...[]byte) string {
	server := newScript(t, func(p *peer) {
		buffer := make([]byte, 4096)
		for i := 0; ; i++ {
			if _, err := p.Read(buffer); err != nil {
				return
			}
			if _, err := p.Write(replies[i%len(replies)]); err != nil {
				return
			}
		}
	})
	return strings.TrimPrefix(server.url, "http")
}

func TestNoAllocationPerRequest(test *testing.T) {
	const requests = 10000
	t := rig{T: test}
	chunked := []byte("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n")
	failing := []byte("HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
	records := appendRecord(appendRecord(nil, fcgiStdout, []byte("A: b\r\n\r\nok")), fcgiEnd, make([]byte, 8))
	for _, url := range []string{"http" + frugalServer(t, []byte(okReply), []byte(okReply), chunked, failing), "fcgi" + frugalServer(t, records)} {
		config := to(url, 8)
		config.Targets[0].Expect = Expect{Body: []byte("ok"), CheckBody: true, Suffix: []byte("k"), Contains: []byte("ok")}
		g := t.generator(config)
		equal(t, "engine", g.Engine(), "epoll")
		t.burst(g, Burst{Requests: 100})
		for _, rate := range []float64{0, 1e5} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			r := t.burst(g, Burst{Requests: requests, Rate: rate, Series: true})
			runtime.ReadMemStats(&after)
			if n := after.Mallocs - before.Mallocs; n > requests/20 || r.OK < requests/2 {
				t.Errorf("%s at rate %v: %d allocations for %d requests, %d ok", url, rate, n, r.Requests, r.OK)
			}
		}
	}
}

func TestWaitingUsesNoCPU(t *testing.T) {
	eachEngine(t, func(t rig) {
		const wait = 200 * time.Millisecond
		g := t.generator(to(newScript(t, func(p *peer) { _ = p.next() && p.say(okReply) }).url, 4))
		runtime.GC()
		before := cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID)
		t.allOK(t.burst(g, Burst{Rate: 20, Duration: wait}), 4)
		time.Sleep(wait)
		if used := cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID) - before; used > wait/4 {
			t.Errorf("used %v of CPU for four requests and a rest", used)
		}
	})
}

// fullListener returns a listener whose backlog has no room.
func fullListener(t testing.TB, network, address string) net.Listener {
	listener := listen(t, network, address)
	raw, err := listener.(syscall.Conn).SyscallConn()
	if err != nil {
		t.Fatal(err)
	}
	if raw.Control(func(fd uintptr) { err = unix.Listen(int(fd), 0) }) != nil || err != nil {
		t.Fatal("cannot shorten the backlog:", err)
	}
	filler, err := net.Dial(network, listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { filler.Close() })
	return listener
}

func TestTimeoutCoversConnecting(t *testing.T) {
	eachEngine(t, func(t rig) {
		for _, url := range []string{
			"http://" + fullListener(t, "tcp", "127.0.0.1:0").Addr().String(),
			"http+unix://" + fullListener(t, "unix", socketPath(t)).Addr().String(),
		} {
			config := to(url, 2)
			config.Timeout = 100 * time.Millisecond
			r := t.run(config, Burst{Requests: 2})
			t.allFailed(r, CauseTimeout, 2)
			equal(t, "example", r.FirstError[CauseTimeout], errConnectTimeout.Error())
		}
	})
}

func TestAFullBacklogIsWaitedOut(t *testing.T) {
	eachEngine(t, func(t rig) {
		for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": socketPath(t)} {
			server := scriptOn(t, &lateListener{Listener: fullListener(t, network, address)}, func(p *peer) {
				if p.number > 1 {
					answering(okReply)(p)
				}
			})
			t.allOK(t.run(to(server.url, 1), Burst{Requests: 3}), 3)
		}
	})
}

type lateListener struct {
	net.Listener
	begun bool
}

func (l *lateListener) Accept() (net.Conn, error) {
	if !l.begun {
		l.begun = true
		time.Sleep(50 * time.Millisecond)
	}
	return l.Listener.Accept()
}

func TestPinning(test *testing.T) {
	t := rig{T: test}
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	pinned := func() (n int) {
		threads, _ := os.ReadDir("/proc/self/task")
		for _, thread := range threads {
			status, _ := os.ReadFile("/proc/self/task/" + thread.Name() + "/status")
			n += bytes.Count(status, fmt.Appendf(nil, "Cpus_allowed_list:\t%d\n", cpu))
		}
		return n
	}
	during := make(chan int, 1)
	config := to(newScript(t, func(p *peer) {
		p.next()
		during <- pinned()
		p.say(okReply)
	}).url, 1)
	config.CPUs = []int{cpu}
	t.allOK(t.run(config, Burst{Requests: 1}), 1)
	if n, after := <-during, pinned(); n == 0 || after > 0 && allowed.Count() > 1 {
		t.Errorf("%d threads were pinned during the burst, and %d after it", n, after)
	}

	config.CPUs = []int{MaxThreads - 1}
	if _, err := New(config); err == nil || !strings.Contains(err.Error(), "cannot run on CPU") {
		t.Errorf("a CPU that is not there: %v", err)
	}
}

// inPrivateNetwork runs the calling test again in a network namespace of its
// own, and reports whether this is that run.
func inPrivateNetwork(t *testing.T) bool {
	const mark = "LOAD_TEST_PRIVATE_NETWORK"
	if os.Getenv(mark) != "" {
		return true
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), mark+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || bytes.Contains(out, []byte(noPrivilege)) {
		t.Skipf("this machine gives no network namespace: %v", err)
	} else if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

const noPrivilege = "cannot set up the namespace"

// narrowPorts brings up the namespace's loopback, and leaves it 20 source ports.
func narrowPorts(t *testing.T) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		t.Fatal(noPrivilege, err)
	}
	defer unix.Close(fd)
	devices, _ := net.Interfaces()
	for _, device := range devices {
		if device.Flags&net.FlagUp != 0 {
			t.Fatal("this network is in use, so it is not a private one")
		}
	}
	loopback, _ := unix.NewIfreq("lo")
	loopback.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, loopback); err != nil {
		t.Fatal(noPrivilege, err)
	}
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_local_port_range", []byte("40000 40019"), 0); err != nil {
		t.Fatal(noPrivilege, err)
	}
}

func TestSourcePorts(t *testing.T) {
	if !inPrivateNetwork(t) {
		return
	}
	narrowPorts(t)
	port := 8000
	eachEngine(t, func(t rig) {
		serve := func(behave func(*peer)) string {
			port++
			return scriptOn(t, listen(t, "tcp", fmt.Sprint("127.0.0.1:", port)), behave).url
		}
		// They last, because the server is left to close first.
		config := to(serve(func(p *peer) { _ = p.next() && p.say(okReply) }), 2)
		config.RequestsPerConn = 1
		t.allOK(t.run(config, Burst{Requests: 100}), 100)

		r := t.run(to(serve(answering(okReply)), 30), Burst{Requests: 30, Rate: 1000})
		equal(t, "out of ports", r.Errors[CausePorts], 10)
		equal(t, "starved", r.Starved, 0)
	})
}

func TestSourcePortsLastWhenTheAdviceIsFollowed(t *testing.T) {
	if !inPrivateNetwork(t) {
		return
	}
	narrowPorts(t)
	port := 8000
	// A server that never closes first leaves each port in TIME_WAIT.
	outOfPorts := func(network string, perConn int) int64 {
		port++
		address := map[string]string{"tcp": fmt.Sprint("127.0.0.1:", port), "unix": filepath.Join(t.TempDir(), "s")}[network]
		config := to(scriptOn(rig{T: t}, listen(t, network, address), answering(okReply)).url, 2)
		config.RequestsPerConn = perConn
		return rig{T: t}.run(config, Burst{Requests: 60}).Errors[CausePorts]
	}
	set := func(name, value string) {
		if err := os.WriteFile("/proc/sys/net/ipv4/"+name, []byte(value), 0); err != nil {
			t.Fatal(noPrivilege, err)
		}
	}
	set("tcp_tw_reuse", "0")
	if outOfPorts("tcp", 1) == 0 {
		t.Fatal("the ports did not run out")
	}
	equal(t, "with keep-alive", outOfPorts("tcp", 0), 0)
	equal(t, "over a unix socket", outOfPorts("unix", 1), 0)
	set("ip_local_port_range", "40000 49999")
	equal(t, "with a wider range", outOfPorts("tcp", 1), 0)
}
