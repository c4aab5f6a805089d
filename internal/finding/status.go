package finding

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/servebench/servebench/load"
)

// A Refusal is a response with a status that was not wanted.
type Refusal struct {
	Status int
	// Said is its body, or what the app logged with it.
	Said     string
	Location string
}

// Advice names the likely cause, and the next step.
func (r Refusal) Advice() string {
	// These are php-fpm's words, in its log and in its answer.
	noScript := strings.Contains(r.Said, "Primary script unknown") || strings.TrimSpace(r.Said) == "File not found."
	switch {
	case r.Status == http.StatusNotFound && noScript:
		return "php-fpm found no script. Name one that its user can read, with --param SCRIPT_FILENAME=/PATH/index.php."
	case statusAdvice[r.Status] != "":
		return statusAdvice[r.Status]
	case r.Status >= http.StatusInternalServerError:
		return "The app failed. See its log."
	case r.Status/100 == 3 && r.Location != "":
		return fmt.Sprintf("It redirects%s, and redirects are not followed. Give the final --path, or credentials with -H.", To(r.Location))
	}
	return fmt.Sprintf("If that status is the right one, pass --expect-status %d.", r.Status)
}

var statusAdvice = map[int]string{
	http.StatusBadRequest:            "It refuses the request as sent. It may want its own name in -H 'Host: NAME', another --body, or https.",
	http.StatusUnauthorized:          "It wants credentials. Pass them with -H 'Authorization: ...'.",
	http.StatusForbidden:             "It refuses this client. Pass its credentials or its CSRF token with -H, or its own name with -H 'Host: NAME'.",
	http.StatusNotFound:              "It has no such page. Check --path, and whether it needs -H 'Host: NAME'.",
	http.StatusMethodNotAllowed:      "This path takes another method. Give it with -m.",
	http.StatusNotAcceptable:         "It wants to be told which format to send. Pass -H 'Accept: ...'.",
	http.StatusConflict:              "The request conflicts with an earlier one, as when it makes the same thing twice. Choose one that can be repeated, with --path, -m and --body.",
	http.StatusRequestEntityTooLarge: "The body is over a limit of the app or of its proxy. Raise that, or send a smaller --body.",
	http.StatusUnsupportedMediaType:  "It does not know the body's format. Pass -H 'Content-Type: ...'.",
	http.StatusUnprocessableEntity:   "It finds the body's content invalid. Correct --body.",
	http.StatusTooManyRequests:       "A rate limit turned requests away. Lift it for this client, or stay under it with load's or soak's -R.",
	http.StatusBadGateway: "A proxy got no valid answer: the app is down, has crashed, or speaks another protocol. See the logs of both; " +
		"if it happens only under load, lower -c.",
	http.StatusServiceUnavailable: "It is still starting, or sheds load. Wait for an app that servebench starts with --ready PATH, or lower -c.",
	http.StatusGatewayTimeout:     "A proxy gave up waiting for the app. Lower -c, or raise the proxy's timeout.",
}

// To words a redirect's target, as in " to /login". Its query and password are left out, since they may hold a secret.
func To(location string) string {
	target, err := url.Parse(location)
	if err != nil {
		return ""
	}
	// The lab's own address tells nothing, and differs between contenders.
	if target.Hostname() == "127.0.0.1" {
		target.Scheme, target.Host = "", ""
	}
	text := (&url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path}).String()
	if text == "" || len(text) > 200 {
		return ""
	}
	return " to " + text
}

// Advice is the next step for one of r's causes. expected is the status that the user asked for, or 0.
func Advice(r *load.Result, cause load.Cause, expected int) string {
	if cause != load.CauseStatus {
		return cause.Advice() + flagsFor[cause]
	}
	unwanted := slices.DeleteFunc(slices.Sorted(maps.Keys(r.Status)), func(status int) bool {
		return status == expected || expected == 0 && status < http.StatusBadRequest
	})
	switch {
	case len(unwanted) > 0:
		status := slices.MaxFunc(unwanted, func(a, b int) int { return cmp.Compare(r.Status[a], r.Status[b]) })
		return Refusal{Status: status, Said: r.FirstError[cause], Location: r.Location}.Advice()
	case r.Location != "":
		return Refusal{Status: http.StatusFound, Location: r.Location}.Advice()
	}
	return cause.Advice()
}

// flagsFor adds to a cause's next step, since package load knows of no flags.
var flagsFor = map[load.Cause]string{
	load.CauseTLS:     " See --ca-file and --insecure. A server that asks for a client certificate cannot be loaded.",
	load.CauseTimeout: " See -c and --timeout.",
}
