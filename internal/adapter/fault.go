package adapter

import (
	"slices"
	"strings"

	"github.com/penstock-go/penstock/executor"
)

// CallersFault marks the error of a call that no server could have answered. It is not retried, and
// a breaker counts it neither way.
func CallersFault(err error) error { return executor.Permanent(executor.Blame(executor.Caller, err)) }

// HasAnyPrefix recognises the errors that net/http and gRPC tell apart only by their text.
func HasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// IsTLSRefusal says whether an error's text tells of an alert that the server would send again.
func IsTLSRefusal(text string) bool {
	_, alert, ok := strings.Cut(text, "remote error: tls: ")
	return ok && (strings.Contains(alert, "certificate") || HasAnyPrefix(alert, []string{"handshake failure", "protocol version"}))
}
