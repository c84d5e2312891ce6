package policies

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/penstock-go/penstock/internal/telemetry"
)

// mark adds an event to the current span. No layer calls it for a job that simply succeeds.
func mark(ctx context.Context, event string, attrs ...attribute.KeyValue) {
	telemetry.Event(ctx, event, attrs...)
}

func keyAttr(key string) attribute.KeyValue { return attribute.String("key", key) }

func secondsAttr(name string, d time.Duration) attribute.KeyValue {
	return attribute.Float64(name, d.Seconds())
}
