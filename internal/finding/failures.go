// Package finding puts what a race found into words: verdicts, the gate's reasons,
// limits and failures. It decides nothing.
package finding

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/load"
)

// HiddenDrops is the reason why an app whose proxy retries for it is invalid.
func HiddenDrops(dropped, requests int64) string {
	return fmt.Sprintf("the app closed the connection without an answer for %d of %d requests that were sent to it directly, "+
		"and the proxy hides that by sending them again. See the app's log.", dropped, requests)
}

// Failures says what went wrong in r, and what to do about its most common cause.
// expected is the status that the user asked for, or 0.
func Failures(r *load.Result, expected int) string {
	causes := slices.Sorted(maps.Keys(r.Errors))
	causes = slices.DeleteFunc(causes, func(c load.Cause) bool { return r.Errors[c] == 0 })
	slices.SortStableFunc(causes, func(a, b load.Cause) int { return int(r.Errors[b] - r.Errors[a]) })
	if len(causes) == 0 {
		return "no request was answered"
	}
	counts := make([]string, len(causes))
	for i, cause := range causes {
		counts[i] = fmt.Sprintf("%s ×%d", cause, r.Errors[cause])
	}
	text := fmt.Sprintf("%d of %d requests failed (%s)", r.Failed, r.Requests, strings.Join(counts, ", "))
	if example := r.FirstError[causes[0]]; example != "" {
		text += ": " + example
	}
	return text + ". " + Advice(r, causes[0], expected)
}

// RouteFailures is Failures for one route of a mix.
func RouteFailures(route load.TargetResult, total *load.Result) string {
	own := load.Result{Requests: route.Requests, Failed: route.Failed, Errors: route.Errors, Status: route.Status, FirstError: map[load.Cause]string{}}
	for cause, example := range total.FirstError {
		if text, ours := strings.CutPrefix(example, route.Name+": "); ours {
			own.FirstError[cause] = text
		}
	}
	return "on its route " + route.Name + ", " + Failures(&own, 0)
}

// RouteRefusal is what a route does in place of answering, with advice that is worded for the flags of one request.
type RouteRefusal struct{ Route, Refusal string }

// RefusedRoutes is the reason why a contender that refuses some routes is invalid.
func RefusedRoutes(refusals []RouteRefusal, recorded bool) string {
	text := "its route " + refusals[0].Route + " " + refusals[0].Refusal
	var others []string
	for _, r := range refusals[1:] {
		others = append(others, r.Route)
	}
	if len(others) > 0 {
		text += " It also refuses " + strings.Join(others, ", ") + "."
	}
	switch {
	case recorded:
		return text + " To correct or remove a route, edit the file that 'servebench init --traffic FILE' writes."
	case strings.Contains(refusals[0].Refusal, " -"):
		return text + " For a route, such a flag is a key in the traffic file."
	}
	return text
}

// Strays is the reason why a contender is invalid whose write too often redirects to another section than usual, unlike some others.
func Strays(write, section string, strayed, all int64, others string) string {
	if strings.Contains(write, "://") {
		write = "the request"
	}
	return fmt.Sprintf("%d of %d answers to %s redirect elsewhere than to %.80s, where %s did. After a write that may be the only sign of a failure. "+
		"See the app's log; if any page is right, give the status with --expect-status, or a route's expect_status.", strayed, all, write, section, others)
}

// OfRival words a rival's count for Strays.
func OfRival(n, all int64, name string) string { return fmt.Sprintf("%d of %d from %s", n, all, name) }
