package apps

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"text/template"

	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/serve"
)

//go:embed nginx.conf.tmpl
var nginxTemplate string

// maxReturnSize keeps the body, with its escapes, inside nginx's 4 KiB limit on a config word.
const maxReturnSize = 3700

// Nginx is the real nginx as an app, with the body of a Hello of the same size.
type Nginx struct {
	Lua  bool // answer from content_by_lua rather than from return
	Size int
}

// Name is the app's name on the command line.
func (n Nginx) Name() string {
	if n.Lua {
		return "nginx-lua"
	}
	return "nginx-return"
}

// Check refuses settings that nginx cannot serve.
func (n Nginx) Check() error {
	if n.Lua {
		return inRange("size", n.Size, 0, MaxSize)
	}
	return inRange("size", n.Size, 0, maxReturnSize)
}

// Exec writes a config into SERVEBENCH_DIR and replaces this process with nginx.
func (n Nginx) Exec() error {
	tool := "nginx"
	if n.Lua {
		tool = "nginx-lua"
	}
	program, err := tools.Find(tool)
	if err != nil {
		return err
	}
	config, err := n.config()
	if err != nil {
		return err
	}
	if os.Getenv("SERVEBENCH_DIR") == "" {
		return errors.New("SERVEBENCH_DIR is not set; name a directory for nginx's config and files")
	}
	dir, err := filepath.Abs(os.Getenv("SERVEBENCH_DIR"))
	if err != nil {
		return err
	}
	path := filepath.Join(dir, n.Name()+".conf")
	if err := os.WriteFile(path, config, 0o644); err != nil {
		return fmt.Errorf("SERVEBENCH_DIR must be a writable directory: %w", err)
	}
	return Exec(program, "-p", dir+"/", "-e", "stderr", "-c", path)
}

func (n Nginx) config() ([]byte, error) {
	addr, err := serve.AddressFromEnv()
	if err != nil {
		return nil, err
	}
	if addr.Protocol != "http" {
		return nil, fmt.Errorf("%s speaks only HTTP, and LISTEN is %s", n.Name(), addr)
	}
	listen := strings.TrimPrefix(addr.Addr, ":")
	if addr.Network == "unix" {
		listen = "unix:" + addr.Addr
	}
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return nil, err
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	values := map[string]any{
		"Name": n.Name(), "Lua": n.Lua, "Size": n.Size, "Listen": `"` + escape(listen) + `"`, "User": workerUser(),
		// Go's default follows the CPU mask and the cgroup quota, and GOMAXPROCS overrides it.
		"Workers":   runtime.GOMAXPROCS(0),
		"OpenFiles": min(files.Max, 16384),
		// Without it a few workers take all the connections, while Go uses every CPU. Only Linux spreads them.
		"ReusePort": runtime.GOMAXPROCS(0) > 1 && addr.Network != "unix" && runtime.GOOS == "linux",
	}
	if !n.Lua {
		values["Body"] = escape(string(body(n.Size)))
	}
	var config bytes.Buffer
	err = template.Must(template.New("nginx").Parse(nginxTemplate)).Execute(&config, values)
	return config.Bytes(), err
}

// workerUser is the user and group for nginx's workers; only root may name them.
func workerUser() string {
	if os.Geteuid() != 0 {
		return ""
	}
	// In a user namespace that maps one user, there is nobody else to become.
	if ids, err := os.ReadFile("/proc/self/uid_map"); err == nil && strings.HasSuffix(string(ids), " 1\n") {
		return "root root"
	}
	if nobody, err := user.Lookup("nobody"); err == nil {
		if group, err := user.LookupGroupId(nobody.Gid); err == nil {
			return "nobody " + group.Name
		}
	}
	return ""
}
