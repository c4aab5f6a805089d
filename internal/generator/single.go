package generator

import (
	"cmp"
	"context"
	"errors"

	"github.com/servebench/servebench/load"
)

// This file sends single requests from a machine of the source, since the server may be out of this one's reach.

// LogIn is load.LogIn.
func LogIn(ctx context.Context, source Source, config load.Config, number int) (load.User, error) {
	r, isRemote := source.(*remote)
	if !isRemote {
		return load.LogIn(ctx, config, number)
	}
	config.Targets = []load.Target{{URL: config.Targets[0].URL}}
	answer, err := r.ask(ctx, func(l *link) order {
		own := config
		own.Traffic = r.part(config.Traffic, l, 0)
		return order{Op: opLogIn, Config: &own, User: number}
	})
	if err == nil && answer.User == nil {
		err = errors.New("the agent did not log in")
	}
	return *cmp.Or(answer.User, &load.User{}), err
}

// Fetch is load.Fetch.
func Fetch(ctx context.Context, source Source, config load.Config) (*load.Response, error) {
	r, isRemote := source.(*remote)
	if !isRemote {
		return load.Fetch(ctx, config)
	}
	config.Targets = config.Targets[:1]
	answer, err := r.ask(ctx, func(*link) order { return order{Op: opFetch, Config: &config} })
	if err == nil && answer.Response == nil {
		err = errors.New("the agent fetched nothing")
	}
	return answer.Response, cmp.Or(ctx.Err(), err)
}

// ask gives an order to the first agent that lives to answer it.
func (r *remote) ask(ctx context.Context, orderFor func(*link) order) (reply, error) {
	for _, l := range r.living() {
		switch answer, err := l.do(ctx, orderFor(l), nil); {
		case err != nil:
		case answer.Error != "":
			return answer, l.complaint(answer)
		default:
			return answer, nil
		}
	}
	return reply{}, r.loss()
}
