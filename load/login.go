package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
)

// maxRedirects is how many one step of a login follows.
const maxRedirects = 10

// Step is one request of a login. Its URL defaults to the first target's, and its
// Expect is asked of the response that its redirects end at, or of the redirect
// itself if it names such a status.
type Step struct {
	Target
	Capture []Capture `json:",omitempty"`
}

// User is a virtual user who has logged in.
type User struct {
	// Number chooses its row of each table.
	Number  int
	Cookies []Cookie          `json:",omitempty"`
	Values  map[string]string `json:",omitempty"`
}

// Cookie is sent with the requests for Path and what lies below it.
type Cookie struct{ Name, Value, Path string }

// covers follows section 5.1.4 of RFC 6265.
func (c Cookie) covers(uri []byte) bool {
	n := len(c.Path)
	return len(uri) >= n && string(uri[:n]) == c.Path && (len(uri) == n || uri[n] == '/' || uri[n] == '?' || strings.HasSuffix(c.Path, "/"))
}

// LogIn sends the steps of c.Traffic.Login as the virtual user with that number.
// It keeps cookies, and follows redirects that stay on the server. With an error,
// the User has what was given out until then.
func LogIn(ctx context.Context, c Config, number int) (User, error) {
	user := User{Number: number, Values: map[string]string{}}
	if err := c.checkNumbers(); err != nil || c.Traffic == nil {
		return user, err
	}
	for i, step := range c.Traffic.Login {
		if err := user.take(ctx, c, step, i); err != nil {
			return user, fmt.Errorf("step %d of the login: %w", i+1, err)
		}
	}
	return user, nil
}

func (u *User) take(ctx context.Context, c Config, step Step, index int) error {
	traffic, target := *c.Traffic, c.targetOf(step)
	// Each user and step has random values of its own, at a position that no burst reaches.
	traffic.Position, c.Traffic = partLength-1-int64(u.Number*len(traffic.Login)+index), &traffic
	var responses []*Response
	for {
		traffic.Users, c.Targets = []User{*u}, []Target{target}
		response, sent, err := fetch(ctx, c)
		if err != nil {
			return err
		}
		at := &url.URL{Host: string(sent.host)}
		at.Path, _, _ = strings.Cut(string(sent.uri), "?")
		u.keepCookies(response, at.Path)
		responses = append(responses, response)
		next, err := at.Parse(response.Get("Location"))
		if err != nil || !isRedirect(response.Status) || isRedirect(step.Expect.Status) || !sameServer(next, at) {
			break
		}
		if len(responses) > maxRedirects {
			return fmt.Errorf("it was redirected more than %d times; see that the server accepts its own cookies", maxRedirects)
		}
		target = redirected(target, sent, response.Status, next)
	}
	last := responses[len(responses)-1]
	body, _ := Decode(last.Get("Content-Encoding"), last.Body) // what cannot be decoded holds nothing that is looked for
	switch step.Expect.Check(last.Status, body) {
	case CauseStatus:
		return &Error{CauseStatus, fmt.Errorf("it ended with status %d", last.Status)}
	case CauseBody:
		return &Error{CauseBody, errors.New("its answer lacks the expected text")}
	}
	for _, capture := range step.Capture {
		value, err := capture.find(responses, u)
		if err != nil {
			return err
		}
		u.Values[capture.Name] = value
	}
	return nil
}

func (c Config) targetOf(step Step) Target {
	step.URL = cmp.Or(step.URL, c.Targets[0].URL)
	return step.Target
}

func isRedirect(status int) bool { return slices.Contains([]int{301, 302, 303, 307, 308}, status) }

// sameServer leaves the port out, which a proxy may have dropped from the Host that the app saw.
func sameServer(a, b *url.URL) bool { return strings.EqualFold(a.Hostname(), b.Hostname()) }

// redirected is the request that follows, as a browser makes it.
func redirected(t Target, sent *request, status int, to *url.URL) Target {
	t.Body, t.Samples = nil, []Sample{{Path: "/" + strings.TrimPrefix(to.RequestURI(), "/"), Body: sent.body}}
	if status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect {
		t.Method, t.Samples[0].Body = http.MethodGet, nil
	}
	t.Header = slices.DeleteFunc(slices.Clone(t.Header), func(h Header) bool {
		return strings.EqualFold(h.Name, "Content-Length") || t.Method == http.MethodGet && strings.EqualFold(h.Name, "Content-Type")
	})
	return t
}

// keepCookies ignores Domain and Secure: the one server is reached under another name and scheme than in production.
func (u *User) keepCookies(r *Response, requestPath string) {
	for _, h := range r.Header {
		if !strings.EqualFold(h.Name, "Set-Cookie") {
			continue
		}
		// Browsers take any value, where package http refuses some.
		pair, attributes, _ := strings.Cut(h.Value, ";")
		name, value, ok := strings.Cut(pair, "=")
		set, err := http.ParseSetCookie("name=;" + attributes)
		if !ok || err != nil {
			continue
		}
		c := Cookie{strings.TrimSpace(name), strings.TrimSpace(value), set.Path}
		if !strings.HasPrefix(c.Path, "/") {
			c.Path = path.Dir(requestPath)
		}
		u.Cookies = slices.DeleteFunc(u.Cookies, func(old Cookie) bool { return old.Name == c.Name && old.Path == c.Path })
		if set.MaxAge > 0 || set.MaxAge == 0 && (set.Expires.IsZero() || set.Expires.After(time.Now())) {
			u.Cookies = append(u.Cookies, c)
		}
	}
}

// LeadsToLogin reports whether a redirect goes to where the login posts its form, or to a page
// that it fetches before that, other than the home page. So most apps answer a user who is not logged in.
func (t *Traffic) LeadsToLogin(location string) bool {
	if t == nil || len(t.Login) == 0 || location == "" {
		return false
	}
	to, err := url.Parse(location)
	beforePost := false
	for _, s := range slices.Backward(t.Login) {
		page, _, _ := strings.Cut(s.Path, "?")
		page, posts := strings.TrimSuffix(page, "/"), s.Method == http.MethodPost
		if err == nil && page == strings.TrimSuffix(to.Path, "/") && (posts || beforePost && page != "") {
			return true
		}
		beforePost = beforePost || posts
	}
	return false
}

// captured lists the names that the first so many steps capture.
func (t *Traffic) captured(steps int) (names []string) {
	for _, step := range t.Login[:steps] {
		for _, c := range step.Capture {
			names = append(names, c.Name)
		}
	}
	return names
}

func (c Config) checkLogin() error {
	for i, step := range c.Traffic.Login {
		_, _, err := c.newRequest(c.targetOf(step), c.Traffic.captured(i))
		for _, capture := range step.Capture {
			err = cmp.Or(err, capture.Validate())
		}
		if err != nil {
			return fmt.Errorf("step %d of the login: %w", i+1, err)
		}
	}
	return nil
}
