package adaptertest

import (
	"context"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec"
)

// Traces is a TracerProvider that hands its spans to the test as they end.
type Traces struct {
	trace.TracerProvider
	t     *testing.T
	spans exporter
}

type exporter chan sdktrace.ReadOnlySpan

func (e exporter) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	for _, span := range spans {
		e <- span
	}
	return nil
}

func (exporter) Shutdown(context.Context) error { return nil }

// NewTraces returns a Traces that samples everything.
func NewTraces(t *testing.T) *Traces {
	spans := make(exporter, 1000)
	return &Traces{sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans)), t, spans}
}

// Layer gives each job a span.
func (tr *Traces) Layer() executor.Middleware { return otelexec.New(otelexec.WithTracerProvider(tr)) }

// Next waits for the next span to end, leaving out the bars for time spent queued.
func (tr *Traces) Next() sdktrace.ReadOnlySpan {
	tr.t.Helper()
	for {
		if span := Receive(tr.t, tr.spans); span.Name() != "queued" {
			return span
		}
	}
}

// Lineage waits for n spans, and gives the kind and name of the root, its child, that child's child
// and so on.
func (tr *Traces) Lineage(n int) string {
	tr.t.Helper()
	children := map[trace.SpanID]sdktrace.ReadOnlySpan{}
	for range n {
		span := tr.Next()
		children[span.Parent().SpanID()] = span
	}
	var line []string
	for span := children[trace.SpanID{}]; span != nil; span = children[span.SpanContext().SpanID()] {
		line = append(line, span.SpanKind().String()+" "+span.Name())
	}
	return strings.Join(line, " > ")
}
