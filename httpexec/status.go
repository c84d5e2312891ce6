package httpexec

import (
	"net/http"
	"strconv"
	"strings"
)

// A StatusError is how the chain sees a response that counts as a failure. See [WithFailure].
type StatusError struct {
	Code int // the response's status
}

// Error gives the status and its name, such as "HTTP 502 Bad Gateway".
func (e *StatusError) Error() string {
	return strings.TrimSpace("HTTP " + strconv.Itoa(e.Code) + " " + http.StatusText(e.Code))
}

// ErrorType is the name that OpenTelemetry records as error.type: the status, such as "502".
func (e *StatusError) ErrorType() string { return strconv.Itoa(e.Code) }

func isServerError(status int) bool { return status >= http.StatusInternalServerError }
