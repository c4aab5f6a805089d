package main

import (
	"context"
	"fmt"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

func init() {
	register("fastcgi", "package fcgi against net/http/fcgi and net/http, behind nginx", fastCGI)
}

// fastCGI takes its ratios from one default comparison. Its arguments go to compare.
func fastCGI(ctx context.Context, args []string) error {
	binary, err := buildServebench(ctx)
	if err != nil {
		return err
	}
	r := &runner{binary: binary}
	run, err := r.compareValid(ctx, "fastcgi", append([]string{"-c", "100", "--no-latency"}, args...)...)
	if err != nil {
		return err
	}
	named := map[string]record.Contender{}
	for _, c := range run.Groups[0].Contenders {
		named[c.Name] = c
		fmt.Printf("%-30s %7.0f a second, app CPU %5.1f µs a request\n", c.Name, c.RPS, appCPU(c))
	}
	for _, socket := range []string{"", "-unix"} {
		ours := named["hello/nginx-fcgi"+socket]
		for _, peer := range []string{"hello-stdlib/nginx-fcgi" + socket, "hello/nginx-http" + socket} {
			fmt.Printf("%s over %s: %s\n", ours.Name, peer, showRatio(stats.PairedRatio(ours.BootRPS, named[peer].BootRPS)))
		}
	}
	return nil
}
