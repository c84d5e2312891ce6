package otelexec

import (
	"context"
	"errors"
	"reflect"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/penstock-go/penstock/executor"
)

const (
	executorKey   = attribute.Key("penstock.executor.name")
	stateKey      = attribute.Key("penstock.executor.state")
	jobKey        = attribute.Key("penstock.job.name")
	outcomeKey    = attribute.Key("penstock.job.outcome")
	tenantKey     = attribute.Key("penstock.job.tenant")
	priorityKey   = attribute.Key("penstock.job.priority")
	attemptsKey   = attribute.Key("penstock.job.attempts")
	middlewareKey = attribute.Key("penstock.middleware.name")
	gaugeNameKey  = attribute.Key("penstock.gauge.name")
	gaugeKeyKey   = attribute.Key("penstock.gauge.key")
)

// other is OpenTelemetry's word for a value that is unknown, or one too many.
const other = "_OTHER"

// With these limits a whole batch of panics fits in the 4 MiB that a gRPC collector accepts.
const (
	maxLabelBytes   = 256
	maxMessageBytes = 1024
	maxStackBytes   = 4096
)

func label(s string) string { return clip(s, maxLabelBytes) }

// clip cuts s to limit bytes of valid UTF-8, without which Prometheus refuses a series.
func clip(s string, limit int) string {
	if len(s) > limit {
		s = strings.Clone(s[:limit]) // lets go of the rest
	}
	return strings.ToValidUTF8(s, "?")
}

// errorType returns the value of error.type. It differs from semconv.ErrorType in naming the
// context's errors, and in looking through the executor's wrappers.
func errorType(err error) string {
	typed, ok := errors.AsType[interface {
		error
		ErrorType() string
	}](err)
	switch {
	case ok && typed.ErrorType() != "":
		return label(typed.ErrorType())
	case errors.Is(err, context.DeadlineExceeded):
		return "deadline_exceeded"
	case errors.Is(err, context.Canceled):
		return "canceled"
	}
	for ; err != nil; err = errors.Unwrap(err) {
		if t := reflect.TypeOf(err); !saysNothing(t) {
			return label(t.String())
		}
	}
	return other
}

// saysNothing reports whether an error's type is one that errors of every kind share.
func saysNothing(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	path := t.PkgPath()
	return path == "errors" || path == "fmt" || path == reflect.TypeFor[executor.Job]().PkgPath()
}
