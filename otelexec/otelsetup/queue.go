package otelsetup

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

const (
	defaultQueueSize = 32768 // the SDK's 2,048 would lose most of a burst
	maxQueueSize     = 1 << 24

	// flushSlots is room in the batcher's channel for the markers that ForceFlush sends through it.
	flushSlots = 1024
)

var (
	errQueueFull = errors.New("the export queue was full (see OTEL_BSP_MAX_QUEUE_SIZE)")
	errTooLate   = errors.New("the collector did not take them in time")
)

// A spanQueue is the SDK's batcher with its losses made known. On its own the batcher either drops
// spans in silence or blocks the job, so the queue turns spans away before the batcher is full.
type spanQueue struct {
	sdktrace.SpanProcessor
	size    int64
	pending atomic.Int64 // accepted, and not yet exported
	losses  losses
	guard   flushGuard
	giveUp  context.CancelFunc // ends the export in progress, and fails all later ones at once
}

func newSpanQueue(exporter sdktrace.SpanExporter, size int) *spanQueue {
	patience, giveUp := context.WithCancel(context.Background())
	q := &spanQueue{size: int64(size), giveUp: giveUp}
	// Left to itself, the SDK holds the batch's size against its own default for the queue's.
	batch := min(numberOr("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", sdktrace.DefaultMaxExportBatchSize), size)
	q.SpanProcessor = sdktrace.NewBatchSpanProcessor(&countingExporter{SpanExporter: exporter, queue: q, patience: patience},
		sdktrace.WithMaxQueueSize(size+flushSlots), sdktrace.WithMaxExportBatchSize(batch))
	return q
}

func (q *spanQueue) OnEnd(span sdktrace.ReadOnlySpan) {
	if !span.SpanContext().IsSampled() {
		return
	}
	if q.pending.Add(1) > q.size {
		q.pending.Add(-1)
		q.losses.add(1, errQueueFull)
		return
	}
	q.SpanProcessor.OnEnd(span)
}

// ForceFlush fails if spans are lost while it waits, whichever goroutine was exporting them.
func (q *spanQueue) ForceFlush(ctx context.Context) error {
	before := q.losses.count()
	err := q.guard.flush(ctx, q.SpanProcessor.ForceFlush)
	return errors.Join(err, q.losses.since(before))
}

// settle writes off what is still pending after shutdown, and returns all the losses.
func (q *spanQueue) settle() error {
	if pending := q.pending.Swap(0); pending > 0 {
		q.losses.add(pending, errTooLate)
	}
	q.losses.report()
	return q.losses.since(0)
}

type countingExporter struct {
	sdktrace.SpanExporter
	queue    *spanQueue
	patience context.Context
	notice   sync.Once
}

// ExportSpans keeps its error for the losses to report, since the batcher would log every one.
func (c *countingExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	if c.patience.Err() != nil {
		return nil // they stay pending
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.patience, cancel)()
	c.export(ctx, spans)
	c.queue.pending.Add(-int64(len(spans)))
	return nil
}

// export halves a batch that is too large, so that only a span too large by itself is lost.
func (c *countingExporter) export(ctx context.Context, spans []sdktrace.ReadOnlySpan) {
	err := c.SpanExporter.ExportSpans(ctx, spans)
	if err == nil {
		return
	}
	switch lost, accepted := rejected(err); {
	case accepted && lost == 0:
		c.notice.Do(func() { warn("the collector warns: %w", err) })
	case accepted:
		c.queue.losses.add(int64(min(lost, len(spans))), err)
	case len(spans) > 1 && tooLarge.MatchString(err.Error()):
		c.export(ctx, spans[:len(spans)/2])
		c.export(ctx, spans[len(spans)/2:])
	default:
		c.queue.losses.add(int64(len(spans)), err)
	}
}
