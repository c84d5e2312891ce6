package telemetry

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/penstock-go/penstock/executor"
)

// Event adds an event to ctx's span, with each string clipped by [Label]. It allocates nothing if
// the span is not recorded.
func Event(ctx context.Context, name string, attrs ...attribute.KeyValue) {
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		span.AddEvent(name, trace.WithAttributes(Labels(attrs)...))
	}
}

// Labels returns a copy of attrs with each string clipped by [Label].
func Labels(attrs []attribute.KeyValue) []attribute.KeyValue {
	clipped := make([]attribute.KeyValue, len(attrs))
	for i, attr := range attrs {
		if attr.Value.Type() == attribute.STRING {
			attr = attr.Key.String(Label(attr.Value.AsString()))
		}
		clipped[i] = attr
	}
	return clipped
}

// Fail gives span the status Error with err's message and, for a panic, an exception event with
// its stack. The caller sets error.type, from [ErrorType].
func Fail(span trace.Span, err error) {
	span.SetStatus(codes.Error, clip(err.Error(), maxMessageBytes))
	if p, ok := errors.AsType[*executor.PanicError](err); ok {
		span.AddEvent(semconv.ExceptionEventName, trace.WithAttributes(
			semconv.ExceptionType(Label(fmt.Sprintf("%T", p.Value))),
			semconv.ExceptionMessage(clip(fmt.Sprint(p.Value), maxMessageBytes)),
			semconv.ExceptionStacktrace(clip(string(p.Stack), maxStackBytes)),
		))
	}
}
