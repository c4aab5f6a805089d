package progress

import (
	"testing"
	"time"
)

func TestTheTimeLeftFollowsThePaceOfTheWholeRun(t *testing.T) {
	l, now := &Line{}, time.Unix(0, 0)
	l.Part("c=\x1b1", 0, 0.5)
	l.set("building", 0, now)
	l.set("racing", 0.2, now.Add(time.Hour))
	l.set("racing", 0.4, now.Add(time.Hour+10*time.Second))
	if got, want := l.text(now.Add(time.Hour+20*time.Second)), ` 20%  1m10s left  c=\x1b1,  racing`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
