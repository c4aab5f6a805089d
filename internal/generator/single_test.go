package generator

import (
	"net/netip"
	"testing"

	"github.com/servebench/servebench/load"
)

func TestAnyBurstLiesEvenlyOnTheReplicas(t *testing.T) {
	for count := 1; count <= 6; count++ {
		var replicas []netip.AddrPort
		for i := range count {
			replicas = append(replicas, netip.AddrPortFrom(netip.IPv6Loopback(), uint16(i)))
		}
		for agents := 1; agents <= 6; agents++ {
			for used := 1; used <= 40; used++ {
				connections := make([]int, count)
				for i, part := range split(load.Burst{Connections: used}, 1000, 1, agents) {
					for k := range part.Connections {
						connections[dealt(replicas, agents, i)[k%count].Port()]++
					}
				}
				for _, n := range connections {
					if n != used/count && n != used/count+1 {
						t.Fatalf("%d agents with %d connections: %v", agents, used, connections)
					}
				}
			}
		}
	}
}

func TestASlowWatcherHoldsNoLinkUpAndMissesNothing(t *testing.T) {
	replied, seen := make(chan struct{}), int64(0)
	emit, drain := relay(func(s load.Second) { <-replied; seen = 10*seen + s.OK })
	for ok := range int64(3) {
		emit(load.Second{OK: ok + 1})
	}
	close(replied)
	if drain(); seen != 123 {
		t.Errorf("saw %d", seen)
	}
}
