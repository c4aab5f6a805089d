package record

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// everydayWords are common as development passwords, and far more common as plain words.
var everydayWords = wordSet("127.0.0.1 password secret postgres mariadb localhost default example servebench server request " +
	"enabled disabled required optional include direct database testing production development")

// shortestSecret is the least text that is masked wherever it stands. A shorter one turns up by chance.
const shortestSecret = 6

// learn keeps a secret to look for elsewhere, unless it would be found in innocent text.
func (m *masker) learn(secret string) {
	if len(secret) < shortestSecret || strings.Contains(secret, Mask) || everydayWords[strings.ToLower(secret)] || m.known[secret] {
		return
	}
	quoted := strconv.Quote(secret)
	plain, _ := url.PathUnescape(secret)
	for _, form := range []string{secret, url.QueryEscape(secret), quoted[1 : len(quoted)-1], plain} {
		if len(form) >= shortestSecret && !m.known[form] {
			ending := form[len(form)-shortestSecret:]
			m.known[form], m.byEnding[ending] = true, append(m.byEnding[ending], form)
		}
	}
	// Pieces of an address or of a list of cookies would be found in innocent text.
	if !pathLike.MatchString(secret) && !strings.Contains(secret, "; ") && len(m.byPiece) < mostPieces {
		for at := range len(secret) - shortestSecret + 1 {
			piece := secret[at : at+shortestSecret]
			if len(m.byPiece[piece]) < mostAlike {
				m.byPiece[piece] = append(m.byPiece[piece], secret[at:])
			}
		}
	}
}

// mostPieces and mostAlike bound the search for pieces where each of 10,000 targets has its own token.
const mostPieces, mostAlike = 100_000, 16

// maskFor numbers the secrets that a study sweeps, so that their groups can be told apart.
func (m *masker) maskFor(secret string) string {
	if number := m.swept[secret].number; number > 0 {
		return Mask + "#" + strconv.Itoa(number)
	}
	return Mask
}

func (m *masker) byValue(s string) string {
	found := map[string]bool{}
	for end := shortestSecret; end <= len(s) && len(m.known) > 0; end++ {
		for _, secret := range m.byEnding[s[end-shortestSecret:end]] {
			if !m.names[secret] && strings.HasSuffix(s[:end], secret) {
				found[secret] = true
			}
		}
	}
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, secret := range slices.SortedFunc(maps.Keys(found), longestFirst) {
		s = replaceSecret(s, secret, m.maskFor(secret))
	}
	return m.byPieces(s)
}

// replaceSecret leaves a short secret alone where it is only a part of a longer word.
func replaceSecret(s, secret, mask string) string {
	if len(secret) >= 12 {
		return strings.ReplaceAll(s, secret, mask)
	}
	var out strings.Builder
	for from := 0; ; {
		i := strings.Index(s[from:], secret)
		if i < 0 {
			return out.String() + s[from:]
		}
		start, end := from+i, from+i+len(secret)
		if start > 0 && alphanumeric(s[start-1]) || end < len(s) && alphanumeric(s[end]) {
			out.WriteString(s[from:end])
		} else {
			out.WriteString(s[from:start] + mask)
		}
		from = end
	}
}

// byPieces masks what is left of a key in a text that was cut, by us or by the app. A piece
// is a run of the key's characters that no letter or digit touches where it was cut.
func (m *masker) byPieces(s string) string {
	var out strings.Builder
	from := 0
	for start := 0; start+shortestSecret <= len(s) && len(m.byPiece) > 0; start++ {
		for _, rest := range m.byPiece[s[start:start+shortestSecret]] {
			end := start
			for end < len(s) && end-start < len(rest) && s[end] == rest[end-start] {
				end++
			}
			begins := m.known[rest] || start == 0 || !alphanumeric(s[start-1])
			ends := end-start == len(rest) || end == len(s) || !alphanumeric(s[end])
			if piece := s[start:end]; begins && ends && !isPlain(piece) && !m.inName(piece) {
				out.WriteString(s[from:start] + Mask)
				from, start = end, end-1
				break
			}
		}
	}
	return out.String() + s[from:]
}

func (m *masker) inName(piece string) bool {
	for name := range m.names {
		if strings.Contains(name, strings.Trim(piece, "/")) {
			return true
		}
	}
	return false
}

// isPlain says that a piece of a key reads as words or numbers, such as "staging-" in "staging-4f9a1c0e".
func isPlain(piece string) bool {
	words := strings.FieldsFunc(piece, func(r rune) bool { return strings.ContainsRune("-_./:", r) })
	return isSetting(strings.Join(words, ","))
}

func alphanumeric(b byte) bool { return '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z' }
