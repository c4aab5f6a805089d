package judge

import (
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
)

func TestAThrottledAppIsNotSaidToWait(t *testing.T) {
	ev := &Evidence{Machine: Machine{ServerCores: 4}}
	for _, test := range []struct {
		cores, throttled float64
		limit, why       string
	}{{0.3, 0.9, "app", "used up"}, {0.2, 0.66, "app", "only 0.20 of its 0.3 cores"}, {0.2, 0.1, record.LimitWaiting, "wait"}} {
		c := record.Contender{Limits: study.Limits{CPU: 0.1, Replicas: 3}, Tiers: []record.Tier{{Name: "app", Cores: test.cores, CPUPerRequest: 1, Throttled: &test.throttled}}}
		if ev.addLimit(&c, &Entry{}); c.Bottleneck != test.limit || !strings.Contains(c.Why, test.why) {
			t.Errorf("%+v: %s: %s", test, c.Bottleneck, c.Why)
		}
	}
}
