package record

import (
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/load"
)

// scannedBytes of a mix's paths and bodies are searched for secrets, which takes about a second. A recording repeats its few.
const scannedBytes = 1 << 20

// traffic learns the secrets of a mix. None of its requests is saved, but an app may echo them.
func (m *masker) traffic(t study.Traffic) {
	w := t.Workload()
	if w == nil || m.scanned[w] {
		return
	}
	m.scanned[w] = true
	for _, secret := range t.Secrets() {
		m.learn(secret)
	}
	seen, left := map[load.Header]bool{}, scannedBytes
	scan := func(path string, headers []load.Header, body []byte) {
		for _, h := range headers {
			if !seen[h] && !strings.Contains(h.Value, "{{") {
				seen[h] = true
				m.header(h.Name + ": " + h.Value)
			}
		}
		if left > 0 && (len(body) > 0 || len(headers) > 0 || strings.Contains(path, "=")) {
			left -= len(path) + min(len(body), maxSavedBody)
			m.byForm(path)
			m.body(string(body[:min(len(body), maxSavedBody)]))
		}
	}
	for _, step := range w.Login {
		scan(step.Path, step.Header, step.Body)
	}
	for _, route := range w.Routes {
		scan(route.Path, route.Header, route.Body)
	}
	for _, route := range w.Routes {
		for _, s := range route.Samples {
			scan(s.Path, s.Header, s.Body)
		}
	}
	for _, table := range w.Data {
		for i, column := range table.Columns {
			if suspect(column, table.Rows[0][i]) > innocent {
				for _, row := range table.Rows {
					m.learn(row[i])
				}
			}
		}
	}
}

// SecretsOfUser lists a user's cookies and captured values, but for plain ones such as a language or a number.
func SecretsOfUser(u load.User) (secrets []string) {
	for _, c := range u.Cookies {
		secrets = append(secrets, strings.Trim(c.Value, `"`))
	}
	for _, value := range u.Values {
		secrets = append(secrets, value)
	}
	return slices.DeleteFunc(secrets, isSetting)
}

// Learn adds secrets that came up later.
func (s Secrets) Learn(secrets []string) {
	for _, secret := range secrets {
		s.masker.learn(secret)
	}
}

// Conceal masks these in every file that is saved from now on.
func (s *Store) Conceal(secrets []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	Secrets{s.masker}.Learn(secrets)
}

// MaskPage is Mask for what a user who is logged in was sent. It may hold tokens of the session that nobody captured.
func (s Secrets) MaskPage(text string) string {
	return longWord.ReplaceAllStringFunc(s.Mask(text), func(word string) string {
		if isKeyLike(word) && !isPlain(word) {
			return Mask
		}
		return word
	})
}

var longWord = regexp.MustCompile(`[\w+-]{16,}=*`)
