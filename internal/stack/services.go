package stack

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/servebench/servebench/internal/stack/keeper"
	"github.com/servebench/servebench/internal/stack/mariadb"
	"github.com/servebench/servebench/internal/study"
)

var mariaDBTools = []string{mariadb.ServerTool, mariadb.InstallTool, mariadb.ClientTool}

// startService starts the app's i'th service, and adds its values as NAME.port and so on.
func (in *Instance) startService(ctx context.Context, i int, values map[string]string) error {
	app := in.contender.App
	service := app.Services[i]
	t, err := in.newTier(serviceHop(app.Services, i), loopback)
	if err != nil {
		return err
	}
	own := t.addresses()
	var spec keeper.Spec
	if isMariaDB(service) {
		if spec, err = in.copyDatabase(ctx, service, t, own); err != nil {
			return err
		}
	} else {
		all := in.options.commonValues(study.App{}, t.place)
		maps.Copy(all, own)
		maps.Copy(all, values)
		spec = shell(service.Command, nil, all, "PORT="+own["port"], "LISTEN="+t.listener.String(), "SERVEBENCH_DIR="+t.dir)
		spec.Dir, t.command = app.Dir, service.Command
		if mentionsSocket.MatchString(t.command) && !mentionsPort.MatchString(t.command) {
			t.listener = endpoint{unix: true, addr: t.socket}
		}
	}
	for name, value := range own {
		values[service.Name+"."+name] = value
	}
	return in.run(ctx, t, spec)
}

// copyDatabase gives a tier its own copy of the seeded tables, so that every
// contender and every boot starts from the same data.
func (in *Instance) copyDatabase(ctx context.Context, service study.Service, t *tier, values map[string]string) (keeper.Spec, error) {
	seeded, err := in.stack.seeded(ctx, service)
	if err != nil {
		return keeper.Spec{}, err
	}
	db := mariadb.Server{Dir: t.dir, Socket: t.socket, Port: t.listener.port(), Password: in.stack.password(), Connections: in.options.Connections}
	if err := os.CopyFS(db.Data(), os.DirFS(seeded)); err != nil {
		return keeper.Spec{}, fmt.Errorf("copying the database: %w", err)
	}
	maps.Copy(values, db.Values())
	return in.options.databaseSpec(db, t)
}

func (o Options) databaseSpec(db mariadb.Server, t *tier) (spec keeper.Spec, err error) {
	t.tool, t.configName, t.greets = mariadb.ServerTool, mariadb.ConfigName, true
	if t.config, err = db.Config(); err != nil {
		return spec, err
	}
	program, err := o.find(mariadb.ServerTool)
	return keeper.Spec{Argv: append([]string{program}, db.ServerArgs()...), Dir: t.dir}, err
}

// password keeps the machine's other users out of our databases.
func (s *Stack) password() string {
	password, _ := s.once("password", func() (string, error) { return rand.Text(), nil })
	return password
}

// seeded returns a data directory in which the service's seed has run.
func (s *Stack) seeded(ctx context.Context, service study.Service) (string, error) {
	return s.once("seed "+service.Seed, func() (string, error) {
		in, err := s.newInstance(study.Contender{})
		if err != nil {
			return "", err
		}
		defer in.Stop()
		at, err := s.newPlace()
		if err != nil {
			return "", err
		}
		db := mariadb.Server{Dir: at.dir, Socket: at.socket, Password: s.password()}
		return db.Data(), in.seed(ctx, db, service.Seed)
	})
}

func (in *Instance) seed(ctx context.Context, db mariadb.Server, sql string) error {
	job := func(name, tool string, args []string, input string) error {
		program, err := in.options.find(tool)
		file := filepath.Join(db.Dir, "input.sql")
		if err := errors.Join(err, os.WriteFile(file, []byte(input), 0o600)); err != nil {
			return err
		}
		return in.stack.runJob(ctx, name, keeper.Spec{Argv: append([]string{program}, args...), Dir: db.Dir, Stdin: file})
	}
	if err := job("database install", mariadb.InstallTool, db.InstallArgs(), ""); err != nil {
		return err
	}
	t := &tier{Hop: Hop{Tier: DatabaseTier}, place: place{db.Dir, db.Socket}, listener: endpoint{unix: true, addr: db.Socket}}
	spec, err := in.options.databaseSpec(db, t)
	if err != nil {
		return err
	}
	// SIGTERM makes it write everything out, so that the copies need no recovery.
	spec.Grace = time.Minute
	if err := in.run(ctx, t, spec); err != nil {
		return err
	}
	if err := job("database set-up", mariadb.ClientTool, db.ClientArgs(false), db.SetupSQL()); err != nil {
		return err
	}
	return job("database seed", mariadb.ClientTool, db.ClientArgs(true), sql)
}
