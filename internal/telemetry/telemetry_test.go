package telemetry_test

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/cenkalti/backoff/v7"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/telemetry"
)

func TestAnEventsTextIsClippedAndItsNumbersAreKept(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("").Start(t.Context(), "job")
	telemetry.Event(ctx, "retry", attribute.String("error", "\xff"+strings.Repeat("x", 50_000)), attribute.Int("attempt", 2))
	span.End()

	attrs := spans.Ended()[0].Events()[0].Attributes
	if got, want := attrs[0].Value.AsString(), "?"+strings.Repeat("x", 255); got != want || attrs[1].Value.AsInt64() != 2 {
		t.Errorf("got %.300q and %v", got, attrs[1])
	}
}

func TestAnEventCostsNothingWithoutASpan(t *testing.T) {
	ctx := t.Context()
	if n := testing.AllocsPerRun(10, func() { telemetry.Event(ctx, "retry", attribute.String("key", "k")) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestErrorTypeIsTheCausesNotAWrappers(t *testing.T) {
	cause := &fs.PathError{Err: fs.ErrNotExist}
	for _, err := range []error{executor.Permanent(cause), executor.Blame(executor.Client, cause), backoff.Permanent(cause)} {
		if got := telemetry.ErrorType(err); got != "*fs.PathError" {
			t.Errorf("%T: got %s", err, got)
		}
	}
}
