package answer

import (
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/load"
)

// What a proxy adds to a request or changes in it, spelled as by proxyName.
var (
	// echoNames show that a body echoes the request.
	echoNames = strings.Fields(`forwarded forwardedfor forwardedproto forwardedhost forwardedport forwardedserver xff realip
		clientip ip remoteaddr remoteport acceptencoding serverprotocol host proto`)
	// hopNames are everyday words too, and count only in an echo.
	hopNames = strings.Fields(`via connection keepalive te useragent contentlength contenttype scheme protocol version
		origin url servername serverport serveraddr serversoftware requestscheme gatewayinterface https`)
)

// proxyName spells X-Real-IP, HTTP_X_REAL_IP and realIp alike.
func proxyName(word string) string {
	word = strings.ToLower(strings.TrimSuffix(word, "="))
	word = strings.TrimPrefix(strings.ReplaceAll(word, "_", "-"), "http-")
	if word == "xff" {
		return word
	}
	return strings.TrimPrefix(strings.ReplaceAll(word, "-", ""), "x")
}

// sameEcho says whether two bodies echo requests that differ only by what a proxy
// does. A proxy also reorders and respells headers, so sets of words are compared.
func sameEcho(a, b *Reference) bool {
	if a.model.partial || b.model.partial {
		return false
	}
	aFixed, aAll := a.echoWords()
	bFixed, bAll := b.echoWords()
	echoes := func(words map[string]int) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(words)), func(w string) bool { return slices.Contains(echoNames, proxyName(w)) })
	}
	within := func(fixed []string, all map[string]int) bool {
		return !slices.ContainsFunc(fixed, func(word string) bool { return all[word] == 0 })
	}
	return (echoes(aAll) || echoes(bAll)) && within(aFixed, bAll) && within(bFixed, aAll)
}

// echoWords returns the words that are in every body and are not a proxy's doing, and all words.
func (r *Reference) echoWords() (fixed []string, all map[string]int) {
	all = map[string]int{}
	for _, s := range r.bodies {
		for word := range vocabulary(tokenize(string(s.body))) {
			all[word]++
		}
	}
	tokens := tokenize(string(r.first.body))
	for i := 0; i < len(tokens); i++ {
		t, word := tokens[i], strings.ToLower(tokens[i].text)
		switch name := proxyName(word); {
		case !t.word(), t.class == load.GapClock, strings.HasPrefix(word, "http/"), address.MatchString(word):
		case slices.Contains(echoNames, name) || slices.Contains(hopNames, name):
			i = endOfValue(tokens, i+1) - 1
		case hasDigit(word) && labelOf(tokens, i, "").incidental():
		case all[word] == len(r.bodies):
			fixed = append(fixed, word)
		}
	}
	return fixed, all
}

// endOfValue returns where a header's value ends, given where its name does. The
// value starts at the next word that is not markup, and runs to a delimiter.
func endOfValue(tokens []token, i int) int {
	markup := []string{"td", "/td", "/th", "/dt", "dd", "/b", "value"}
	lineEnds := []string{"\n", `\n`}
	// A printed array has its value on the next line, after the bracket.
	for ; i < len(tokens) && (!tokens[i].word() || slices.Contains(markup, tokens[i].text)); i++ {
		if slices.Contains(lineEnds, tokens[i].text) && tokens[i-1].text != "[" && tokens[i-1].text != "," {
			return i
		}
	}
	for i < len(tokens) && !slices.Contains(lineEnds, tokens[i].text) && !strings.ContainsAny(tokens[i].text, `"'<]}&`) {
		i++
	}
	return i
}
