package policies_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/penstock-go/penstock/executor"
)

var errBoom = errors.New("boom")

func succeed(context.Context) error { return nil }
func fail(context.Context) error    { return errBoom }

func returning(err error) executor.Task { return func(context.Context) error { return err } }

// working takes d, unless it is cancelled first.
func working(d time.Duration) executor.Task {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func counting(runs *int, task executor.Task) executor.Task {
	return func(ctx context.Context) error {
		*runs++
		return task(ctx)
	}
}

// A rig is an executor in a synctest bubble, which is stopped when the test ends.
type rig struct {
	*executor.Executor
	t *testing.T
}

func newRig(t *testing.T, opts ...executor.Option) rig {
	t.Helper()
	quiet := executor.WithErrorHandler(func(context.Context, executor.Job, error) {})
	e, err := executor.New(append([]executor.Option{executor.Fixed(16), quiet}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = e.Stop(context.Background(), 0) })
	return rig{e, t}
}

func with(t *testing.T, layers ...executor.Middleware) rig {
	t.Helper()
	return newRig(t, executor.WithMiddleware(layers...))
}

// expect runs a task, and checks that its error matches want.
func (r rig) expect(want error, task executor.Task, opts ...executor.TaskOption) error {
	r.t.Helper()
	err := r.Do(r.t.Context(), task, opts...)
	wantIs(r.t, err, want)
	return err
}

// begin runs a task on a goroutine of its own, and returns once that is blocked or has ended.
func (r rig) begin(ctx context.Context, task executor.Task, opts ...executor.TaskOption) <-chan error {
	result := make(chan error, 1)
	go func() {
		defer close(result)
		result <- r.Do(ctx, task, opts...)
	}()
	synctest.Wait()
	return result
}

// gauges returns the readings of one name, by key.
func (r rig) gauges(name string) map[string]executor.Gauge {
	byKey := make(map[string]executor.Gauge)
	for _, g := range r.Gauges() {
		if g.Name == name {
			byKey[g.Key] = g
		}
	}
	return byKey
}

func (r rig) gauge(name string) float64 { return r.gauges(name)[""].Value }

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func cancelledAfter(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(d, cancel)
	return ctx
}

func wantIs(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("got %v, want %v", err, target)
		}
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantSlice[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func retryAfter(err error) time.Duration {
	after, _ := executor.RetryAfter(err)
	return after
}

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

// eventsOf calls f under a recording span, and returns the names of the span's events.
func eventsOf(t *testing.T, f func(context.Context)) []string {
	provider, recorder := newTracing()
	ctx, span := provider.Tracer("test").Start(t.Context(), "request")
	f(ctx)
	span.End()
	return eventNames(recorder.Ended()[0])
}

func newTracing() (*sdktrace.TracerProvider, *tracetest.SpanRecorder) {
	recorder := tracetest.NewSpanRecorder()
	return sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)), recorder
}

func eventNames(span sdktrace.ReadOnlySpan) (names []string) {
	for _, event := range span.Events() {
		if event.Name != "exception" {
			names = append(names, event.Name)
		}
	}
	return names
}
