package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/study"
)

// confFlags add the user's own nginx config as a via.
type confFlags struct{ program.Conf }

func (f *confFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Func("nginx-conf", "add the via nginx-conf: your own nginx.conf or site `FILE`, as it is", func(path string) error {
		if path == "" || f.Path != "" {
			return errors.New("give one file; a study file can have a via for each of several")
		}
		f.Path = path
		return nil
	})
	flags.StringVar(&f.Server, "nginx-server", "", "the app's `SERVER` in that file, as NAME, PORT or NAME:PORT")
	flags.StringVar(&f.Upstream, "nginx-upstream", "", "the app's `UPSTREAM` in that file, by its name or address")
	flags.StringVar(&f.Root, "nginx-root", "", "the `DIR` that stands for that server's root")
}

// via is nil without the flags.
func (f *confFlags) via() (*study.Via, error) {
	conf := f.Conf
	switch {
	case conf == program.Conf{}:
		return nil, nil
	case conf.Path == "":
		return nil, errors.New("--nginx-server, --nginx-upstream and --nginx-root are about a config; add --nginx-conf FILE")
	case conf.Root != "":
		var err error
		if conf.Root, err = filepath.Abs(conf.Root); err == nil {
			_, err = os.ReadDir(conf.Root)
		}
		if err != nil {
			return nil, fmt.Errorf("--nginx-root: %w; name a directory", err)
		}
	}
	via, err := study.Via{Name: study.OwnConf, Kind: study.OwnConf}.WithConf(conf)
	if err != nil {
		return nil, fmt.Errorf("--nginx-conf: %w", err)
	}
	return &via, nil
}
