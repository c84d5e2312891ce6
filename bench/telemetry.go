package main

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	nometric "go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	notrace "go.opentelemetry.io/otel/trace/noop"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec"
)

// providers returns no-op providers for a nil sampler. Spans are not exported: that costs every
// contender the same, and would only hide the differences.
func providers(sampler sdktrace.Sampler) (trace.TracerProvider, metric.MeterProvider) {
	if sampler == nil {
		return notrace.NewTracerProvider(), nometric.NewMeterProvider()
	}
	return sdktrace.NewTracerProvider(sdktrace.WithSampler(sampler)),
		sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))
}

// byHand makes the SDK calls that otelexec makes for a job, with everything prebuilt. It hands
// run a task to place as it likes.
func byHand(w *workload, sampler sdktrace.Sampler) func(run func(task func() error) error) error {
	tracers, meters := providers(sampler)
	tracer, meter := tracers.Tracer("bench"), meters.Meter("bench")
	buckets := metric.WithExplicitBucketBoundaries(0.0001, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
	waits, runs := must(meter.Float64Histogram("wait", buckets)), must(meter.Float64Histogram("run", buckets))
	attrs := []attribute.KeyValue{
		attribute.String("penstock.executor.name", "default"),
		attribute.String("penstock.job.name", "job"),
		attribute.String("penstock.job.outcome", "succeeded"),
	}
	series := []metric.RecordOption{metric.WithAttributes(attrs...)}
	return func(run func(func() error) error) error {
		ctx, span := tracer.Start(w.ctx, "job")
		defer span.End()
		submitted := time.Now()
		return run(func() error {
			waited := time.Since(submitted)
			err := w.task(ctx)
			runs.Record(ctx, (time.Since(submitted) - waited).Seconds(), series...)
			waits.Record(ctx, waited.Seconds(), series...)
			span.SetAttributes(attrs...)
			return err
		})
	}
}

func traced(sampler sdktrace.Sampler) []contender {
	return []contender{
		viaDo(func(*workload) []executor.Middleware {
			tracers, meters := providers(sampler)
			return []executor.Middleware{otelexec.New(otelexec.WithTracerProvider(tracers), otelexec.WithMeterProvider(meters))}
		}, executor.Named("job")),
		{"pond, by hand", peer, func(w *workload) runner {
			p, job := w.pond(), byHand(w, sampler)
			onPond := func(task func() error) error { return p.SubmitErr(task).Wait() }
			return w.calls(func() error { return job(onPond) })
		}},
		{"Do with no layer, by hand", floor, func(w *workload) runner {
			e, job := w.executor(), byHand(w, sampler)
			onPenstock := func(task func() error) error {
				return e.Do(w.ctx, func(context.Context) error { return task() })
			}
			return w.calls(func() error { return job(onPenstock) })
		}},
		{"no pool, by hand (floor)", floor, func(w *workload) runner {
			job := byHand(w, sampler)
			return w.calls(func() error { return job(func(task func() error) error { return task() }) })
		}},
	}
}
