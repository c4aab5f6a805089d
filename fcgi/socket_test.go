package fcgi

import (
	"fmt"
	"net/http"
	"testing"
)

func TestCrowdedServerAnswersEveryConnection(t *testing.T) {
	l, dial := listenTCP(t)
	s := &Server{}
	s.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.watchdog.crowded.Store(true) // whatever this machine's speed
		echo(w, r)
	})
	go func() { _ = s.Serve(l) }()
	defer s.Close()
	var peers []*peer
	for range crowdConns {
		peers = append(peers, dial())
	}
	for round := range 10 {
		for i, p := range peers {
			p.send(whole(1, "/", fmt.Sprint(round, i)))
		}
		for i, p := range peers {
			p.expect(1, "200", "/"+fmt.Sprint(round, i))
		}
	}
}
