package otelexec

import (
	"context"
	"fmt"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/penstock-go/penstock/executor"
)

// observe has e read at each collection, until the registration is withdrawn.
func (in *instruments) observe(e *executor.Executor, s *series) (metric.Registration, error) {
	warn := sync.OnceFunc(func() {
		otel.Handle(fmt.Errorf("otelexec: executor %q has over %d gauges, or one with over %d keys; the rest are left out",
			e.Name(), maxGauges, maxGaugeKeys))
	})
	return in.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		in.observeStats(o, e, s)
		for _, g := range e.Gauges() {
			if attrs, ok := s.gauge(g); ok {
				o.ObserveFloat64(in.gauge, g.Value, attrs)
			} else {
				warn()
			}
		}
		return nil
	}, in.observables...)
}

func (in *instruments) observeStats(o metric.Observer, e *executor.Executor, s *series) {
	stats, limits, attrs := e.Stats(), e.Limits(), s.option()
	o.ObserveInt64(in.submitted, int64(stats.Submitted), attrs)
	o.ObserveInt64(in.active, int64(stats.Active), attrs)
	o.ObserveInt64(in.parked, int64(stats.Parked), attrs)
	o.ObserveInt64(in.queued, int64(stats.Queued), attrs)
	o.ObserveInt64(in.blocked, int64(stats.Blocked), attrs)
	o.ObserveInt64(in.workers, int64(stats.Workers), attrs)
	o.ObserveInt64(in.largest, int64(stats.LargestWorkers), attrs)
	o.ObserveInt64(in.core, int64(limits.Core), attrs)
	o.ObserveInt64(in.max, int64(limits.Max), attrs)
	o.ObserveInt64(in.paused, oneIf(e.Paused()), attrs)
	if limits.Queue != executor.Unbounded {
		o.ObserveInt64(in.queueLimit, int64(limits.Queue), attrs)
	}
	for outcome, count := range [outcomes]uint64{
		executor.Succeeded: stats.Succeeded,
		executor.Failed:    stats.Failed,
		executor.Panicked:  stats.Panicked,
		executor.Rejected:  stats.Rejected,
		executor.Dropped:   stats.Dropped,
		executor.Canceled:  stats.Canceled,
	} {
		o.ObserveInt64(in.ended, int64(count), s.option(outcomeKey.String(executor.Outcome(outcome).String())))
	}
	for state := range executor.Terminated { // a terminated executor is not observed
		o.ObserveInt64(in.status, oneIf(state == stats.State), s.option(stateKey.String(state.String())))
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
