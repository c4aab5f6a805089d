package answer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/load"
)

func answered(status int, body string) *load.Response {
	return &load.Response{Status: status, Body: []byte(body), BodyLength: int64(len(body))}
}

func routeOf(format string) *Route {
	var varied, pinned []*load.Response
	for i := range 40 {
		varied, pinned = append(varied, answered(200, fmt.Sprintf(format, 100+i))), append(pinned, answered(200, fmt.Sprintf(format, 100)))
	}
	return NewRoute(varied, varied, pinned, false, nil)
}

func generatorPasses(r *Route, response *load.Response) bool {
	var e load.Expect
	r.Apply(&e)
	return e.Check(response.Status, response.Body) == ""
}

func TestARouteLearnsRareDataAndNoFailure(t *testing.T) {
	const item = `{"id":%d,"status":"sold","name":"a chair","tags":["wood"],"stock":true}`
	for _, c := range []struct {
		status           int
		body             string
		anyway, byValues bool
	}{
		{200, `{"id":1,"status":"sold","name":"a chair","tags":[],"stock":false,"note":"new"}`, true, true},
		{200, `{"id":1,"status":"sold","name":null,"tags":["wood"],"stock":true}`, true, true},
		{200, `{"id":1,"status":"sold","name":"a book on error and failure","tags":["wood"],"stock":true}`, false, true},
		{200, `{"id":1,"status":"held","name":"a chair","tags":["wood"],"stock":true}`, false, true},
		{200, `{}`, false, true},
		{301, ``, false, true},
		{200, `{"id":1,"status":"error","name":"a chair","tags":["wood"],"stock":true}`, false, false},
		{200, `{"error":"the database is gone, so please try again in a little while"}`, false, false},
		{404, ``, false, false},
	} {
		for byValues, want := range map[bool]bool{false: c.anyway, true: c.byValues} {
			r, response := routeOf(item), answered(c.status, c.body)
			if generatorPasses(r, response) || r.Admit(response, byValues) != want || generatorPasses(r, response) != want || r.Accepts(response) != want {
				t.Errorf("%d %s, by its values: %v; want it learned: %v", c.status, c.body, byValues, want)
			}
			if !generatorPasses(r, answered(200, fmt.Sprintf(item, 7))) {
				t.Errorf("after %s the usual answer fails", c.body)
			}
		}
	}
}

func TestARouteThatKeepsSurprisingIsCheckedLessAndSaysSo(t *testing.T) {
	r, random := routeOf(`{"kind":"page","f%d":1}`), rand.New(rand.NewPCG(1, 1))
	var checks []string
	for i := 0; i < 500 && r.Checked() != "the status"; i++ {
		body := fmt.Sprintf(`{"kind":%s1%s,"padding":"to make it long enough"}`, strings.Repeat("[", 1+i), strings.Repeat("]", 1+i))
		if r.Loose() {
			if generatorPasses(r, answered(200, "")) && len(checks) == 1 {
				t.Error("an empty body has the outline")
			}
			body = strings.Repeat("x", random.IntN(1+int(r.model.shortest/2)))
		}
		if response := answered(200, body); !r.Accepts(response) && (!r.Admit(response, true) || !generatorPasses(r, response)) {
			t.Fatalf("%s was not learned", body)
		}
		if len(checks) == 0 || checks[len(checks)-1] != r.Checked() {
			checks = append(checks, r.Checked())
		}
	}
	if len(checks) < 2 || checks[1] != "the status and the body's outline" || !r.Loose() {
		t.Error(checks)
	}
	// A clock or a counter has the reference learned anew, which must not bring the finer checks back.
	said := r.Checked()
	r.learn()
	if r.Checked() != said || r.expect.JSON != nil || r.expect.Pattern != nil {
		t.Errorf("it says %q, and checks %+v", r.Checked(), r.expect)
	}
}

func TestRoutesAreComparedOnTheSameRequests(t *testing.T) {
	old := routeOf(`{"id":%d,"price":2%[1]d}`)
	for format, want := range map[string]Kind{`{"id":%d,"price":2%[1]d}`: Same, `{"id":%d,"price":3%[1]d}`: Edited, `{"id":%d}`: OtherKind} {
		now := routeOf(format)
		// What one has learned since plays no part.
		now.Admit(answered(200, `[]`), true)
		if got := CompareRoutes(old, now); got.Kind != want || (RoutesDisagree(old, now) == "") != (want == Same) {
			t.Errorf("%s: %+v, and as a via %q", format, got, RoutesDisagree(old, now))
		}
	}
}

func TestAnOddAnswerThatBecomesCommonIsAnotherKind(t *testing.T) {
	redirecting := func(n int) *Route {
		usual := slices.Repeat([]*load.Response{answered(200, "an item")}, 128-n)
		return NewRoute(slices.Concat(usual, slices.Repeat([]*load.Response{answered(302, "")}, n)), usual, nil, false, nil)
	}
	if few, many := CompareRoutes(redirecting(2), redirecting(5)), CompareRoutes(redirecting(2), redirecting(38)); few.Kind != Same || many.Kind != OtherKind {
		t.Errorf("%+v, %+v", few, many)
	}
}
