package race

import (
	"reflect"
	"testing"

	"github.com/servebench/servebench/load"
)

func TestASpoiltStepForgivesNoFailureOfTheStepsBefore(t *testing.T) {
	type errs = map[load.Cause]int64
	burst := func() *load.Result {
		return &load.Result{Requests: 1000, OK: 950, Failed: 50, Errors: errs{load.CauseStatus: 40, load.CauseBody: 2, load.CauseTimeout: 8}, Targets: []load.TargetResult{
			{Requests: 100, OK: 60, Failed: 40, Errors: errs{load.CauseStatus: 40}},
			{Requests: 900, OK: 890, Failed: 10, Errors: errs{load.CauseBody: 2, load.CauseTimeout: 8}, Refused: &load.Draw{Target: 1}},
		}}
	}
	for _, c := range []struct {
		causes []load.Cause
		left   errs
	}{
		{nil, errs{load.CauseBody: 2, load.CauseTimeout: 8}},
		{[]load.Cause{load.CauseTimeout}, errs{load.CauseBody: 2, load.CauseTimeout: 3}},
		{[]load.Cause{load.CauseBody, load.CauseStatus}, errs{load.CauseTimeout: 8}},
	} {
		r := burst()
		forgive(r, 5, c.causes)
		broken, usual := r.Targets[0], r.Targets[1]
		if broken.Failed != 40 || !reflect.DeepEqual(usual.Errors, c.left) || usual.Requests != usual.OK+usual.Failed ||
			r.Failed != broken.Failed+usual.Failed || r.Requests != r.OK+r.Failed || r.Errors[load.CauseTimeout] != c.left[load.CauseTimeout] {
			t.Errorf("%v: %+v", c.causes, r)
		}
	}
}
