package runner

import (
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/host"
)

func TestAContainerHasTimeToOpenItsOwnPortAfterAnother(t *testing.T) {
	w, at := PortWatch{Port: 80}, time.Unix(1, 0)
	for _, step := range []struct {
		after time.Duration
		open  []int
		want  string
	}{{0, nil, ""}, {time.Minute, []int{9}, ""}, {19 * time.Second, []int{9}, ""}, {2 * time.Second, []int{9}, "give --port 9"}, {time.Hour, nil, "within 2m0s"}} {
		at = at.Add(step.after)
		if listens, err := w.Listens(at, host.Ports{Public: step.open}); listens || (err == nil) != (step.want == "") || err != nil && !strings.Contains(err.Error(), step.want) {
			t.Errorf("%+v: got %v, %v", step, listens, err)
		}
	}
	if listens, err := w.Listens(at, host.Ports{Public: []int{9, 80}}); !listens || err != nil {
		t.Errorf("got %v, %v", listens, err)
	}
}
