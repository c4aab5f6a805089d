// Package redis describes Redis.
package redis

import (
	_ "embed"
	"path/filepath"
	"strconv"

	"github.com/servebench/servebench/internal/programs/program"
)

var (
	//go:embed redis.conf.tmpl
	text string

	config = program.Template{Name: "redis.conf", Text: text, Quote: func(text string) (string, error) { return strconv.Quote(text), nil }}
	bundle = &program.Bundle{Name: "redis", Apt: []string{"redis-server", "redis-tools"}, Conda: "redis-server", Brew: "redis"}
)

// Service is Redis. Its seed has a command on each line.
var Service = &program.Service{
	Name: "redis", Link: "redis", Seed: seed, Plan: plan,
	Values: func(s program.Server) map[string]string { return s.Login("redis", "default", "0") },
	Tools:  []program.Tool{{Name: "redis-server", Bundle: bundle}, {Name: "redis-cli", Bundle: bundle}},
}

func plan(s program.Server) (program.Plan, error) {
	p, err := config.Plan(false, struct {
		program.Server
		Clients int
	}{s, max(10000, s.MaxClients())})
	p.Argv = []string{s.Paths["redis-server"], filepath.Join(s.Dir, p.ConfigName)}
	// It answers LOADING until it has read its data.
	p.Probe, p.Ready = "AUTH "+s.Password+"\r\nPING\r\n", "+PONG"
	return p, err
}

// seed uses the client's pipe mode, the only one in which a failed command fails the client.
// A MULTI of our own fails if the seed has left one open, and the timeout ends a command that blocks.
func seed(s program.Server, commands string) []program.Job {
	return []program.Job{{Name: "seed", Input: commands + "\r\nMULTI\r\nDISCARD\r\nSAVE\r\n", Env: []string{"REDISCLI_AUTH=" + s.Password},
		Argv: []string{s.Paths["redis-cli"], "-p", strconv.Itoa(s.Port), "--pipe", "--pipe-timeout", "120"}}}
}
