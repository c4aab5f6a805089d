package cli

import (
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/apps"
)

func appCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "app NAME [flags]",
		Short: "Run a built-in app",
		Long: "Run a built-in app. It listens where LISTEN says: http://HOST:PORT, http+unix:///PATH,\n" +
			"fcgi://HOST:PORT or fcgi+unix:///PATH.",
		Example: "  LISTEN=http://127.0.0.1:8080 servebench app hello --size 512\n  servebench app --build gin",
		Args:    cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && onlyBuild(cmd) {
				return buildAllApps(cmd)
			} else if len(args) == 0 {
				return cmd.Help()
			}
			var names []string
			for _, app := range cmd.Commands() {
				names = append(names, app.Name())
			}
			return usagef("unknown app %q; the apps are %s", args[0], strings.Join(names, ", "))
		},
	}
	cmd.PersistentFlags().Bool("build", false, "only build the app, if it needs building; with no NAME, build all")
	cmd.AddCommand(helloApp(), goProxyApp(), databaseApp(), cppApp(),
		nginxApp(apps.Nginx{Lua: true}, "nginx answering from Lua"),
		nginxApp(apps.Nginx{}, "nginx answering from a return directive"))
	for _, name := range apps.Frameworks() {
		cmd.AddCommand(builtApp(name, "An empty reply from "+name, "", func() []string { return nil }))
	}
	return cmd
}

func newApp(name, short, exampleFlags string) *cobra.Command {
	return &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs,
		Example: strings.TrimRight("  LISTEN=http://127.0.0.1:8080 servebench app "+name+" "+exampleFlags, " ")}
}

func onlyBuild(cmd *cobra.Command) bool {
	build, _ := cmd.Flags().GetBool("build")
	return build
}

func buildAllApps(cmd *cobra.Command) error {
	for _, name := range append(apps.Frameworks(), apps.CPP) {
		if _, err := apps.Build(cmd.Context(), name, cmd.ErrOrStderr()); err != nil {
			return err
		}
	}
	return nil
}

// readyApp is an app that needs no building.
func readyApp(name, short, exampleFlags string, run func(*cobra.Command) error) *cobra.Command {
	cmd := newApp(name, short, exampleFlags)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if onlyBuild(cmd) {
			return nil
		}
		return run(cmd)
	}
	return cmd
}

// builtApp is an app with a binary of its own, which takes this process's place.
func builtApp(name, short, exampleFlags string, arguments func() []string) *cobra.Command {
	cmd := newApp(name, short, exampleFlags)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		binary, err := apps.Build(cmd.Context(), name, cmd.ErrOrStderr())
		if err != nil || onlyBuild(cmd) {
			return err
		}
		return apps.Exec(binary, arguments()...)
	}
	return cmd
}

const stdlibFCGIHelp = "serve FastCGI with net/http/fcgi"

func helloApp() *cobra.Command {
	var hello apps.Hello
	var stdlibFCGI bool
	cmd := readyApp("hello", "Hello World from net/http or FastCGI, with costs to turn on", "--sleep 20ms", func(cmd *cobra.Command) error {
		handler, err := hello.Handler()
		if err != nil {
			return usage(err)
		}
		return apps.Serve(cmd.Context(), handler, stdlibFCGI)
	})
	flags := cmd.Flags()
	flags.BoolVar(&stdlibFCGI, "stdlib-fcgi", false, stdlibFCGIHelp)
	flags.IntVar(&hello.Size, "size", len(apps.Greeting), "`bytes` of body")
	flags.IntVar(&hello.PadHeaders, "pad-headers", 0, "make the response head this many `bytes`, direct or behind nginx")
	flags.IntVar(&hello.Work, "work", 0, "`rounds` of arithmetic a request")
	flags.DurationVar(&hello.Sleep, "sleep", 0, "wait this long in each request")
	flags.IntVar(&hello.Workers, "workers", 0, "most requests in service at once (default no limit)")
	flags.IntVar(&hello.Garbage, "garbage", 0, "`bytes` to allocate and drop a request")
	flags.IntVar(&hello.Leak, "leak", 0, "`bytes` to allocate and keep a request, up to 2 GiB in all")
	return cmd
}

