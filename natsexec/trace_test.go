package natsexec_test

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
)

func TestProducersCannotNameConsumerSpans(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans), sdktrace.WithSampler(sdktrace.AlwaysSample()))
	r := parallelRig(t, natsexec.WithTracerProvider(provider), natsexec.WithMaxFailures(1))
	check(r.q.Publish(t.Context(), natsexec.Message{Name: "job"}))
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

func TestSpanOfAPermanentErrorHasTheCausesType(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans), sdktrace.WithSampler(sdktrace.AlwaysSample()))
	r := parallelRig(t, natsexec.WithTracerProvider(provider))
	r.send("job", nil, nil)
	stop := r.consume(r.executor(), func(context.Context, natsexec.Message) error {
		return executor.Permanent(&fs.PathError{Err: fs.ErrNotExist})
	})
	r.drained(1)
	stop()
	attrs := spans.Ended()[0].Attributes()
	if !slices.Contains(attrs, attribute.String("error.type", "*fs.PathError")) {
		t.Errorf("got %v", attrs)
	}
}
