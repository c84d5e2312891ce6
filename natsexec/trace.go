package natsexec

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/penstock-go/penstock/internal/telemetry"
)

// ScopeName is the instrumentation scope of the spans and metrics.
const ScopeName = "github.com/penstock-go/penstock/natsexec"

// The W3C headers are part of the message format, so the global propagator has no say.
var propagator = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})

// startSend starts the producer span of one job.
func (q *Queue) startSend(ctx context.Context, name string) (context.Context, trace.Span) {
	return q.startProducer(ctx, semconv.MessagingDestinationName(q.jobPrefix+name))
}

// startBatch starts the one producer span of n jobs.
func (q *Queue) startBatch(ctx context.Context, n int) (context.Context, trace.Span) {
	ctx, span := q.startProducer(ctx, q.anyDestination())
	span.SetAttributes(semconv.MessagingBatchMessageCount(n))
	return ctx, span
}

func (q *Queue) startProducer(ctx context.Context, destination attribute.KeyValue) (context.Context, trace.Span) {
	return q.tracer.Start(ctx, "send "+destination.Value.AsString(), trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(
		semconv.MessagingSystemNameKey.String("nats"), destination,
		semconv.MessagingOperationName("send"), semconv.MessagingOperationTypeSend,
	))
}

func (q *Queue) anyDestination() attribute.KeyValue {
	return semconv.MessagingDestinationTemplate(q.jobPrefix + "{name}")
}

func injectTrace(ctx context.Context, header nats.Header) {
	carrier := propagation.MapCarrier{} // HeaderCarrier would capitalize the names
	propagator.Inject(ctx, carrier)
	for name, value := range carrier {
		header.Set(name, value)
	}
}

// A processSpan is what the consumer spans of one destination have in common.
type processSpan struct {
	name string
	opts []trace.SpanStartOption
}

func newProcessSpan(destination attribute.KeyValue) processSpan {
	return processSpan{"process " + destination.Value.AsString(), []trace.SpanStartOption{
		trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithAttributes(
			semconv.MessagingSystemNameKey.String("nats"), destination, semconv.MessagingConsumerGroupName(consumerName),
			semconv.MessagingOperationName("process"), semconv.MessagingOperationTypeProcess,
		),
	}}
}

// startProcess starts a consumer span. The conventions ask for a link to the producer's span, and
// allow it to be the parent too, which makes the two one trace.
func (q *Queue) startProcess(ctx context.Context, s processSpan, h headers) (context.Context, trace.Span) {
	if h.traceparent != "" || h.baggage != "" {
		ctx = propagator.Extract(ctx, propagation.MapCarrier{"traceparent": h.traceparent, "tracestate": h.tracestate, "baggage": h.baggage})
	}
	if producer := trace.SpanContextFromContext(ctx); producer.IsValid() {
		s.opts = append(slices.Clip(s.opts), trace.WithLinks(trace.Link{SpanContext: producer}))
	}
	return q.tracer.Start(ctx, s.name, s.opts...)
}

func describe(span trace.Span, m Message) {
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(semconv.MessagingMessageBodySize(len(m.Data)))
	if m.ID != "" {
		span.SetAttributes(semconv.MessagingMessageID(telemetry.Label(m.ID)))
	}
}

func endSpan(span trace.Span, err error) {
	defer span.End()
	if err != nil && span.IsRecording() {
		span.SetAttributes(semconv.ErrorTypeKey.String(telemetry.ErrorType(err)))
		telemetry.Fail(span, err)
	}
}
