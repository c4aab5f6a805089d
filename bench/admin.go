package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/servebench/servebench/internal/stats"
)

func init() {
	register("admin", "Django's admin, logged in through its form, directly and behind nginx", benchAdmin)
}

func benchAdmin(ctx context.Context, args []string) error {
	r, err := newRunner(ctx, flag.NewFlagSet("admin", flag.ExitOnError), args, 1)
	if err != nil {
		return err
	}
	if err := os.Setenv("ADMIN_PASSWORD", "only for this & no other"); err != nil {
		return err
	}
	command, err := recipe{"admin", "sh build.sh", "{dir}/venv/bin/gunicorn --chdir {dir} --workers 2 --no-control-socket --bind 127.0.0.1:$PORT project.wsgi"}.install(ctx)
	if err != nil {
		return err
	}
	for range r.runs {
		run, err := r.compareValid(ctx, "admin", "--app", command, "--via", "direct,nginx-http", "--traffic", "bench/apps/admin/traffic.yaml")
		if err != nil {
			return err
		}
		fmt.Println(showRun(run))
		for _, c := range run.Groups[0].Contenders {
			fmt.Printf("  %s: %.1f a second, %s; %d requests, %d failed\n", c.Name, c.RPS, showRatio(stats.Interval(c.Ratio)), c.Requests, c.Failed)
		}
	}
	return nil
}
