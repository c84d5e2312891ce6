package otelexec_test

import (
	"context"
	"runtime"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec"
)

func TestTheLayerAllocatesNothingBeyondItsSDKCalls(t *testing.T) {
	allocations := func(f func()) float64 { return testing.AllocsPerRun(500, f) }
	ofJob := func(layer executor.Middleware) float64 {
		e, named := newPool(t, layer), executor.Named("work")
		return allocations(func() { must(t, e.Do(t.Context(), succeed, named)) })
	}
	engine := ofJob(executor.Middleware{Done: func(context.Context, executor.Job, executor.Result) {}})

	equal(t, "with no-op providers", engine, ofJob(otelexec.New(
		otelexec.WithTracerProvider(tracenoop.NewTracerProvider()), otelexec.WithMeterProvider(metricnoop.NewMeterProvider()))))

	for _, sampler := range []sdktrace.Sampler{sdktrace.AlwaysSample(), sdktrace.NeverSample()} {
		r := newRig(t, sdktrace.WithSampler(sampler))
		byHand := allocations(callsByHand(t, r.tracers.Tracer("hand"), r.meters.Meter("hand")))
		if got := ofJob(r.layer()) - engine; got > byHand {
			t.Errorf("%s: the layer makes %v allocations, and its calls by hand %v", sampler.Description(), got, byHand)
		}
	}
}

// callsByHand makes the calls of one successful job that did not wait.
func callsByHand(t *testing.T, tracer trace.Tracer, meter metric.Meter) func() {
	attrs := []attribute.KeyValue{
		attribute.String("penstock.executor.name", "pool"),
		attribute.String("penstock.job.outcome", "succeeded"),
		attribute.String("penstock.job.name", "work"),
	}
	opts := []metric.RecordOption{metric.WithAttributes(attrs...)}
	run, err := meter.Float64Histogram("run")
	must(t, err)
	wait, err := meter.Float64Histogram("wait")
	must(t, err)
	return func() {
		ctx, span := tracer.Start(t.Context(), "work")
		run.Record(ctx, 0, opts...)
		wait.Record(ctx, 0, opts...)
		if span.IsRecording() {
			span.SetAttributes(attrs...)
			span.End()
		}
	}
}

func TestATracedTaskThatResubmitsItselfKeepsNoAncestors(t *testing.T) {
	const rounds = 20_000
	r := newRig(t)
	r.tracers = sdktrace.NewTracerProvider() // the rig's own keeps every span
	e := newPool(t, r.layer())
	round, heap := 0, make(chan int64, 2)
	var task executor.Task
	task = func(ctx context.Context) error {
		if round++; round == 100 || round == rounds {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			heap <- int64(stats.HeapAlloc)
		}
		if round == rounds {
			return ctx.Err()
		}
		return e.Execute(ctx, task)
	}
	must(t, e.Execute(t.Context(), task))
	if before, after := <-heap, <-heap; after-before > 50*rounds {
		t.Errorf("%d bytes are kept each round", (after-before)/rounds)
	}
}
