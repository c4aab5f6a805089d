package answer

import (
	"slices"
	"testing"

	"github.com/servebench/servebench/load"
)

func TestARedirectToAnotherSectionIsAnotherKind(t *testing.T) {
	to := func(locations ...string) *Reference {
		locations = slices.Repeat(locations, max(1, 2/len(locations)))
		var responses []*load.Response
		for _, location := range locations {
			responses = append(responses, &load.Response{Status: 303, Header: []load.Header{{Name: "Location", Value: location}}})
		}
		return New(responses, false)
	}
	sometimes := func(n int) *Reference {
		return to(slices.Concat(slices.Repeat([]string{"/shop/"}, 32-n), slices.Repeat([]string{"/beta/"}, n))...)
	}
	for _, c := range []struct {
		old, now *Reference
		want     Kind
	}{
		{to("/orders/1", "/orders/2"), to("http://127.0.0.1:81/orders/3"), Same},
		{to("/abc", "/def"), to("/ghi", "/jkl"), Same},
		{to("/71"), to("/72"), Same},
		{to("/orders/1"), to("/login?next=/orders"), OtherKind},
		{to("/thanks"), to("thanks"), Same},
		{to("/4711/receipt"), to("/4712/receipt"), Same},
		{sometimes(0), sometimes(3), Same},
		{sometimes(0), sometimes(16), OtherKind},
		{to("/Q-azMEgwmdquvrTouYIDQ"), to("/V1StGXR8_Z5jdHi6B-myT"), Same},
		{to("/posts/a-title", "/posts/another"), to("/posts/a-third", "/posts/more"), Same},
		{to("/posts/a-title", "/posts/another"), to("/error"), OtherKind},
		{to("/en/orders/7"), to("/en/login"), OtherKind},
		{to("/orders/7"), to("/orders/failed"), OtherKind},
		{to("/thanks"), to("/500.html"), OtherKind},
		{to("/v1/orders/1"), to("/login"), OtherKind},
		{to("thanks"), to("../error"), OtherKind},
		{to("/"), to("/error"), OtherKind},
		{to("/order/7"), to("/order-failed"), OtherKind},
	} {
		if got, asVia := Compare(c.old, c.now), Disagreement(c.old, c.now, true); got.Kind != c.want || (asVia == "") != (c.want == Same) {
			t.Errorf("%v and %v: %+v, and as a via %q", c.old.sections, c.now.sections, got, asVia)
		}
	}
}