func goProxyApp() *cobra.Command {
	var proxy apps.Proxy
	var replicas []string
	cmd := readyApp("go-proxy", "Go's httputil.ReverseProxy", "--upstream http://127.0.0.1:9000 --tuned", func(cmd *cobra.Command) error {
		if cmd.Flags().Changed("pool") && !proxy.Tuned {
			return usagef("--pool needs --tuned")
		}
		handler, err := proxy.Balancer(replicas)
		if err != nil {
			return usage(err)
		}
		return apps.Serve(cmd.Context(), handler, false)
	})
	cmd.Flags().StringVar(&proxy.Upstream, "upstream", "", "the server behind it: an http, https or http+unix `URL`")
	cmd.Flags().StringArrayVar(&replicas, "replica", nil, "another copy of that server, at `HOST:PORT`; all get requests in turn (repeatable)")
	cmd.Flags().BoolVar(&proxy.Tuned, "tuned", false, "keep many idle connections, and reuse buffers")
	cmd.Flags().IntVar(&proxy.Pool, "pool", 16384, "idle upstream connections with --tuned; 0 keeps none")
	cmd.Flags().DurationVar(&proxy.Idle, "idle", 0, "close an idle upstream connection after this long (default 90s; never with --tuned)")
	return cmd
}

func databaseApp() *cobra.Command {
	var database apps.Database
	var stdlibFCGI bool
	cmd := readyApp("database", "One SELECT a request, from the database in MYSQL_DSN", "--pool 8", func(cmd *cobra.Command) error {
		database.DSN = os.Getenv("MYSQL_DSN")
		handler, connections, err := database.Handler()
		if err != nil {
			return usage(err)
		}
		defer connections.Close()
		return apps.Serve(cmd.Context(), handler, stdlibFCGI)
	})
	cmd.Flags().BoolVar(&stdlibFCGI, "stdlib-fcgi", false, stdlibFCGIHelp)
	cmd.Flags().IntVar(&database.Pool, "pool", 32, "connections to the database")
	return cmd
}

func nginxApp(nginx apps.Nginx, short string) *cobra.Command {
	cmd := readyApp(nginx.Name(), short, "--size 512", func(*cobra.Command) error {
		if err := nginx.Check(); err != nil {
			return usage(err)
		}
		return nginx.Exec()
	})
	cmd.Example = "  SERVEBENCH_DIR=$(mktemp -d) " + strings.TrimSpace(cmd.Example)
	cmd.Flags().IntVar(&nginx.Size, "size", len(apps.Greeting), "`bytes` of body")
	return cmd
}

func cppApp() *cobra.Command {
	var poller string
	var size, threads, connections int
	cmd := builtApp(apps.CPP, "A bare C++ server: the ceiling for the others", "--poller poll", func() []string {
		if threads == 0 {
			threads = runtime.GOMAXPROCS(0)
		}
		// The server checks the values itself, and exits 2 as we would.
		return []string{"--poller", poller, "--size", strconv.Itoa(size), "--threads", strconv.Itoa(threads),
			"--max-connections", strconv.Itoa(connections)}
	})
	best := "poll"
	if runtime.GOOS == "linux" {
		best = "epoll"
	}
	cmd.Flags().StringVar(&poller, "poller", best, "epoll, poll or select")
	cmd.Flags().IntVar(&size, "size", 0, "`bytes` of body")
	cmd.Flags().IntVar(&threads, "threads", 0, "worker threads (default GOMAXPROCS, else one a CPU)")
	cmd.Flags().IntVar(&connections, "max-connections", 16384, "answer 503 to connections beyond this many")
	return cmd
}
