package apps

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestNginxAppsSendHellosBody(t *testing.T) {
	for name, sizes := range map[string][]int{
		"hello":        {0, 512},
		"nginx-lua":    {0, 512, 100_000},
		"nginx-return": {0, 512, maxReturnSize},
	} {
		for i, size := range sizes {
			t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
				c := startApp(t, []string{"http", "http+unix"}[i%2], name, "--size", fmt.Sprint(size)).dial(t)
				for range 2 {
					if length := c.send(get).expect(greeting(size)).ContentLength; length != int64(size) {
						t.Errorf("Content-Length is %d", length)
					}
				}
			})
		}
	}
}

func TestNginxAppsSpreadConnectionsOverTheirWorkers(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	for listen, want := range map[string]bool{"http://127.0.0.1:9000": runtime.GOOS == "linux", "http+unix:///tmp/a.sock": false} {
		t.Setenv("LISTEN", listen)
		if config, err := (Nginx{}).config(); err != nil || strings.Contains(string(config), " reuseport;") != want {
			t.Errorf("%s: %v\n%s", listen, err, config)
		}
	}
}

func TestNginxAppsRefuseWhatTheyCannotDo(t *testing.T) {
	if err := (Nginx{Size: maxReturnSize + 1}).Check(); err == nil {
		t.Error("a body too long for a return directive passed")
	}
	t.Setenv("LISTEN", "fcgi://127.0.0.1:9000")
	if _, err := (Nginx{}).config(); err == nil || !strings.Contains(err.Error(), "only HTTP") {
		t.Errorf("on FastCGI: %v", err)
	}
}
