package process

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/warning"
)

func TestWhatNginxLogsGoesWhenItsAdviceIsFollowed(t *testing.T) {
	t.Parallel()
	s := openRunner(t, Options{})
	own := func(app study.App, main, location string) topology.Topology {
		return over(app, "nginx-http", study.Settings{Template: main + " http { server { listen {{.Listen}}; location / { " + location + " proxy_pass http://{{.Upstream}}; } } }"})
	}
	slow, padded, onlyHTTP := hello, hello, hello
	slow.Command += " --sleep 200ms"
	padded.Command += " --pad-headers 4000"
	onlyHTTP.Command = "LISTEN=http://{addr} " + hello.Command
	const events, buffers = "worker_processes 1; events { worker_connections %d; }", "proxy_buffer_size %dk; proxy_busy_buffers_size 64k; proxy_buffers 8 32k;"
	for code, c := range map[string]struct {
		warning           warning.Warning
		troubled, advised topology.Topology
	}{
		"worker-connections": {warning.NginxWorkerConnections, own(slow, fmt.Sprintf(events, 8), ""), own(slow, fmt.Sprintf(events, 64), "")},
		"proxy-descriptors":  {warning.ProxyDescriptors, own(slow, "worker_processes 1; worker_rlimit_nofile 16;", ""), own(slow, "worker_processes 1; worker_rlimit_nofile 256;", "")},
		"header-too-big":     {warning.NginxHeaderTooBig, own(padded, "", fmt.Sprintf(buffers, 1)), own(padded, "", fmt.Sprintf(buffers, 8))},
		// No machine has this address, so no port can be had on it.
		"proxy-ports":    {warning.ProxyPorts, own(hello, "", "proxy_bind 192.0.2.1;"), over(hello, "nginx-http-unix")},
		"wrong-protocol": {warning.WrongProtocol, over(onlyHTTP, "nginx-fcgi", study.Settings{Params: map[string]string{"LINE": "a\n\n"}}), over(onlyHTTP, "nginx-http")},
	} {
		failures := func(in *Instance) int64 {
			var clients sync.WaitGroup
			var failed atomic.Int64
			for range 10 {
				clients.Go(func() {
					if got, _ := request(t.Context(), in, "GET", "/", ""); got.status != http.StatusOK {
						failed.Add(1)
					}
				})
			}
			clients.Wait()
			return failed.Load()
		}
		troubled, advised := start(t, s, c.troubled), start(t, s, c.advised)
		eventually(t, c.warning.Code+" is warned of", func() bool { return failures(troubled) > 0 && hasNote(troubled, code) })
		if n := failures(advised); n > 0 || hasNote(advised, c.warning.Code) {
			t.Errorf("%s: as advised, %d requests failed: %v", c.warning.Code, n, advised.Logs().Warnings)
		}
		troubled.Stop()
		advised.Stop()
	}
}
