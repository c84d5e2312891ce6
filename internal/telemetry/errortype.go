package telemetry

import (
	"context"
	"errors"
	"reflect"
	"strings"

	"github.com/penstock-go/penstock/executor"
)

// Other is OpenTelemetry's word for a value that is unknown, or one too many.
const Other = "_OTHER"

// ErrorType returns the value of error.type. It differs from semconv.ErrorType in naming the
// context's errors, and in looking through wrappers that only say what to do about an error.
func ErrorType(err error) string {
	typed, ok := errors.AsType[interface {
		error
		ErrorType() string
	}](err)
	switch {
	case ok && typed.ErrorType() != "":
		return Label(typed.ErrorType())
	case errors.Is(err, context.DeadlineExceeded):
		return "deadline_exceeded"
	case errors.Is(err, context.Canceled):
		return "canceled"
	}
	for ; err != nil; err = errors.Unwrap(err) {
		if t := reflect.TypeOf(err); !saysNothing(t) {
			return Label(t.String())
		}
	}
	return Other
}

// saysNothing reports whether an error's type is one that errors of every kind share.
func saysNothing(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	path := t.PkgPath()
	return path == "errors" || path == "fmt" || path == reflect.TypeFor[executor.Job]().PkgPath() ||
		strings.HasPrefix(path, "github.com/cenkalti/backoff")
}
