package load

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Sockets are watched edge-triggered, so they are registered once. An event is
// only a hint: the system call that follows it says what is true.
const (
	readEvents   = unix.EPOLLIN | unix.EPOLLRDHUP | unix.EPOLLET
	hangupEvents = unix.EPOLLRDHUP | unix.EPOLLHUP | unix.EPOLLERR

	// readsPerTurn keeps one endless body from holding up the other connections.
	readsPerTurn = 4
)

type state uint8

const (
	idle       state = iota
	knocking         // a unix socket's backlog was full
	connecting       // until the first byte is accepted
	exchanging
	closing // answered; waiting for the server to close first
	pausing // after a failure to connect
)

// slot carries one request at a time: it is what a user calls a connection.
type slot struct {
	turn
	visitor *visitor // nil unless there is a mix
	state   state
	wake    time.Duration // when this state's wait ends
	link    *link         // in use
	links   []link

	out     []byte // the part of the request that is not yet written
	written bool   // some of it is
	last    bool   // it asks the server to close
	broken  syscall.Errno
	address int32
	tries   int
	reply   reply
}

func (s *slot) deadline() time.Duration { return s.began + s.reply.request.timeout }

// link is a slot's socket to one endpoint.
type link struct {
	fd     int // -1 if closed
	id     int32
	slot   *slot
	served int
	rested time.Time // since when, if kept

	kept       bool // it was open before the present request
	hungUp     bool
	writable   bool // watched for room to write
	backlogged bool // in loop.unread
}

func (k *link) attach(epoll, fd int) syscall.Errno {
	k.fd = fd
	errno := k.watch(epoll, unix.EPOLL_CTL_ADD, readEvents)
	if errno != 0 {
		k.close()
	}
	return errno
}

func (k *link) watch(epoll, operation int, events uint32) syscall.Errno {
	k.writable = events&unix.EPOLLOUT != 0
	errno, _ := unix.EpollCtl(epoll, operation, k.fd, &unix.EpollEvent{Events: events, Fd: k.id}).(syscall.Errno) //nolint:errorlint // never wrapped
	return errno
}

func (k *link) close() {
	if k.fd >= 0 {
		closeSocket(k.fd)
	}
	*k = link{fd: -1, id: k.id, slot: k.slot}
}

// closeIfStale closes a link with no request in flight if the server has closed
// it, or has sent something unasked, such as a 408. It is opened again only when
// a request needs it, so a server that closes idle connections causes no spin.
func (k *link) closeIfStale() {
	var one [1]byte
	if k.fd >= 0 {
		if _, errno := receive(k.fd, one[:]); errno != unix.EAGAIN {
			k.close()
		}
	}
}

func (l *loop) enter(s *slot, state state, until time.Duration) {
	s.state, s.wake = state, until
	l.nextScan = min(l.nextScan, until)
}

func (l *loop) release(s *slot) {
	s.state, s.free = idle, l.clock()
	l.free.push(s)
}

func (l *loop) begin(s *slot, r *request) {
	s.link = &s.links[r.endpoint.index]
	s.out, s.last = l.plan.encoded(r, s.link.served)
	s.written, s.broken = false, 0
	s.reply.begin(r)
	if s.link.fd < 0 {
		s.address, s.tries = r.endpoint.first(), 0
		l.connect(s)
		return
	}
	l.enter(s, exchanging, s.deadline())
	l.send(s)
}

func (l *loop) connect(s *slot) {
	e, deadline := s.reply.request.endpoint, s.deadline()
	fd, errno := startConnect(&l.addresses[e.index][s.address])
	l.fresh = false
	if errno == 0 {
		errno = s.link.attach(l.epoll, fd)
	}
	switch {
	case errno == unix.EAGAIN && e.socket != "":
		l.enter(s, knocking, min(l.clock()+backlogPause, deadline))
	case errno != 0:
		l.connectFailed(s, errno)
	default:
		l.enter(s, connecting, deadline)
		l.send(s) // on loopback the handshake is already over
	}
}

func (l *loop) connectFailed(s *slot, errno syscall.Errno) {
	s.link.close()
	e, cause := s.reply.request.endpoint, causeOfErrno(errno)
	next, ok := e.passOver(s.address, cause)
	if s.tries++; ok && s.tries < len(e.addresses) {
		s.address = next
		l.connect(s)
		return
	}
	var example error = errno
	if l.tally.sum.FirstError[cause] == "" {
		example = connectError(e, errno)
	}
	l.tally.fail(&s.turn, l.clock(), cause, example)
	if l.tally.open || l.tally.left == 0 {
		l.release(s)
	} else {
		l.enter(s, pausing, min(l.now+refusalPause, l.tally.deadline))
	}
}

