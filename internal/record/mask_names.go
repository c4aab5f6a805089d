package record

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A suspicion is what a name says about its value.
type suspicion int

const (
	innocent suspicion = iota
	// loose names have a secret's name run together with another word, as in masterauth.
	loose
	// named ones have it as a word, as in SESSION or X-Api-Key.
	named
	// password names end in a word for one. People choose those, so no value is too plain to be one.
	password
)

var (
	secretWords = wordSet("pass pw pwd auth authorization authentication cookie session sid sig signature " +
		"jwt bearer credential credentials creds secrets salt otp csrf xsrf hmac pin cvv cvc")
	// secretEndings also match run together with other words, as in PGPASSWORD and JSESSIONID.
	secretEndings = []string{"password", "passwd", "passphrase", "passcode", "secret", "token", "apikey", "accesskey",
		"secretkey", "privatekey", "authkey", "sessionid", "sessid"}
	passwordEnding = regexp.MustCompile(`(pass(word|wd|phrase|code)?|pwd?|secret|^otp|^pin|^cv[vc])$`)
	looseWord      = regexp.MustCompile(`passw|secret|credential|(pass|pwd?|auth|keys?|tokens|creds?|salt|cookies?)$`)
	// lookalikes end as a secret's name does.
	lookalikes = wordSet("bypass compass surpass overpass underpass monkey donkey turkey hockey hotkey")
	// aboutWords end a name that is about a secret without being one, as in TOKEN_TTL.
	aboutWords = wordSet("file path dir url uri endpoint host port sock socket ttl timeout lifetime expiry expires age mode type " +
		"method name count size length len limit cache tickets enabled required store driver provider user username rounds cost " +
		"backend engine strategy algorithm scheme bucket rate hasher storage encoder policy zone")
	plainKeys = wordSet("sort cache primary foreign partition public routing idempotency websocket socket shard row hash lookup")

	// stems has a part of every name that is not innocent.
	stems = slices.Concat(slices.Collect(maps.Keys(secretWords)), secretEndings, []string{"key", "cred"})

	nameWord = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)
	pathLike = regexp.MustCompile(`^[.~]*/[a-z]+/|:/`)
	// headerName matches those that show by themselves that they are a header's, which holds no setting.
	headerName = regexp.MustCompile(`^([Xx]-|(Proxy-)?Authorization$|Cookie$|Api-Key$)`)
	// setting is a number, perhaps with a unit, a short word, the name of a scheme, or a relative path.
	setting = regexp.MustCompile(`^(-?\d{1,7}0*(\.\d{1,4})?([a-zA-Z]{1,3}|%|/[smh])?|[A-Za-z][a-z]{0,9}|[A-Z]{1,10}|` +
		`(?i:oauth2|[hrep]s(256|384|512)|sha-?\d{1,3}|md5|v\d)|\.\.?/[\w./-]+)$`)
)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// suspect judges a header, variable, flag or field by the words of its name, so that
// "author" and "proxy_pass" are left alone. Only "key" and "pwd" depend on the value.
func suspect(name, value string) suspicion {
	words := nameWord.FindAllString(name, -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	if words = slices.DeleteFunc(words, func(word string) bool { return lookalikes[word] }); len(words) == 0 {
		return innocent
	}
	isPath := strings.HasPrefix(value, "/")
	switch last := words[len(words)-1]; {
	case aboutWords[last], isPath && strings.HasSuffix(last, "pwd"), last == "pin" && slices.Contains(words, "cpu"):
		return innocent
	case len(words) > 1 && words[1] == "pass" && slices.Contains([]string{"proxy", "fastcgi", "uwsgi"}, words[0]):
		return innocent
	case passwordEnding.MatchString(last):
		return password
	case last == "key" && len(words) == 1 && len(value) < 8: // more likely a key-value store's
		return innocent
	case last == "key" && !isPath && (len(words) == 1 || !plainKeys[words[len(words)-2]]):
		return named
	}
	found := innocent
	for i, word := range words {
		ends := func(ending string) bool { return strings.HasSuffix(word, ending) }
		switch {
		case (ends("password") || ends("passwd")) && nameWord.MatchString(value): // as in DB_PASSWORD_PROD, but not PASSWORD_MIN=8
			return password
		case secretWords[word], slices.ContainsFunc(secretEndings, ends), i > 0 && word == "key" && slices.Contains(secretEndings, words[i-1]+word):
			return named
		case word != "key" && !isPath && looseWord.MatchString(word):
			found = loose
		}
	}
	return found
}

// isSetting says that a value, or each in a list, is too plain to be a token.
func isSetting(value string) bool {
	return !slices.ContainsFunc(strings.Split(value, ","), func(each string) bool { return !setting.MatchString(each) })
}

// isKeyLike says that a value looks made by a machine: one long word of letters and digits.
func isKeyLike(value string) bool {
	return len(value) >= 12 && strings.ContainsAny(value, "0123456789") && nameWord.MatchString(value) &&
		!strings.ContainsAny(value, " \n") && !pathLike.MatchString(value)
}

var (
	escape    = regexp.MustCompile(`%[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\\[nrt]`)
	bodyWord  = regexp.MustCompile(`[A-Za-z][\w.-]*`)
	bodyValue = regexp.MustCompile(`[\w+/.~-]{12,}=*`)
)

// namesSecret says that a secret's name stands anywhere in a body, whatever its syntax.
// A loose name, or a bare "key", counts if there is a value that it could be the name of.
func namesSecret(body string) bool {
	body = escape.ReplaceAllString(body, " ")
	least, value := named, ""
	values := bodyValue.FindAllString(body, -1)
	if i := slices.IndexFunc(values, func(v string) bool { return !isPlain(v) && !pathLike.MatchString(v) }); i >= 0 {
		least, value = loose, strings.TrimLeft(values[i], "/")
	}
	return slices.ContainsFunc(bodyWord.FindAllString(body, -1), func(word string) bool { return suspect(word, value) >= least })
}
