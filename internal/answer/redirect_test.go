package answer

import (
	"testing"

	"github.com/servebench/servebench/load"
)

func TestARedirectToAnotherSectionIsAnotherKind(t *testing.T) {
	to := func(locations ...string) *Reference {
		var responses []*load.Response
		for _, location := range locations {
			responses = append(responses, &load.Response{Status: 303, Header: []load.Header{{Name: "Location", Value: location}}})
		}
		return New(responses, false)
	}
	for _, c := range []struct {
		old, now *Reference
		want     Kind
	}{
		{to("/orders/1", "/orders/2"), to("http://127.0.0.1:81/orders/3"), Same},
		{to("/abc", "/def"), to("/ghi", "/jkl"), Same},
		{to("/71"), to("/72"), Same},
		{to("/orders/1"), to("/login?next=/orders"), OtherKind},
		{to("/orders/1"), to("/orders/1", "/sorry"), OtherKind},
	} {
		if got, asVia := Compare(c.old, c.now), Disagreement(c.old, c.now, true); got.Kind != c.want || (asVia == "") != (c.want == Same) {
			t.Errorf("%q and %q: %+v, and as a via %q", c.old.leadsTo, c.now.leadsTo, got, asVia)
		}
	}
}
