package host

import "net"

// Listeners cannot tell on macOS.
func Listeners([]Process) ([]Listener, bool) { return nil, false }

// ListenerOf cannot tell on macOS.
func ListenerOf(*net.UnixConn) (pid int, ok bool) { return 0, false }

// PeersOf cannot tell on macOS.
func PeersOf(int) (Peers, bool) { return nil, false }

// PortsOf cannot tell on macOS.
func PortsOf(int) Ports { return Ports{} }
