package host

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// CanPin says whether processes can be tied to CPUs.
const CanPin = false

func sysctl(name string, otherwise int) int {
	if n, err := unix.SysctlUint32(name); err == nil {
		return int(n)
	}
	return otherwise
}

func describe(info *Info) {
	info.Kernel, _ = unix.Sysctl("kern.osrelease")
	info.CPUModel, _ = unix.Sysctl("machdep.cpu.brand_string")
	memory, _ := unix.SysctlUint64("hw.memsize")
	info.Memory = int64(memory)
	info.Somaxconn = sysctl("kern.ipc.somaxconn", 0)
}

func quota() float64          { return 0 }
func kernelOpenFiles() uint64 { return uint64(sysctl("kern.maxfilesperproc", 10240)) }
func affinity() []int         { return firstCPUs(runtime.NumCPU()) }

// EphemeralPorts is the range from which the kernel picks source ports.
func EphemeralPorts() (low, high int) {
	return sysctl("net.inet.ip.portrange.first", 49152), sysctl("net.inet.ip.portrange.last", 65535)
}

// PinThread does nothing on macOS.
func PinThread([]int) error { return nil }

// PinSelf does nothing on macOS.
func PinSelf([]int) error { return nil }

// ListenOverflows cannot tell on macOS.
func ListenOverflows() (int64, bool) { return 0, false }

// CPUsOf is all of them, since macOS pins nothing.
func CPUsOf(int) []int { return affinity() }
