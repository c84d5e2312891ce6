package otelexec

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/telemetry"
)

// realWait is the shortest wait that gets a span. Less is only a Worker waking up.
const realWait = time.Millisecond

// startSpan gives the span no attributes yet: they cost least in one call, and only a recorded span
// needs them.
func (l *layer) startSpan(ctx context.Context, job executor.Job) (context.Context, error) {
	var opts []trace.SpanStartOption
	if job.Repeating() || l.linkedRoots && !job.Awaited() {
		opts = []trace.SpanStartOption{trace.WithNewRoot(), trace.WithLinks(trace.LinkFromContext(ctx))}
	}
	var name string
	if l.spanName != nil {
		name = l.spanName(job)
	}
	ctx, _ = l.tracer.Start(ctx, telemetry.Label(cmp.Or(name, job.Name, job.Executor().Name())), opts...)
	return ctx, nil
}

// recordingSpan returns the job's span, or nil if there is nothing to write to.
func (l *layer) recordingSpan(ctx context.Context) trace.Span {
	if l.tracer == nil {
		return nil // the span in ctx is the submitter's
	}
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		return span
	}
	return nil
}

// traceWait adds the wait's span in retrospect, so that jobs that do not wait pay nothing for it.
func (l *layer) traceWait(ctx context.Context, result executor.Result) {
	if result.Waited < realWait {
		return
	}
	end := time.Now().Add(-result.Ran)
	_, span := l.tracer.Start(ctx, "queued", trace.WithTimestamp(end.Add(-result.Waited)))
	span.End(trace.WithTimestamp(end))
}

func (l *layer) describe(ctx context.Context, span trace.Span, job executor.Job, e *ending, result executor.Result) {
	span.SetAttributes(e.attributes...)
	if job.Tenant != "" {
		span.SetAttributes(tenantKey.String(telemetry.Label(job.Tenant)))
	}
	if job.Priority != 0 {
		span.SetAttributes(priorityKey.Int(job.Priority))
	}
	if job.Attempt > 1 {
		span.SetAttributes(attemptsKey.Int(job.Attempt))
	}
	if result.Parked > 0 {
		span.SetAttributes(parkedKey.Float64(result.Parked.Seconds()))
	}
	if limit := result.Limit; limit.Value > 0 {
		telemetry.Event(ctx, "concurrency_limit", attribute.Int("limit", limit.Value),
			attribute.String("reason", limit.Reason), attribute.Bool("all_names", limit.All))
	}
	// A client's fault is no error of ours, like a 4xx on a server's span. A missed deadline is.
	if result.Err != nil && !result.Abandoned && result.Blamed != executor.Client {
		telemetry.Fail(span, result.Err)
	}
	if l.spanAttributes != nil {
		span.SetAttributes(l.spanAttributes(ctx, job)...)
	}
}
