package otelexec

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/metric"

	"github.com/penstock-go/penstock/executor"
)

// instruments are shared by a layer's executors. What Stats counts is observed when metrics are
// collected, and costs a job nothing.
type instruments struct {
	meter                        metric.Meter
	wait, run, park              metric.Float64Histogram
	errors, answered, tenantJobs metric.Int64Counter

	submitted, ended                metric.Int64ObservableCounter
	active, parked, queued, blocked metric.Int64ObservableUpDownCounter
	workers, largest, core, max     metric.Int64ObservableUpDownCounter
	queueLimit, status, paused      metric.Int64ObservableUpDownCounter
	gauge                           metric.Float64ObservableGauge
	observables                     []metric.Observable
}

func newInstruments(meter metric.Meter) (*instruments, error) {
	in := &instruments{meter: meter}
	var errs []error
	duration := func(name, description string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
			metric.WithExplicitBucketBoundaries(
				0.0001, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300))
		errs = append(errs, err)
		return h
	}
	counter := func(name, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit("{job}"), metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	total := func(name, description string) metric.Int64ObservableCounter {
		c, err := meter.Int64ObservableCounter(name, metric.WithUnit("{job}"), metric.WithDescription(description))
		in.observables, errs = append(in.observables, c), append(errs, err)
		return c
	}
	level := func(name, unit, description string) metric.Int64ObservableUpDownCounter {
		c, err := meter.Int64ObservableUpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
		in.observables, errs = append(in.observables, c), append(errs, err)
		return c
	}

	in.wait = duration("penstock.job.wait.duration", "Time that jobs spent blocked or queued.")
	in.run = duration("penstock.job.run.duration", "Time that jobs spent running, all attempts included.")
	in.park = duration("penstock.job.park.duration", "The part of their running time that jobs spent parked, if any.")
	in.errors = counter("penstock.job.errors", "Jobs that did not succeed, by name, outcome, error type and party blamed.")
	in.answered = counter("penstock.job.answered", "Jobs that a layer answered, by name and layer.")
	in.tenantJobs = counter("penstock.tenant.jobs", "Jobs that have ended, by tenant and outcome.")
	in.submitted = total("penstock.job.submitted", "Jobs submitted.")
	in.ended = total("penstock.job.ended", "Jobs that have ended, by outcome.")
	in.active = level("penstock.job.active", "{job}", "Jobs that are running.")
	in.parked = level("penstock.job.parked", "{job}", "Active jobs that are waiting without a Worker.")
	in.queued = level("penstock.job.queued", "{job}", "Jobs in the queue.")
	in.blocked = level("penstock.job.blocked", "{job}", "Jobs whose submitters wait for room.")
	in.queueLimit = level("penstock.queue.limit", "{job}", "Capacity of the queue, unless it is unbounded.")
	in.workers = level("penstock.worker.count", "{worker}", "Workers, busy or idle.")
	in.largest = level("penstock.worker.largest", "{worker}", "The most Workers that there have been at once.")
	in.core = level("penstock.worker.core", "{worker}", "Workers that are kept when idle.")
	in.max = level("penstock.worker.limit", "{worker}", "The most Workers allowed.")
	in.status = level("penstock.executor.status", "{executor}", "1 for the state that the executor is in, 0 for the others.")
	in.paused = level("penstock.executor.paused", "{executor}", "1 while the executor is paused.")

	var gaugeErr error
	in.gauge, gaugeErr = meter.Float64ObservableGauge("penstock.middleware.gauge",
		metric.WithDescription("Readings that middleware publishes, such as a breaker's state."))
	in.observables = append(in.observables, in.gauge)
	return in, errors.Join(append(errs, gaugeErr)...)
}

// enabled reports whether anything collects what record records.
func (in *instruments) enabled(ctx context.Context) bool {
	return in.run.Enabled(ctx) || in.wait.Enabled(ctx) || in.errors.Enabled(ctx) ||
		in.park.Enabled(ctx) || in.answered.Enabled(ctx) || in.tenantJobs.Enabled(ctx)
}

// record measures one job. The span in ctx becomes the exemplar.
func (in *instruments) record(ctx context.Context, e *ending, result executor.Result) {
	ran := result.Outcome < executor.Rejected && (result.Ran > 0 || result.AnsweredBy == "")
	if ran {
		in.run.Record(ctx, result.Ran.Seconds(), e.durations...)
	}
	// Instant refusals and answers would make the wait look shorter, the worse the overload is.
	if ran || result.Waited > 0 {
		in.wait.Record(ctx, result.Waited.Seconds(), e.durations...)
	}
	if result.Parked > 0 {
		in.park.Record(ctx, result.Parked.Seconds(), e.durations...)
	}
	if result.Outcome != executor.Succeeded {
		in.errors.Add(ctx, 1, e.count...)
	} else if result.AnsweredBy != "" {
		in.answered.Add(ctx, 1, e.count...)
	}
}
