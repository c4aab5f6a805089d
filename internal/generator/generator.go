// Package generator says where load comes from: this process, a real wrk, ab or vegeta, or
// agents on other machines. Its callers cannot tell which.
package generator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/servebench/servebench/load"
)

// Source makes generators. It may have several open at once.
type Source interface {
	Open(context.Context, load.Config) (Generator, error)
	Info() Info
	Close() error
}

// Generator sends one configuration's load. Its methods mean what those of
// load.Generator do, and are called one at a time.
type Generator interface {
	Connect(context.Context) error
	Run(context.Context, load.Burst) (*Result, error)
	Disconnect()
	Close() error
}

// Result is a burst's result, merged over the machines that sent it.
type Result struct {
	load.Result
	Generators []Use
}

// Use is what a burst cost one machine.
type Use struct {
	Name     string
	CPU      time.Duration
	Threads  int
	Requests int64
}

// Info says what a Source is and what it can do.
type Info struct {
	// Name is epoll, portable, remote or a driver's name.
	Name   string
	Remote bool
	// Agents is how many there were at the start.
	Agents int
	// Unverified has a phrase for each thing that a driver cannot check.
	Unverified []string
	// Driver says that each burst is a run of another program, which opens its
	// own connections and reports only at its end.
	Driver bool
	// MinBurst is the shortest burst that gives a true figure.
	MinBurst time.Duration
	// OpenLoop says whether a burst may have a rate.
	OpenLoop bool
}

// ErrNoGenerators says that the last generator of a Source is lost.
var ErrNoGenerators = errors.New("no generator is left")

// LostError says that a generator was lost or stalled, so the burst tells
// nothing about the server. The Source goes on with the other generators.
type LostError struct {
	Generator string
	Err       error
}

func (e *LostError) Error() string {
	if errors.Is(e.Err, ErrStalled) {
		return fmt.Sprintf("generator '%s' %v", e.Generator, e.Err)
	}
	return fmt.Sprintf("generator '%s' was lost: %v", e.Generator, e.Err)
}

func (e *LostError) Unwrap() error { return e.Err }

// UnsupportedError says that a Source cannot honour an option. No load was sent.
type UnsupportedError struct{ Driver, What string }

func (e *UnsupportedError) Error() string {
	return fmt.Sprintf("%s cannot %s; leave out that option, or --driver", e.Driver, e.What)
}

// alone is the Result of a burst that one machine sent.
func alone(name string, r *load.Result) *Result {
	if r == nil {
		return nil
	}
	return &Result{*r, []Use{{Name: name, CPU: r.CPU, Threads: r.Threads, Requests: r.Requests}}}
}
