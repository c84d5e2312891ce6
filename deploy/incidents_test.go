//go:build prometheus

package deploy_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sony/gobreaker/v2"
	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelprom "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/jaegertest"
	"github.com/penstock-go/penstock/otelexec"
	"github.com/penstock-go/penstock/otelexec/otelsetup"
	"github.com/penstock-go/penstock/policies"
)

// An incident is an executor that is sent ten jobs a second, and the alerts that it must raise.
type incident struct {
	name   string
	opts   []executor.Option
	job    func(ctx context.Context, e *executor.Executor, n int)
	alerts string // in alphabetical order
}

var errDown = errors.New("down")

func incidents() []incident {
	layer := executor.WithMiddleware
	fail := func(context.Context) error { return errDown }
	ignore := func(context.Context, executor.Job, error) (struct{}, error) { return struct{}{}, nil }
	return []incident{
		{"calm", nil, do(work(20 * time.Millisecond)), ""},
		{"tenant over its rate", opts(layer(policies.RateLimit(rate.NewLimiter(2, 2), policies.WithKey(policies.ByTenant)))),
			do(work(0), executor.Tenant("greedy")), ""},
		{"tenant over its bulkhead", opts(layer(policies.Bulkhead(1, policies.WithKey(policies.ByTenant)))),
			do(work(time.Second), executor.Tenant("greedy")), ""},
		{"route over its bulkhead", opts(layer(policies.Bulkhead(1))), do(work(time.Second)), "JobsRefused"},
		{"bad requests", nil, do(func(context.Context) error { return executor.Blame(executor.Client, errDown) }), ""},
		{"callers that cancel", nil, func(ctx context.Context, e *executor.Executor, n int) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			do(func(context.Context) error { cancel(); return errDown })(ctx, e, n)
		}, ""},
		{"overload", opts(executor.Single(), executor.WithQueueCapacity(10)),
			do(work(300 * time.Millisecond)), "JobsRefused JobsWaitLong QueueNearlyFull"},
		{"timeouts in the queue", opts(executor.Single()),
			within(time.Second, func(context.Context) error { time.Sleep(300 * time.Millisecond); return nil }), "JobsRefused JobsWaitLong"},
		{"overload with no size", nil, do(database(), executor.Sheddable()), "JobsRefused JobsWaitLong"},
		{"stuck", opts(executor.Single(), executor.WithQueueCapacity(executor.Unbounded)), do(work(time.Hour)), "ExecutorStuck"},
		{"outage", nil, do(fail), "JobsFailing"},
		{"outage that hangs", opts(executor.Fixed(32)), within(time.Second, work(time.Hour)), "JobsFailing"},
		{"outage behind a breaker", opts(layer(policies.CircuitBreaker(gobreaker.Settings{}))), do(fail), "BreakerNotClosed JobsFailing"},
		{"outage behind a fallback", opts(layer(policies.Fallback(ignore))), do(fail), ""},
		{"rare panics", opts(executor.WithErrorHandler(func(context.Context, executor.Job, error) {})), func(ctx context.Context, e *executor.Executor, n int) {
			if n%1000 == 999 {
				_ = e.Do(ctx, func(context.Context) error { panic("boom") })
			}
			_ = e.Do(ctx, work(0))
		}, "JobPanicked"},
	}
}

func opts(all ...executor.Option) []executor.Option { return all }

func work(d time.Duration) executor.Task {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// database serves four queries a second.
func database() executor.Task {
	connections := make(chan struct{}, 2)
	return func(ctx context.Context) error {
		connections <- struct{}{}
		defer func() { <-connections }()
		return work(500 * time.Millisecond)(ctx)
	}
}

func do(task executor.Task, opts ...executor.TaskOption) func(context.Context, *executor.Executor, int) {
	opts = append(opts, executor.Named("work"))
	return func(ctx context.Context, e *executor.Executor, _ int) { _ = e.Do(ctx, task, opts...) }
}

func within(limit time.Duration, task executor.Task) func(context.Context, *executor.Executor, int) {
	return func(ctx context.Context, e *executor.Executor, n int) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		do(task)(ctx, e, n)
	}
}

type deadCollector struct{}

func (deadCollector) ExportSpans(context.Context, []sdktrace.ReadOnlySpan) error { return errDown }
func (deadCollector) Shutdown(context.Context) error                             { return nil }

func init() {
	autoexport.RegisterSpanExporter("dead", func(context.Context) (sdktrace.SpanExporter, error) { return deadCollector{}, nil })
}

// play runs every incident until the test ends, in a process whose collector of spans is dead.
func play(t *testing.T) *prometheus.Registry {
	jaegertest.ClearEnv(t)
	t.Setenv("OTEL_TRACES_EXPORTER", "dead")
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(error) {}))
	registry := prometheus.NewRegistry()
	reader, err := otelprom.New(otelprom.WithRegisterer(registry))
	must(t, err)
	telemetry, err := otelsetup.Start(t.Context(), "shop", otelsetup.WithMetricReader(reader))
	must(t, err)
	t.Cleanup(func() { _ = telemetry.Close() })
	standInForNATS(t, telemetry.MeterProvider.Meter("test"))

	for _, in := range incidents() {
		e, err := executor.New(append(opts(executor.WithName(in.name),
			executor.WithMiddleware(otelexec.New(otelexec.WithTenantCounters(10)))), in.opts...)...)
		must(t, err)
		var callers sync.WaitGroup
		callers.Go(func() {
			for n := 0; t.Context().Err() == nil; n++ {
				callers.Go(func() { in.job(t.Context(), e, n) })
				time.Sleep(100 * time.Millisecond)
			}
		})
		t.Cleanup(func() {
			callers.Wait()
			_ = e.Close() // it reports the lost spans
		})
	}
	return registry
}

// standInForNATS publishes what natsexec would for two queues. Its server cannot run on a fake clock.
func standInForNATS(t *testing.T, meter metric.Meter) {
	for name, unit := range map[string]string{"penstock.nats.backlog": "{job}", "penstock.nats.oldest.age": "s", "penstock.nats.dead": "{job}"} {
		_, err := meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(0, metric.WithAttributes(attribute.String("penstock.nats.queue", "empty queue")))
			o.Observe(1000, metric.WithAttributes(attribute.String("penstock.nats.queue", "neglected queue")))
			return nil
		}))
		must(t, err)
	}
}
