package executor_test

import (
	"context"
	"errors"
	"flag"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/penstock-go/penstock/executor"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides. A seed of 0 is a random one.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "400")
	_ = flag.Set("rapid.steps", "80")
	goleak.VerifyTestMain(m)
}

var (
	background = context.Background()
	errBoom    = errors.New("boom")
)

func nop(context.Context) error { return nil }

// bubble runs a subtest on a fake clock. The bubble also fails the test if a goroutine is left.
func bubble(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

// A pool is an executor that keeps what was reported, and is stopped and audited with its test.
type pool struct {
	*executor.Executor
	t       *testing.T
	reports record[error]
}

func newPool(t *testing.T, opts ...executor.Option) *pool {
	t.Helper()
	p := &pool{t: t}
	keep := executor.WithErrorHandler(func(ctx context.Context, _ executor.Job, err error) {
		if ctx.Err() != nil {
			t.Errorf("the error handler got a cancelled context with %v", err)
		}
		p.reports.add(err)
	})
	var err error
	if p.Executor, err = executor.New(append([]executor.Option{keep}, opts...)...); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.ShutdownNow()
		_ = p.Close() // the tests of Terminated hooks check this error themselves
		checkCounts(t, p.Stats())
	})
	return p
}

// checkCounts checks guarantee 8.
func checkCounts(t interface{ Errorf(string, ...any) }, s executor.Stats) {
	sum := uint64(s.Blocked+s.Queued+s.Active) + s.Succeeded + s.Failed + s.Panicked + s.Rejected + s.Dropped + s.Canceled
	if sum != s.Submitted {
		t.Errorf("the counts do not add up: %+v", s)
	}
}

// settled returns the Stats once nothing more can happen without the test or the clock.
func (p *pool) settled() executor.Stats {
	synctest.Wait()
	s := p.Stats()
	checkCounts(p.t, s)
	return s
}

// hold submits n jobs that run until release is called or the pool is stopped.
func (p *pool) hold(n int, opts ...executor.TaskOption) (release func()) {
	p.t.Helper()
	gate := make(chan struct{})
	for range n {
		must(p.t, p.Execute(background, waitFor(gate), opts...))
	}
	synctest.Wait()
	return sync.OnceFunc(func() { close(gate) })
}

// submit is Submit for a Task.
func (p *pool) submit(ctx context.Context, task executor.Task, opts ...executor.TaskOption) *executor.Future[int] {
	p.t.Helper()
	f, err := executor.Submit(ctx, p.Executor, func(ctx context.Context) (int, error) { return 0, task(ctx) }, opts...)
	if err != nil {
		p.t.Errorf("Submit: %v", err)
	}
	return f
}

func (p *pool) resize(change func(*executor.Limits)) {
	p.t.Helper()
	limits := p.Limits()
	change(&limits)
	must(p.t, p.SetLimits(limits))
}

func waitFor(gate <-chan struct{}) executor.Task {
	return func(ctx context.Context) error {
		select {
		case <-gate:
		case <-ctx.Done():
		}
		return nil
	}
}

func errorOf[T any](f *executor.Future[T]) error {
	_, err := f.Wait(background)
	return err
}

// spawn runs f on a goroutine until it returns or blocks. If f calls Goexit the channel is closed.
func spawn(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() {
		defer close(result)
		result <- f()
	}()
	synctest.Wait()
	return result
}

// A record is a list that goroutines can append to.
type record[T any] struct {
	mu    sync.Mutex
	items []T
}

func (r *record[T]) add(item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.items = append(r.items, item)
}

func (r *record[T]) all() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.items)
}

// task returns a Task that adds item.
func (r *record[T]) task(item T) executor.Task {
	return func(context.Context) error {
		r.add(item)
		return nil
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Errorf("unexpected error: %v", err)
	}
}

func is(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("got error %v, want one that matches %v", err, target)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func sequence[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// The rejection policies, as the policies package builds them on the same operations.
func block(ctx context.Context, r *executor.Rejection) error       { return r.Wait(ctx) }
func callerRuns(_ context.Context, r *executor.Rejection) error    { return r.RunInCaller() }
func discard(_ context.Context, r *executor.Rejection) error       { return r.Discard() }
func discardOldest(_ context.Context, r *executor.Rejection) error { return r.EvictOldest() }
func abort(context.Context, *executor.Rejection) error             { return nil }

var policies = map[string]executor.RejectionPolicy{
	"abort": abort, "block": block, "caller-runs": callerRuns, "discard": discard, "discard-oldest": discardOldest,
}

func goexit(context.Context) error {
	runtime.Goexit()
	return nil
}

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return context.Cause(ctx)
}

func sleep(d time.Duration) executor.Task {
	return func(context.Context) error {
		time.Sleep(d)
		return nil
	}
}
