package load

import (
	"context"
	"errors"
	"time"
)

var errSoon = errors.New("load: the engines are not built yet")

type Generator struct{}

type Response struct {
	Status      int
	Header      []Header
	HeaderBytes int
	Body        []byte
	BodyLength  int64
	Truncated   bool
	Elapsed     time.Duration
}

func newPlan(c Config) (struct{}, error)                       { return struct{}{}, c.checkNumbers() }
func New(Config) (*Generator, error)                           { return nil, errSoon }
func Fetch(context.Context, Config) (*Response, error)         { return nil, errSoon }
func (*Generator) Connect(context.Context) error               { return errSoon }
func (*Generator) Run(context.Context, Burst) (*Result, error) { return nil, errSoon }
func (*Generator) Disconnect()                                 {}
func (*Generator) Close() error                                { return nil }
func (*Generator) Engine() string                              { return "" }
