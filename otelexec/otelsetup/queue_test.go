package otelsetup

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec"
)

// These tests are internal because a fake clock needs an exporter without a socket.

type exportFunc func(context.Context, []sdktrace.ReadOnlySpan) error

func (f exportFunc) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	return f(ctx, spans)
}

func (exportFunc) Shutdown(context.Context) error { return nil }

func hang(ctx context.Context, _ []sdktrace.ReadOnlySpan) error {
	<-ctx.Done()
	return ctx.Err()
}

type pipeline struct {
	*sdktrace.TracerProvider
	queue *spanQueue

	mu      sync.Mutex
	reports []string
}

func newPipeline(t *testing.T, size int, export exportFunc) *pipeline {
	SetEnv(t)
	p := &pipeline{queue: newSpanQueue(export, size)}
	p.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(p.queue))
	previous := otel.GetErrorHandler()
	t.Cleanup(func() { otel.SetErrorHandler(previous) })
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.reports = append(p.reports, err.Error())
	}))
	return p
}

func (p *pipeline) send(spans int) {
	tracer := p.Tracer("test")
	for range spans {
		_, span := tracer.Start(context.Background(), "span")
		span.End()
	}
}

func (p *pipeline) reported() string {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.reports, "\n")
}

func (p *pipeline) close() error {
	return shutDown(p.TracerProvider, sdkmetric.NewMeterProvider(), p.queue)
}

func TestABurstArrivesWholeAtASlowCollector(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const burst = 20000
		arrived := 0
		p := newPipeline(t, defaultQueueSize, func(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
			time.Sleep(50 * time.Millisecond)
			arrived += len(spans)
			return nil
		})
		p.send(burst)
		if err := p.close(); err != nil || arrived != burst {
			t.Errorf("%d of %d spans arrived, with the error %v", arrived, burst, err)
		}
	})
}

func TestADeadCollectorHoldsUpNoSpanAndNotTheExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipeline(t, 2000, hang)
		start := time.Now()
		p.send(3000)
		if waited := time.Since(start); waited > 0 {
			t.Errorf("ending spans took %v", waited)
		}
		err := p.close()
		if took := time.Since(start); took != flushTimeout {
			t.Errorf("closing took %v, want %v", took, flushTimeout)
		}
		if err == nil || !strings.HasPrefix(err.Error(), "otelsetup: 3000 spans lost") {
			t.Errorf("got %v, want all 3000 spans lost", err)
		}
	})
}

func TestAFloodOfLossesIsOneReportAndAMetric(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipeline(t, 1000, hang)
		defer p.close()
		reader := sdkmetric.NewManualReader()
		if err := publishLosses(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)), p.queue); err != nil {
			t.Fatal(err)
		}
		p.send(1700)
		time.Sleep(reportDelay)
		if got, want := p.reported(), "otelsetup: 700 spans lost: "+errQueueFull.Error(); got != want {
			t.Errorf("got the reports %q, want %q", got, want)
		}
		var data metricdata.ResourceMetrics
		if err := reader.Collect(t.Context(), &data); err != nil {
			t.Fatal(err)
		}
		if got := data.ScopeMetrics[0].Metrics[0].Data.(metricdata.Sum[int64]).DataPoints[0].Value; got != 700 {
			t.Errorf("the metric is %d, want 700", got)
		}
	})
}

func TestTheQueueRecoversWithTheCollector(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errDown := errors.New("down")
		answer := errDown
		p := newPipeline(t, 100, func(context.Context, []sdktrace.ReadOnlySpan) error { return answer })
		p.send(100)
		if err := p.ForceFlush(t.Context()); !errors.Is(err, errDown) {
			t.Errorf("the first flush gave %v, want %v", err, errDown)
		}
		answer = nil
		p.send(100)
		if err := p.ForceFlush(t.Context()); err != nil {
			t.Errorf("the second flush gave %v", err)
		}
		const want = "otelsetup: 100 spans lost: down"
		if err := p.close(); err == nil || err.Error() != want || p.reported() != want {
			t.Errorf("got %v and the reports %q, want %q", err, p.reported(), want)
		}
	})
}

// silentMetrics is a collector that never answers.
type silentMetrics struct{ sdkmetric.Exporter }

func (silentMetrics) Temporality(sdkmetric.InstrumentKind) metricdata.Temporality {
	return metricdata.CumulativeTemporality
}

func (silentMetrics) Aggregation(sdkmetric.InstrumentKind) sdkmetric.Aggregation { return nil }
func (silentMetrics) Shutdown(context.Context) error                             { return nil }

func (silentMetrics) Export(ctx context.Context, _ *metricdata.ResourceMetrics) error {
	return hang(ctx, nil)
}

func TestManyExecutorsWaitForADeadCollectorOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipeline(t, 100, hang)
		meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(newGuardedReader(silentMetrics{})))
		layer := otelexec.New(otelexec.WithTracerProvider(p), otelexec.WithMeterProvider(meters))
		start := time.Now()
		for range 10 {
			e, err := executor.New(executor.WithMiddleware(layer))
			if err != nil {
				t.Fatal(err)
			}
			if err := e.Do(t.Context(), context.Context.Err); err != nil {
				t.Fatal(err)
			}
			if e.Close() == nil {
				t.Error("Close did not report the failed flush")
			}
		}
		err := shutDown(p.TracerProvider, meters, p.queue)
		if took := time.Since(start); took != 2*flushTimeout {
			t.Errorf("the exit took %v, want %v", took, 2*flushTimeout)
		}
		if err == nil || !strings.HasPrefix(err.Error(), "otelsetup: 10 spans lost") {
			t.Errorf("got %v, want all 10 spans lost", err)
		}
	})
}

func TestFlushesResumeAfterAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var up atomic.Bool
		p := newPipeline(t, 100, func(ctx context.Context, _ []sdktrace.ReadOnlySpan) error {
			if up.Load() {
				return nil
			}
			return hang(ctx, nil)
		})
		flush := func() error {
			p.send(1)
			ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
			defer cancel()
			return p.ForceFlush(ctx)
		}
		if err := flush(); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the first flush gave %v", err)
		}
		up.Store(true)
		if err := flush(); !errors.Is(err, errStalled) {
			t.Errorf("the second flush gave %v", err)
		}
		time.Sleep(stalledFor)
		if err := flush(); err != nil {
			t.Errorf("the third flush gave %v", err)
		}
		if err := p.close(); err == nil || !strings.HasPrefix(err.Error(), "otelsetup: 1 spans lost") {
			t.Errorf("got %v, want only the first span lost", err)
		}
	})
}
