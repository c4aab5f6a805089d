package host

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestParseCPUs(t *testing.T) {
	for list, want := range map[string]string{"": "", "3": "3", " 5, 0-2 ,1\r\n": "0-2,5", "1023": "1023"} {
		if cpus, err := ParseCPUs(list); err != nil || FormatCPUs(cpus) != want {
			t.Errorf("%q: got %v, %v", list, cpus, err)
		}
	}
	for _, list := range []string{"a", "-1", "1-", "3-1", "1,,2", "0-99999999999", "1--2", "1.5"} {
		if cpus, err := ParseCPUs(list); err == nil {
			t.Errorf("%q: got %v", list, cpus)
		}
	}
}

func TestCPUListsRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		cpus := slices.DeleteFunc(firstCPUs(40), func(int) bool { return random.IntN(2) == 0 })
		if got, err := ParseCPUs(FormatCPUs(cpus)); err != nil || !slices.Equal(got, cpus) {
			t.Fatalf("%v became %v, %v", cpus, got, err)
		}
	}
}

func FuzzParseCPUs(f *testing.F) {
	f.Add("0,2-5")
	f.Fuzz(func(t *testing.T, list string) {
		cpus, _ := ParseCPUs(list)
		if again, err := ParseCPUs(FormatCPUs(cpus)); err != nil || !slices.Equal(again, cpus) {
			t.Errorf("%q: %v became %v, %v", list, cpus, again, err)
		}
	})
}

func TestOpenedSince(t *testing.T) {
	var open time.Time
	closed := time.Unix(1000, 0)
	before := Peers{1: open, 2: open, 3: closed, 4: closed, 5: closed}
	after := Peers{1: open, 2: closed, 3: closed.Add(10 * time.Millisecond), 4: closed.Add(time.Second), 5: open, 6: closed}
	if got := after.OpenedSince(before); got != 3 {
		t.Errorf("got %d, want ports 4, 5 and 6", got)
	}
}

func TestTreeAmong(t *testing.T) {
	root, below := treeAmong([]Process{{PID: 4, Parent: 3}, {PID: 2, Parent: 1}, {PID: 3, Parent: 2}, {PID: 5, Parent: 1}}, 2)
	if root.PID != 2 || len(below) != 2 || below[0].PID != 3 || below[1].PID != 4 {
		t.Errorf("got %v and %v", root, below)
	}
}
