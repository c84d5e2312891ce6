package policies

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// mark adds an event to the current span. No layer calls it for a job that simply succeeds.
func mark(ctx context.Context, event string, attrs ...attribute.KeyValue) {
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		// The copy lets attrs stay on the caller's stack when nothing is recorded.
		span.AddEvent(event, trace.WithAttributes(append([]attribute.KeyValue(nil), attrs...)...))
	}
}

func keyAttr(key string) attribute.KeyValue { return attribute.String("key", key) }

func secondsAttr(name string, d time.Duration) attribute.KeyValue {
	return attribute.Float64(name+"_seconds", d.Seconds())
}
