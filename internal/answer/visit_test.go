package answer

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/servebench/servebench/load"
)

// greetings gives 96 pages, of which a share greets a user, and the rest a guest.
func greetings(random *rand.Rand, share float64) (pages []*load.Response) {
	for range 96 {
		name := map[bool]string{true: "ann", false: "guest"}[random.Float64() < share]
		pages = append(pages, answered(200, fmt.Sprintf("<h1>Hello %s</h1><p>Made in %d ms</p>", name, random.IntN(900))))
	}
	return pages
}

func TestOnlyASessionThatComesAndGoesIsSurelyMixed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// The shares are the stranger's and the user's; where they are equal, the page is public.
	for _, c := range []struct {
		stranger, user float64
		mixed          bool
	}{{0, 0.5, true}, {0, 0.25, true}, {0, 1, false}, {0, 0, false}, {0.03, 0.03, false}, {0.2, 0.2, false}, {0.5, 0.5, false}} {
		for range 20 {
			if v := NewVisit(greetings(random, c.stranger), greetings(random, c.user)); v.SurelyMixed() != c.mixed {
				t.Fatalf("%+v: %+v", c, v)
			}
		}
	}
}

func TestAVisitIsWorseOnlyByAClearMargin(t *testing.T) {
	for asStranger, want := range map[[2]int]bool{{128, 0}: true, {224, 128}: true, {140, 120}: false, {0, 128}: false, {3, 0}: false} {
		if a, b := (Visit{Requests: 256, AsStranger: asStranger[0]}), (Visit{Requests: 256, AsStranger: asStranger[1]}); a.WorseThan(b) != want {
			t.Errorf("%v of 256: want %v", asStranger, want)
		}
	}
}
