package load

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// jsonTarget is one object of vegeta's JSON format.
type jsonTarget struct {
	Method string
	URL    string
	Header map[string]headerValues
	Body   string
}

// headerValues is a list of strings, or one string.
type headerValues []string

func (v *headerValues) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*v = make([]string, 1)
		return json.Unmarshal(data, &(*v)[0])
	}
	return json.Unmarshal(data, (*[]string)(v))
}

// readJSON reads objects one after another, or in an array. It returns the line
// on which the object that failed starts.
func (l *targetList) readJSON(text string) (int, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	// A misspelled field would otherwise send another request than the one meant.
	decoder.DisallowUnknownFields()
	line, counted := 1, 0
	nextLine := func() int {
		next := len(text) - len(strings.TrimLeft(text[decoder.InputOffset():], ", \t\n"))
		line, counted = line+strings.Count(text[counted:next], "\n"), next
		return line
	}
	inArray := strings.HasPrefix(strings.TrimSpace(text), "[")
	if inArray {
		if _, err := decoder.Token(); err != nil {
			return 1, notJSONTarget(err)
		}
	}
	for decoder.More() {
		start := nextLine()
		var t jsonTarget
		if err := decoder.Decode(&t); err != nil {
			return start, notJSONTarget(err)
		}
		if err := l.addJSON(t, start); err != nil {
			return start, err
		}
	}
	if rest := strings.TrimSpace(text[decoder.InputOffset():]); inArray && rest != "]" || !inArray && rest != "" {
		return nextLine(), notJSONTarget(errors.New("its brackets do not match"))
	}
	return 0, nil
}

func notJSONTarget(err error) error {
	reason := strings.TrimPrefix(err.Error(), "json: ")
	var mismatch *json.UnmarshalTypeError
	if errors.As(err, &mismatch) {
		reason = fmt.Sprintf("it has a misplaced %s", mismatch.Value)
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		reason = "it is cut short"
	}
	return fmt.Errorf(`this is not a JSON target: %s; write {"method": "GET", "url": "http://...", `+
		`"header": {"Name": ["value"]}, "body": "BASE64"}`, reason)
}

func (l *targetList) addJSON(t jsonTarget, line int) error {
	target := Target{Method: strings.TrimSpace(t.Method), URL: strings.TrimSpace(t.URL)}
	if target.URL == "" {
		return notJSONTarget(errors.New("it has no url"))
	}
	for _, name := range slices.Sorted(maps.Keys(t.Header)) {
		if !fieldName.MatchString(name) {
			return fmt.Errorf("header name %.60q is not valid; use letters, digits and hyphens", name)
		}
		for _, value := range t.Header[name] {
			header, err := ParseHeader(name + ":" + value)
			if err != nil {
				return err
			}
			target.Header = append(target.Header, header)
		}
	}
	if err := l.add(target, line); err != nil || t.Body == "" {
		return err
	}
	body, err := base64.StdEncoding.DecodeString(t.Body)
	if err != nil {
		return errors.New("the body is not base64; encode it, as jq's @base64 does")
	}
	return l.setBody(body)
}