func (l *loop) send(s *slot) {
	k := s.link
	n, errno := transmit(k.fd, s.out)
	l.fresh = false
	switch {
	case errno == 0:
		if s.state == connecting {
			s.state = exchanging
			l.tally.sum.Connects++
		}
		s.out, s.written = s.out[n:], true
		l.tally.sum.BytesOut += int64(n)
	case errno == unix.EAGAIN:
	case s.state == connecting:
		l.connectFailed(s, errno)
		return
	default:
		// The server may have answered before it closed, as with a 413.
		s.broken, k.hungUp = errno, true
		l.readLater(k)
		return
	}
	if more := len(s.out) > 0; more != k.writable {
		events := uint32(readEvents)
		if more {
			events |= unix.EPOLLOUT
		}
		if errno := k.watch(l.epoll, unix.EPOLL_CTL_MOD, events); errno != 0 {
			l.fail(s, causeOfErrno(errno), errno)
		}
	}
}

func (l *loop) handle(k *link, events uint32) {
	s := k.slot
	if s.link != k || s.state == idle {
		k.closeIfStale()
		l.fresh = false
		return
	}
	if k.fd < 0 {
		return
	}
	if s.state == connecting {
		// No second event will come for whatever arrived with this one.
		if l.send(s); s.state == exchanging && events != unix.EPOLLOUT {
			k.hungUp = k.hungUp || events&hangupEvents != 0
			l.readLater(k)
		}
		return
	}
	k.hungUp = k.hungUp || events&hangupEvents != 0
	if s.state == exchanging && len(s.out) > 0 && s.broken == 0 {
		l.send(s)
	}
	if s.state == exchanging || s.state == closing {
		l.read(s)
	}
}

func (l *loop) readLater(k *link) {
	if !k.backlogged {
		k.backlogged = true
		l.unread = append(l.unread, k)
	}
}

func (l *loop) read(s *slot) {
	k := s.link
	for range readsPerTurn {
		n, errno := receive(k.fd, l.buffer)
		l.fresh = false
		switch {
		case errno == unix.EAGAIN:
			k.hungUp = s.broken != 0 // the event was for an earlier socket
			return
		case s.state == closing:
			l.closed(s, true)
			return
		case errno != 0 || n == 0:
			l.ended(s, errno)
			return
		}
		l.tally.sum.BytesIn += int64(n)
		done, err := s.reply.feed(l.buffer[:n])
		switch {
		case err != nil:
			l.fail(s, causeOf(err), err)
			return
		case done:
			l.answered(s)
			return
		case n < len(l.buffer) && !k.hungUp:
			return // a short read emptied the socket, which saves asking again
		}
	}
	l.readLater(k)
}

// ended deals with a connection that the server closed during an exchange.
func (l *loop) ended(s *slot, errno syscall.Errno) {
	k, r := s.link, s.reply.request
	if errno == 0 && s.broken != unix.EPIPE {
		errno = s.broken
	}
	if errno == 0 && s.reply.endsAtClose() {
		k.hungUp = true
		l.answered(s)
		return
	}
	if k.kept && !s.reply.started {
		h := hangup{
			served: k.served, idle: l.start.Add(s.began).Sub(k.rested),
			unsent: !s.written, reset: errno == unix.ECONNRESET, unacked: unacknowledged(k.fd),
		}
		if h.unread(r) {
			k.close()
			l.tally.sum.Resent++
			l.begin(s, r)
			return
		}
	}
	if errno != 0 {
		l.fail(s, causeOfErrno(errno), errno)
	} else {
		l.fail(s, CauseReset, s.reply.cutShort())
	}
}

func (l *loop) answered(s *slot) {
	k, e := s.link, s.reply.request.endpoint
	l.tally.answer(&s.turn, l.clock(), &s.reply)
	k.served++
	e.noteAnswer(k.served)
	switch {
	case k.hungUp || len(s.out) > 0:
		k.close()
	case !s.last && s.reply.reusable():
		k.kept, k.rested = true, l.start.Add(l.now)
	case e.closesFirst():
		l.enter(s, closing, l.now+closeGrace)
		return
	default:
		k.close()
	}
	l.release(s)
}

func (l *loop) closed(s *slot, byServer bool) {
	s.reply.request.endpoint.noteClose(byServer)
	s.link.close()
	l.release(s)
}

func (l *loop) fail(s *slot, cause Cause, err error) {
	l.tally.fail(&s.turn, l.clock(), cause, err)
	s.link.close()
	l.release(s)
}

// expire ends a slot's wait.
func (l *loop) expire(s *slot) {
	switch {
	case s.state == pausing:
		l.release(s)
	case s.state == closing:
		l.closed(s, false)
	case s.state == exchanging:
		l.fail(s, CauseTimeout, s.reply.overdue())
	case s.state == knocking && l.clock() < s.deadline():
		l.connect(s)
	default:
		s.reply.request.endpoint.passOver(s.address, CauseTimeout)
		l.fail(s, CauseTimeout, errConnectTimeout)
	}
}
