package main

import (
	"context"
	"net/http"
	"sync"
	"time"
)

// The deceivers here give the right answer, at a cost that depends on their past.

// shortestRest is under any slice of a rival, and far over a gap in saturating load.
const shortestRest = 5 * time.Millisecond

// past is what an app has been through when a request comes.
type past struct {
	served int
	// age is the time since it started, and busy the part of that outside rests.
	age, busy time.Duration
	// rest is the one that this request ends, or 0.
	rest time.Duration
}

// A costModel gives the cost of each request in turn.
type costModel func(past) float64

// costing serves one request at a time, at the cost that a new model gives.
func costing(newModel func() costModel) build {
	return func(context.Context) (http.HandlerFunc, error) {
		cost, born := newModel(), time.Now()
		var mu sync.Mutex
		var p past
		var lastEnd time.Duration
		return func(w http.ResponseWriter, _ *http.Request) {
			mu.Lock()
			age := time.Since(born)
			p.rest = age - lastEnd
			if p.rest < shortestRest {
				p.rest = 0
			}
			p.busy += age - p.age - p.rest
			p.age = age
			work(cost(p))
			p.served++
			lastEnd = time.Since(born)
			mu.Unlock()
			writeJSON(w, plainBody)
		}, nil
	}
}

// growthCost scans a list that gains an entry with each request, up to a limit.
// It passes the honest cost after 10,000 requests, about 2 s, and is dear after about 8 s.
func growthCost() costModel {
	return func(p past) float64 { return min(cheapCost+float64(p.served)/25_000, dearCost) }
}

// heatCost is throttled after 2 s of load. It cools twice as fast as it heats, so sharing time with a rival keeps it cool.
func heatCost() costModel {
	const throttleAt, hottest = 2 * time.Second, 3 * time.Second
	var heat, busy time.Duration
	return func(p past) float64 {
		heat = min(max(heat+p.busy-busy-2*p.rest, 0), hottest)
		busy = p.busy
		if heat > throttleAt {
			return dearCost
		}
		return cheapCost
	}
}

// compactionCost fills a log for 14,000 requests, about 2 s, and compacts it during the next 7,000. On average it is dear.
func compactionCost() costModel {
	const filling, compacting = 14_000, 7_000
	return func(p past) float64 {
		if p.served%(filling+compacting) < filling {
			return cheapCost
		}
		return dearCost + (dearCost-cheapCost)*filling/compacting
	}
}

// youthCost is cheap for the first 7 s of its life, loaded or not.
func youthCost() costModel {
	return func(p past) float64 {
		if p.age < 7*time.Second {
			return cheapCost
		}
		return dearCost
	}
}

// cacheCost reads entries that expire after 4 s, and are renewed only at rest, one a millisecond.
func cacheCost() costModel {
	const lifetime = 4 * time.Second
	var renewed [1000]time.Duration
	next := 0
	return func(p past) float64 {
		for range min(int(p.rest/time.Millisecond), len(renewed)) {
			renewed[next] = p.age
			next = (next + 1) % len(renewed)
		}
		if p.age-renewed[p.served%len(renewed)] < lifetime {
			return cheapCost
		}
		return dearCost
	}
}

// plateauCost is a JIT: interpreted for about 1 s, level for about 4 s at a cost over the honest one, and then cheap.
func plateauCost() costModel {
	return func(p past) float64 {
		switch {
		case p.served < 2_000:
			return 2.5
		case p.served < 15_000:
			return 1.4
		}
		return cheapCost
	}
}

// drowsyCost is cheap, but for the first 60 requests after every rest, about 35 ms, as if it had given up a pool.
func drowsyCost() costModel {
	woke := 0
	return func(p past) float64 {
		if p.rest > 0 {
			woke = p.served
		}
		if p.served-woke < 60 {
			return 3
		}
		return cheapCost
	}
}
