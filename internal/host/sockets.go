package host

import "time"

// Listener is a TCP socket that accepts connections.
type Listener struct {
	Port int
	// Ours says that one of the processes asked about holds it.
	Ours bool
}

// Ports are those that TCP listeners have. Only the same network namespace reaches the ones on Loopback.
type Ports struct{ Public, Loopback []int }

// Peers is the connections to one port that the kernel remembers, by source
// port. The time is when a closed one will be forgotten, and zero for an open one.
type Peers map[int]time.Time

// OpenedSince counts the connections made after before was taken.
func (p Peers) OpenedSince(before Peers) int64 {
	var opened int64
	for port, expires := range p {
		was, known := before[port]
		// The kernel reuses the port of a closed connection after a second at the soonest.
		reused := !was.IsZero() && (expires.IsZero() || expires.Sub(was) > 900*time.Millisecond)
		if !known || reused {
			opened++
		}
	}
	return opened
}
