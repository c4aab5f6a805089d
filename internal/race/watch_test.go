package race

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/servebench/servebench/load"
)

func TestASpoiltStepLeavesEachRouteTheFailuresOfTheStepsBefore(t *testing.T) {
	var rare atomic.Int64
	var changed atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/rare" && rare.Add(1) <= 3 || r.URL.Path == "/item" && changed.Load() {
			fmt.Fprint(w, "other")
		}
	}))
	defer server.Close()
	empty := load.Expect{CheckBody: true}
	g, err := load.New(load.Config{Connections: 1, Timeout: time.Minute, Traffic: &load.Traffic{},
		Targets: []load.Target{{URL: server.URL + "/rare", Expect: empty}, {URL: server.URL + "/item", Expect: empty}}})
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	seen := &load.Failures{}
	r, _ := g.Run(ctx, load.Burst{Duration: time.Minute, Rate: 500, Step: 10 * time.Millisecond, OnSecond: func(step load.Second) {
		if !changed.Load() {
			changed.Store((*seen.Plus(step.Failures))[0][load.CauseBody] == 3)
		} else if step.Failed > 0 {
			stop()
		}
	}})
	before := r.Targets[1].Failed
	keepFailures(r, *seen)
	if before == 0 || r.Targets[0].Failed != 3 || r.Targets[1].Failed != 0 || r.Failed != 3 || r.Requests != r.OK+3 || r.Errors[load.CauseBody] != 3 {
		t.Errorf("%+v", r)
	}
}
