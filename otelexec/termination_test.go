package otelexec_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec"
)

// newBatchingRig exports spans only when they are flushed.
func newBatchingRig(t *testing.T) (*rig, *tracetest.InMemoryExporter) {
	exported := tracetest.NewInMemoryExporter()
	return newRig(t, sdktrace.WithBatcher(exported, sdktrace.WithBatchTimeout(time.Hour))), exported
}

func TestTheLastSpansArriveAfterADrainIsCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, exported := newBatchingRig(t)
		e := newPool(t, r.layer())
		occupy(t, e)
		for range 5 {
			must(t, e.Execute(t.Context(), succeed, executor.Named("stranded")))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantError(t, e.Shutdown(ctx), context.DeadlineExceeded)
		e.ShutdownNow()
		must(t, e.AwaitTermination(t.Context()))

		got := map[string]int{}
		for _, span := range exported.GetSpans() {
			got[span.Name+" "+text(span.Attributes)["error.type"]]++
		}
		equal(t, "dropped jobs", got["stranded shutdown"], 5)
		equal(t, "their waits", got["queued "], 5)
		equal(t, "the running job", got["holder "], 1)
	})
}

func TestExecutorsShareALayerAndEndApart(t *testing.T) {
	r, exported := newBatchingRig(t)
	layer := r.layer()
	first, second := newPool(t, layer, executor.WithName("first")), newPool(t, layer, executor.WithName("second"))
	must(t, first.Do(t.Context(), succeed))
	must(t, first.Close())
	equal(t, "spans flushed by the first", len(exported.GetSpans()), 1)

	must(t, second.Do(t.Context(), succeed))
	got := r.collect()
	equal(t, "gauges of the first", len(got.find("penstock.worker.count", "penstock.executor.name", "first")), 0)
	equal(t, "Workers of the second", got.sum("penstock.worker.count", "penstock.executor.name", "second"), 1)
	equal(t, "runs of the second", got.sum("penstock.job.run.duration", "penstock.executor.name", "second"), 1)
	must(t, second.Close())
	equal(t, "spans flushed by both", len(exported.GetSpans()), 2)
	equal(t, "gauges left", len(r.collect().find("penstock.worker.count")), 0)
}

func TestALayerInTwoBranchesObservesItsExecutorOnce(t *testing.T) {
	r := newRig(t)
	layer := r.layer()
	branch := func(name string) executor.Middleware {
		return executor.Middleware{If: func(job executor.Job) bool { return job.Name == name }, Layers: []executor.Middleware{layer}}
	}
	e := newPool(t, branch("a"), executor.WithMiddleware(branch("b")))
	must(t, e.Do(t.Context(), succeed, executor.Named("b")))
	equal(t, "submitted", r.collect().sum("penstock.job.submitted"), 1)
	must(t, e.Close())
}

func TestAFailedNewLeavesNoGauges(t *testing.T) {
	r := newRig(t)
	_, err := executor.New(executor.WithMiddleware(r.layer(),
		executor.Middleware{Attach: func(*executor.Executor) error { return errBroken }}))
	wantError(t, err, errBroken)
	equal(t, "series", len(r.collect()), 0)
}

type stuckProcessor struct{ *tracetest.SpanRecorder }

func (stuckProcessor) ForceFlush(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// A metricSink keeps the latest export.
type metricSink struct {
	mu     sync.Mutex
	latest points
}

func (*metricSink) Temporality(k sdkmetric.InstrumentKind) metricdata.Temporality {
	return sdkmetric.DefaultTemporalitySelector(k)
}

func (*metricSink) Aggregation(k sdkmetric.InstrumentKind) sdkmetric.Aggregation {
	return sdkmetric.DefaultAggregationSelector(k)
}

func (s *metricSink) Export(_ context.Context, data *metricdata.ResourceMetrics) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest = flatten(data)
	return nil
}

func (*metricSink) ForceFlush(context.Context) error { return nil }
func (*metricSink) Shutdown(context.Context) error   { return nil }

func TestAStuckFlushIsGivenUpAndTheFinalCountsStillGoOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, sdktrace.WithSpanProcessor(stuckProcessor{tracetest.NewSpanRecorder()}))
		var sink metricSink
		r.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(&sink)))
		e := newPool(t, r.layer())
		must(t, e.Do(t.Context(), succeed))

		start := time.Now()
		wantError(t, e.Close(), context.DeadlineExceeded)
		equal(t, "time to close", time.Since(start), 5*time.Second)
		equal(t, "final count", sink.latest.sum("penstock.job.ended"), 1)
		must(t, r.meters.Shutdown(t.Context()))
	})
}

// The globals can be set for the first time only once, so this test has a process of its own.
func TestGlobalsSetAfterNewAreUsedAndFlushed(t *testing.T) {
	const inChild = "OTELEXEC_TEST_CHILD"
	if os.Getenv(inChild) == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = []string{inChild + "=1", "GORACE=atexit_sleep_ms=0"}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatal(errors.Join(err, errors.New(string(out))))
		}
		return
	}
	e := newPool(t, otelexec.New())
	must(t, e.Do(t.Context(), succeed))
	r, exported := newBatchingRig(t)
	otel.SetTracerProvider(r.tracers)
	otel.SetMeterProvider(r.meters)

	must(t, e.Do(t.Context(), succeed))
	got := r.collect()
	equal(t, "runs since", got.sum("penstock.job.run.duration"), 1)
	equal(t, "jobs in all", got.sum("penstock.job.submitted"), 2)
	must(t, e.Close())
	equal(t, "spans flushed", len(exported.GetSpans()), 1)
	equal(t, "gauges left", len(r.collect().find("penstock.worker.count")), 0)
}
