package generator

import (
	"strings"

	"github.com/servebench/servebench/load"
)

// causePhrases are tried in order, since one message can have several.
var causePhrases = []struct {
	cause   load.Cause
	phrases []string
}{
	{load.CauseDescriptors, []string{"too many open files"}},
	{load.CausePorts, []string{"assign requested address", "address already in use"}},
	{load.CauseRefused, []string{"connection refused", "connect: no such file"}},
	{load.CauseTimeout, []string{"timeout", "deadline exceeded", "timed out"}},
	{load.CauseTLS, []string{"tls:", "x509:", "ssl ", "http response to https"}},
	{load.CauseUnreachable, []string{"no such host", "resolve", "lookup ", "apr_sockaddr", "unreachable", "no route", "permission denied"}},
	{load.CauseReset, []string{"reset", "broken pipe", "eof", "closed"}},
	{load.CauseProtocol, []string{"malformed", "transport connection broken", "http2:"}},
}

// causeInText classifies a tool's error message. It is empty for one that it does not know.
func causeInText(message string) load.Cause {
	// Go's HTTP client starts with the URL, whose words say nothing of the cause.
	if _, rest, found := strings.Cut(message, `": `); found {
		message = rest
	}
	message = strings.ToLower(message)
	for _, kind := range causePhrases {
		for _, phrase := range kind.phrases {
			if strings.Contains(message, phrase) {
				return kind.cause
			}
		}
	}
	return ""
}
