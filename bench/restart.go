package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"text/tabwriter"

	"github.com/servebench/servebench/internal/proxytest"
	"github.com/servebench/servebench/serve"
)

func init() {
	register("restart", "requests lost when an app restarts under load behind nginx", benchRestart)
	register("restart-app", "", func(ctx context.Context, _ []string) error {
		return serve.RunContext(ctx, http.HandlerFunc(proxytest.PIDEcho))
	})
	register("restart-app-plain", "", servePlainHTTP)
}

// servePlainHTTP is the peer: the usual way to drain, with http.Server.Shutdown alone.
func servePlainHTTP(ctx context.Context, _ []string) error {
	l, _, err := serve.Listen()
	if err != nil {
		return err
	}
	srv := &http.Server{Handler: http.HandlerFunc(proxytest.PIDEcho)}
	go func() { _ = srv.Serve(l) }()
	<-ctx.Done()
	return srv.Shutdown(context.Background())
}

func benchRestart(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("restart", flag.ContinueOnError)
	restarts := flags.Int("n", 20, "restarts on each link")
	clients := flags.Int("c", 100, "connections")
	if err := flags.Parse(args); err != nil {
		return err
	}
	dir, err := proxytest.Dir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "app.sock")

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "server\tlink\trestarts\tPOSTs sent\tlost")
	for _, row := range []struct{ server, app, listen string }{
		{"serve.Run", "restart-app", "fcgi+unix://" + socket},
		{"serve.Run", "restart-app", "fcgi://127.0.0.1:0"},
		{"serve.Run", "restart-app", "http+unix://" + socket},
		{"serve.Run", "restart-app", "http://127.0.0.1:0"},
		{"http.Server.Shutdown", "restart-app-plain", "http://127.0.0.1:0"},
	} {
		addr, err := serve.ParseAddress(row.listen)
		if err != nil {
			return err
		}
		tally, err := restartBehindNginx(ctx, addr, row.app, *clients, *restarts)
		if err != nil {
			return fmt.Errorf("%s: %w", addr, err)
		}
		fmt.Fprintf(table, "%s\t%s, %s\t%d\t%d\t%d\n", row.server, addr.Protocol, addr.Network, *restarts, tally.Sent, tally.Lost)
	}
	return nil
}

func restartBehindNginx(ctx context.Context, addr serve.Address, app string, clients, restarts int) (proxytest.Tally, error) {
	self, err := os.Executable()
	if err != nil {
		return proxytest.Tally{}, err
	}
	socket, err := proxytest.OpenSocket(addr)
	if err != nil {
		return proxytest.Tally{}, err
	}
	defer socket.Close()
	nginx, err := proxytest.Start("nginx", proxytest.Nginx(socket.Address, ""))
	if err != nil {
		return proxytest.Tally{}, err
	}
	defer nginx.Stop()
	return proxytest.Restarts(nginx.URL, clients, restarts, 1000, func() (*exec.Cmd, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return socket.Start(nil, self, app)
	})
}
