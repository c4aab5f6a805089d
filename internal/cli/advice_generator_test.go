package cli

import (
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/warning"
)

// A shared machine cannot be relied on to give a thread 90% of a CPU, so the work is set and the threads are real.
func TestABusyGeneratorHasRoomWithMoreThreads(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only the epoll engine has threads")
	}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	for threads, busy := range map[string]bool{"-t1": true, "-t2": false} {
		f, cmd := &loadFlags{}, &cobra.Command{}
		f.add(cmd)
		if err := cmd.ParseFlags([]string{threads, "-n20", "-q"}); err != nil {
			t.Fatal(err)
		}
		plan, err := f.plan(cmd, []string{server.URL})
		if err != nil {
			t.Fatal(err)
		}
		r, err := f.send(t.Context(), generator.Local(), plan)
		if err != nil {
			t.Fatal(err)
		}
		r.Duration, r.Generators[0].CPU = time.Second, time.Second
		warned := slices.ContainsFunc(loadWarnings(plan, r, generator.Info{}, nil), func(w warning.Warning) bool { return w.Code == warning.GeneratorBusy.Code })
		if warned != busy {
			t.Errorf("%s: warned %v", threads, warned)
		}
	}
}
