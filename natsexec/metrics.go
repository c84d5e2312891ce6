package natsexec

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync/atomic"
	"time"
	"weak"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// statsTimeout is the most that a slow server may hold up the collection of other metrics.
const statsTimeout = 2 * time.Second

// gauges report a queue's Stats whenever metrics are collected.
type gauges struct {
	queue         weak.Pointer[Queue] // weak, since a Queue needs no closing
	backlog, dead metric.Int64ObservableGauge
	oldest        metric.Float64ObservableGauge
	denied        atomic.Bool // the connection may not ask, as a producer's may not
}

func (q *Queue) registerGauges() error {
	meter := q.meterProvider.Meter(ScopeName)
	g := &gauges{queue: weak.Make(q)}
	var errs [4]error
	g.backlog, errs[0] = meter.Int64ObservableGauge("penstock.nats.backlog", metric.WithUnit("{job}"),
		metric.WithDescription("Jobs in the queue that are waiting, running or in backoff."))
	g.oldest, errs[1] = meter.Float64ObservableGauge("penstock.nats.oldest.age", metric.WithUnit("s"),
		metric.WithDescription("Time since the oldest job in the queue was published."))
	g.dead, errs[2] = meter.Int64ObservableGauge("penstock.nats.dead", metric.WithUnit("{job}"),
		metric.WithDescription("Dead letters that are stored."))
	var registration metric.Registration
	if registration, errs[3] = meter.RegisterCallback(g.observe, g.backlog, g.oldest, g.dead); registration != nil {
		runtime.AddCleanup(q, func(r metric.Registration) { go r.Unregister() }, registration) //nolint:errcheck // nobody is left to tell
	}
	return errors.Join(errs[:]...)
}

// observe returns no error, which would cost the program its other metrics.
func (g *gauges) observe(ctx context.Context, o metric.Observer) error {
	q := g.queue.Value()
	if q == nil || g.denied.Load() || !q.js.Conn().IsConnected() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, statsTimeout)
	defer cancel()
	stats, err := q.Stats(ctx)
	if err != nil {
		g.denied.Store(isDenial(err))
		q.throttle.log(ctx, q.logger, slog.LevelWarn, "the queue's metrics are missing", "error", err)
		return nil
	}
	queue := metric.WithAttributes(attribute.String("penstock.nats.queue", q.name))
	o.ObserveInt64(g.backlog, int64(stats.Backlog), queue)
	o.ObserveFloat64(g.oldest, stats.OldestAge.Seconds(), queue)
	o.ObserveInt64(g.dead, int64(stats.Dead), queue)
	return nil
}
