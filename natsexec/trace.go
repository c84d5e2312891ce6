package natsexec

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

// ScopeName is the instrumentation scope of the spans.
const ScopeName = "github.com/penstock-go/penstock/natsexec"

// The W3C headers are part of the message format, so the global propagator has no say.
var propagator = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})

// startSend starts a producer span, and writes its context to msg.
func (q *Queue) startSend(ctx context.Context, msg *nats.Msg) (context.Context, trace.Span) {
	ctx, span := q.tracer.Start(ctx, "send "+msg.Subject, trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(
		semconv.MessagingSystemNameKey.String("nats"), semconv.MessagingDestinationName(msg.Subject),
		semconv.MessagingOperationName("send"), semconv.MessagingOperationTypeSend,
	))
	carrier := propagation.MapCarrier{} // HeaderCarrier would capitalize the names
	propagator.Inject(ctx, carrier)
	for name, value := range carrier {
		msg.Header.Set(name, value)
	}
	return ctx, span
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

func endSpan(span trace.Span, m Message, err error) {
	defer span.End()
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(semconv.MessagingMessageBodySize(len(m.Data)))
	if m.ID != "" {
		span.SetAttributes(semconv.MessagingMessageID(plainText(m.ID)))
	}
	if err != nil {
		span.SetAttributes(semconv.ErrorType(err))
		span.SetStatus(codes.Error, plainText(err.Error()))
	}
}
