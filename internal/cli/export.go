package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/export"
	"github.com/servebench/servebench/internal/record"
)

// mostCores is the most workers that a via can have.
const mostCores = 1024

func exportCommand() *cobra.Command {
	var (
		options         export.Options
		dir             string
		inherit, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "export RUN",
		Short: "Write a run's winner as files to deploy",
		Long: "Write the winner of a compare, tune, capacity or drill run as a proxy config, a systemd unit and socket,\n" +
			"and the sysctls that applied; or as Kubernetes manifests. The measured settings stay; addresses, timeouts and limits get\n" +
			"production values. A run is its directory or its run.json. No file is ever overwritten.",
		Example: "  servebench export runs/monday\n" +
			"  servebench export runs/monday --proxied --name shop --site --domain shop.example.com --cores 8 --out deploy\n" +
			"  servebench export runs/monday --format kubernetes\n" +
			"  servebench export runs/monday --contender shop/nginx-fcgi-unix --group 2",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("inherit-socket") {
				options.InheritSocket = &inherit
			}
			if cmd.Flags().Changed("group") && options.Group < 1 {
				return usagef("--group counts from 1")
			}
			if cmd.Flags().Changed("cores") && (options.Cores < 1 || options.Cores > mostCores) {
				return usagef("--cores takes 1 to %d", mostCores)
			}
			for i, name := range options.Domains {
				options.Domains[i] = strings.ToLower(strings.TrimSuffix(strings.TrimSpace(name), "."))
			}
			options.Domains = slices.Compact(options.Domains)
			files, err := exportRun(args[0], dir, options)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printDocument(struct {
					*export.Export
					Dir string `json:"dir"`
				}{files, dir})
			}
			printExport(cmd.OutOrStdout(), files, dir)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Contender, "contender", "", "export the contender with this `NAME`, not the winner")
	flags.StringVar(&options.Format, "format", "", "the `FORMAT`: systemd, or kubernetes for a Deployment and its Service (default: kubernetes for a run in a cluster)")
	flags.StringVar(&options.Image, "image", "", "for kubernetes: the image, `REF`, to deploy (default: the run's)")
	flags.BoolVar(&options.Proxied, "proxied", false, "export the best contender behind a proxy")
	flags.IntVar(&options.Group, "group", 0, "take group `N` of a run with several (default 1)")
	flags.StringVar(&options.Name, "name", "", "`NAME` of the units, their user and their directories (default: the app's)")
	flags.StringVar(&options.Listen, "listen", "", "`[IP:]PORT` that clients connect to (default 80; 443 with TLS; 8080 without a proxy)")
	flags.StringVar(&options.Upstream, "upstream", "", "the app's `ADDRESS` behind the proxy (default 127.0.0.1:9000 or /run/NAME/app.sock)")
	flags.BoolVar(&options.Site, "site", false, "write a file for sites-available, for an nginx that has other sites")
	flags.StringSliceVar(&options.Domains, "domain", nil, "the site's `NAME`s (default: it answers to any)")
	flags.IntVar(&options.Cores, "cores", 0, "size workers and threads for a machine with `N` CPUs (default: as in the run)")
	flags.BoolVar(&inherit, "inherit-socket", false, "the app takes its socket from systemd (default: judged from its command)")
	flags.StringVar(&dir, "out", "servebench-export", "write the files to `DIR`")
	flags.BoolVar(&asJSON, "json", false, "print one JSON document")
	return cmd
}

func exportRun(path, dir string, options export.Options) (*export.Export, error) {
	if options.Proxied && options.Contender != "" {
		return nil, usagef("--proxied and --contender both choose a contender; give one")
	}
	run, err := record.Load(path)
	if err != nil {
		return nil, usage(err)
	}
	files, err := export.Build(run, options)
	if errors.Is(err, export.ErrNoResult) {
		return nil, err
	}
	if err != nil {
		return nil, usage(err)
	}
	if err = files.Write(dir); errors.Is(err, fs.ErrExist) {
		return nil, usage(err)
	}
	return files, err
}

func printExport(w io.Writer, e *export.Export, dir string) {
	fmt.Fprintf(w, "%s\n\n", export.Wrap("", e.Basis))
	for _, f := range e.Files {
		fmt.Fprintln(w, " ", filepath.Join(dir, f.Name))
	}
	fmt.Fprintln(w)
	for _, note := range e.Notes {
		fmt.Fprintln(w, "-", export.Wrap("  ", note))
	}
	fmt.Fprintln(w, "\nREADME.txt has the commands that install them.")
}
