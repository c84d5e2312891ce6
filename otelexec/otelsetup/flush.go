package otelsetup

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
)

const (
	stalledAfter = 3 * time.Second // a flush that fails this late has met a dead collector
	stalledFor   = 30 * time.Second
)

var errStalled = errors.New("skipped, because the collector did not answer the last flush")

// A flushGuard keeps executors that terminate in turn from each waiting for the same dead
// collector. Skipping a flush discards nothing: export goes on in the background.
type flushGuard struct {
	stalledAt atomic.Pointer[time.Time]
}

func (g *flushGuard) flush(ctx context.Context, flush func(context.Context) error) error {
	if at := g.stalledAt.Load(); at != nil && time.Since(*at) < stalledFor {
		return errStalled
	}
	start := time.Now()
	err := flush(ctx)
	if end := time.Now(); err != nil && end.Sub(start) >= stalledAfter {
		g.stalledAt.Store(&end)
	}
	return err
}

func (g *flushGuard) reset() { g.stalledAt.Store(nil) }

type guardedReader struct {
	*sdkmetric.PeriodicReader
	guard flushGuard
}

func newGuardedReader(exporter sdkmetric.Exporter) *guardedReader {
	return &guardedReader{PeriodicReader: sdkmetric.NewPeriodicReader(exporter)}
}

func (r *guardedReader) ForceFlush(ctx context.Context) error {
	return r.guard.flush(ctx, r.PeriodicReader.ForceFlush)
}
