package otelexec_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/jaegertest"
	"github.com/penstock-go/penstock/otelexec"
)

var errBroken = errors.New("broken")

func succeed(context.Context) error { return nil }
func fail(context.Context) error    { return errBroken }
func explode(context.Context) error { panic("boom") }

func exit(context.Context) error {
	runtime.Goexit()
	return nil
}

// A rig is the real SDK, with its output kept in memory.
type rig struct {
	*testing.T
	spans   *tracetest.SpanRecorder
	tracers *sdktrace.TracerProvider
	reader  *sdkmetric.ManualReader
	meters  *sdkmetric.MeterProvider
}

func newRig(t *testing.T, opts ...sdktrace.TracerProviderOption) *rig {
	jaegertest.ClearEnv(t)
	r := &rig{T: t, spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	r.tracers = sdktrace.NewTracerProvider(append(opts, sdktrace.WithSpanProcessor(r.spans))...)
	r.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader))
	t.Cleanup(func() { must(t, r.tracers.Shutdown(context.Background())) })
	return r
}

func (r *rig) layer(opts ...otelexec.Option) executor.Middleware {
	providers := []otelexec.Option{otelexec.WithTracerProvider(r.tracers), otelexec.WithMeterProvider(r.meters)}
	return otelexec.New(append(providers, opts...)...)
}

// request starts the span of a submitter.
func (r *rig) request() (context.Context, trace.Span) {
	return r.tracers.Tracer("test").Start(r.Context(), "request")
}

func (r *rig) named(name string) []sdktrace.ReadOnlySpan {
	return slices.DeleteFunc(r.spans.Ended(), func(s sdktrace.ReadOnlySpan) bool { return s.Name() != name })
}

// span returns the one ended span of that name.
func (r *rig) span(name string) sdktrace.ReadOnlySpan {
	r.Helper()
	spans := r.named(name)
	if len(spans) != 1 {
		r.Fatalf("%d spans are named %q, want 1", len(spans), name)
	}
	return spans[0]
}

// newPool returns an executor named "pool" with one Worker, and the layer first in its chain.
func newPool(t *testing.T, layer executor.Middleware, opts ...executor.Option) *executor.Executor {
	t.Helper()
	e, err := executor.New(append([]executor.Option{
		executor.WithName("pool"),
		executor.Single(),
		executor.WithMiddleware(layer),
		executor.WithErrorHandler(func(context.Context, executor.Job, error) {}),
	}, opts...)...)
	must(t, err)
	t.Cleanup(func() { _, _ = e.Stop(context.Background(), 0) })
	return e
}

// occupy holds a Worker until release is called or the executor stops.
func occupy(t *testing.T, e *executor.Executor) (release func()) {
	t.Helper()
	started, released := make(chan struct{}), make(chan struct{})
	must(t, e.Execute(t.Context(), func(ctx context.Context) error {
		close(started)
		select {
		case <-released:
		case <-ctx.Done():
		}
		return nil
	}, executor.Named("holder")))
	<-started
	return func() { close(released) }
}

func text(attrs []attribute.KeyValue) map[string]string {
	m := map[string]string{}
	for _, kv := range attrs {
		m[string(kv.Key)] = kv.Value.String()
	}
	return m
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v", err, target)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// endEveryWay takes a newPool with a queue of 1 through every outcome, and leaves it running. Each
// job is named for what happens to it.
func endEveryWay(t *testing.T, ctx context.Context, e *executor.Executor) {
	t.Helper()
	must(t, e.Do(ctx, succeed, executor.Named("succeeds")))
	wantError(t, e.Do(ctx, fail, executor.Named("fails")), errBroken)
	for name, task := range map[string]executor.Task{"panics": explode, "exits": exit} {
		f, err := executor.Submit(ctx, e, func(ctx context.Context) (int, error) { return 0, task(ctx) }, executor.Named(name))
		must(t, err)
		<-f.Done()
	}

	release := occupy(t, e)
	queue := func(name string, opts ...executor.TaskOption) *executor.Future[int] {
		f, err := executor.Submit(ctx, e, func(context.Context) (int, error) { return 0, nil }, append(opts, executor.Named(name))...)
		must(t, err)
		return f
	}
	canceled := queue("is canceled")
	wantError(t, e.Do(ctx, succeed, executor.Named("is refused")), executor.ErrSaturated)
	canceled.Cancel()
	<-canceled.Done()
	shed, last := queue("is shed", executor.Sheddable()), queue("overtakes", executor.Priority(1))
	<-shed.Done()
	release()
	<-last.Done()
}
