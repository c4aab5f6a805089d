package load

import (
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
)

func TestConnectionsGoToReplicasInTurn(t *testing.T) {
	for _, portable := range []bool{false, true} {
		var counts [3]atomic.Int64
		c := to("http://shop.invalid/", 1)
		c.Portable, c.RequestsPerConn = portable, 10
		for i := range counts {
			url := handlerURL(t, func(_ http.ResponseWriter, r *http.Request) {
				if r.Host == "shop.invalid" {
					counts[i].Add(1)
				}
			})
			c.Replicas = append(c.Replicas, netip.MustParseAddrPort(strings.Trim(strings.TrimPrefix(url, "http://"), "/")))
		}
		g, err := New(c)
		if err != nil {
			t.Fatal(err)
		}
		defer g.Close()
		if _, err := g.Run(t.Context(), Burst{Requests: 60}); err != nil {
			t.Fatal(err)
		}
		for i := range counts {
			equal(t, "a replica's requests", counts[i].Load(), 20)
		}
	}
}
