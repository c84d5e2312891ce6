package natsexec_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/penstock-go/penstock/natsexec"
)

func TestProducersCannotNameConsumerSpans(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans), sdktrace.WithSampler(sdktrace.AlwaysSample()))
	r := parallelRig(t, natsexec.WithTracerProvider(provider), natsexec.WithMaxFailures(1))
	r.publish(1)
	r.send("invented", nil, nil)

	ctx, cancel := context.WithCancel(t.Context())
	ctx, startup := provider.Tracer("test").Start(ctx, "startup")
	result := r.start(ctx, r.executor(), natsexec.Handlers{"job": succeed})
	r.drained(1)
	cancel()
	check(receive(r, result))

	var got []string
	for _, s := range spans.Ended() {
		got = append(got, fmt.Sprint(s.SpanKind(), ": ", s.Name(), ": ", s.Status().Code))
		equal(r, "in the trace of Consume's caller", s.SpanContext().TraceID() == startup.SpanContext().TraceID(), false)
	}
	slices.Sort(got)
	if want := []string{
		"consumer: process penstock.test.jobs.job: Unset",
		"consumer: process penstock.test.jobs.{name}: Error",
		"producer: send penstock.test.jobs.job: Unset",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
