package otelexec

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/telemetry"
)

// ScopeName is the instrumentation scope of the spans and metrics.
const ScopeName = "github.com/penstock-go/penstock/otelexec"

// flushTimeout is the longest that a collector can hold up termination.
const flushTimeout = 5 * time.Second

// New returns the layer that traces and meters jobs, by default with the global providers.
//
// Several executors may share the layer or its providers. While two have one name, the metrics call
// the later one "name#2". When an executor terminates, the providers are flushed, for at most five
// seconds, and its gauges are withdrawn. The providers are not shut down. A failed flush is an error
// of [executor.Executor.AwaitTermination].
func New(opts ...Option) executor.Middleware {
	l := &layer{settings: newSettings(opts)}
	l.tracers, l.meters = l.tracerProvider(), l.meterProvider()
	var err error
	l.instruments, err = newInstruments(l.meters.Meter(ScopeName))
	l.err = errors.Join(l.err, err)

	m := executor.Middleware{Name: "otelexec", Attach: l.attach, If: l.filter, Done: l.done, Terminated: l.terminated}
	// Even a no-op tracer allocates a context for each span.
	if _, off := l.tracers.(noop.TracerProvider); !off {
		l.tracer, m.Admit = l.tracers.Tracer(ScopeName), l.startSpan
	}
	return m
}

type layer struct {
	settings
	tracers     trace.TracerProvider
	meters      metric.MeterProvider
	tracer      trace.Tracer // nil if tracing is off
	instruments *instruments
	attachments sync.Map                   // from *executor.Executor to *attachment
	latest      atomic.Pointer[attachment] // spares the usual layer, with one executor, the map
}

// An attachment is what the layer keeps for one executor.
type attachment struct {
	executor    *executor.Executor
	series      *series
	observation metric.Registration
	releaseName func()
}

func (l *layer) attach(e *executor.Executor) error {
	if l.err != nil {
		return l.err
	}
	if _, attached := l.attachments.Load(e); attached {
		return nil // the layer stands in more than one branch of the chain
	}
	name, release := claimName(telemetry.Label(e.Name()), l.meters, l.attributes)
	s := newSeries(telemetry.Label(e.Name()), name, l.settings)
	observation, err := l.instruments.observe(e, s)
	if err != nil {
		release()
		return err
	}
	a := &attachment{e, s, observation, release}
	l.attachments.Store(e, a)
	l.latest.Store(a)
	return nil
}

func (l *layer) seriesOf(e *executor.Executor) *series {
	if a := l.latest.Load(); a != nil && a.executor == e {
		return a.series
	}
	attached, _ := l.attachments.Load(e)
	return attached.(*attachment).series
}

func (l *layer) done(ctx context.Context, job executor.Job, result executor.Result) {
	span := l.recordingSpan(ctx)
	if span != nil {
		defer span.End() // even if an option's function or the job's error panics
		l.traceWait(ctx, result)
	} else if !l.instruments.enabled(ctx) {
		return
	}
	s := l.seriesOf(job.Executor())
	e := s.ending(job.Name, result)
	l.instruments.record(ctx, e, result)
	if s.tenants != nil && job.Tenant != "" {
		l.instruments.tenantJobs.Add(ctx, 1, s.tenants.get(job.Tenant)[result.Outcome]...)
	}
	if span != nil {
		l.describe(ctx, span, job, e, result)
	}
}

func (l *layer) terminated(ctx context.Context, e *executor.Executor) error {
	attached, ok := l.attachments.LoadAndDelete(e)
	if !ok {
		return nil
	}
	a := attached.(*attachment)
	l.latest.CompareAndSwap(a, nil)
	defer a.releaseName()
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()

	// Side by side, so that one dead collector does not use up the other's time.
	spans := make(chan error, 1)
	go func() { spans <- flush(ctx, "spans", l.tracers, l.tracerProvider()) }()
	metrics := flush(ctx, "metrics", l.meters, l.meterProvider()) // while the final counts are still observed
	return errors.Join(metrics, a.observation.Unregister(), <-spans)
}

// flush flushes the provider that New found. If that was the stand-in for a global not yet set, it
// cannot be flushed, and the current one has its data.
func flush[Provider any](ctx context.Context, what string, found, current Provider) error {
	for _, provider := range []any{found, current} {
		if f, ok := provider.(interface{ ForceFlush(context.Context) error }); ok {
			if err := f.ForceFlush(ctx); err != nil {
				return fmt.Errorf("flushing %s: %w", what, err)
			}
			break
		}
	}
	return nil
}
