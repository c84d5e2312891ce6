// Package adaptertest gives the adapters' tests an executor that tells them how its jobs ended.
package adaptertest

import (
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

// patience only keeps a broken test from hanging.
const patience = 30 * time.Second

// An Ending is a job and its result.
type Ending struct {
	executor.Job
	executor.Result
}

// A Pool is an executor, named "secret" so that tests can look for leaks of its errors.
type Pool struct {
	*executor.Executor
	// Reports receives what the error handler is given.
	Reports chan error

	t       *testing.T
	endings chan Ending
}

// NewPool returns a Pool with four Workers and the given layers, which ends with the test.
func NewPool(t *testing.T, layers ...executor.Middleware) *Pool {
	t.Helper()
	p := &Pool{t: t, Reports: make(chan error, 1000), endings: make(chan Ending, 1000)}
	record := executor.Middleware{Done: func(_ context.Context, job executor.Job, result executor.Result) {
		p.endings <- Ending{job, result}
	}}
	var err error
	p.Executor, err = executor.New(executor.WithName("secret"), executor.Fixed(4),
		executor.WithMiddleware(record), executor.WithMiddleware(layers...),
		executor.WithErrorHandler(func(_ context.Context, _ executor.Job, err error) { p.Reports <- err }))
	Must(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_, err := p.Stop(ctx, 0)
		Must(t, err)
	})
	return p
}

// Resize sets the number of Workers and the queue's capacity.
func (p *Pool) Resize(workers, queue int) *Pool {
	p.t.Helper()
	Must(p.t, p.SetLimits(executor.Limits{Core: workers, Max: workers, Queue: queue}))
	return p
}

// Saturate makes the pool refuse every job with executor.ErrSaturated.
func (p *Pool) Saturate() *Pool {
	p.Resize(1, 0).Pause()
	return p
}

// Next waits for the next job to end, and checks its outcome.
func (p *Pool) Next(want executor.Outcome) Ending {
	p.t.Helper()
	ending := Receive(p.t, p.endings)
	if ending.Outcome != want {
		p.t.Fatalf("job %q %v (%v), want %v", ending.Name, ending.Outcome, ending.Err, want)
	}
	return ending
}

// AwaitQueued returns once n jobs are queued.
func (p *Pool) AwaitQueued(n int) {
	p.t.Helper()
	Eventually(p.t, fmt.Sprint(n, " queued jobs"), func() bool { return p.Stats().Queued == n })
}

// Refusing is a layer that refuses every job with err.
func Refusing(err error) executor.Middleware {
	return executor.Middleware{Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) { return ctx, err }}
}

// Around is a layer that runs f in place of the rest of the chain.
func Around(f func(context.Context, executor.Job, executor.Handler) error) executor.Middleware {
	return executor.Middleware{Around: func(next executor.Handler) executor.Handler {
		return func(ctx context.Context, job executor.Job) error { return f(ctx, job, next) }
	}}
}

// Forgiving is a layer that turns every error into a success.
func Forgiving() executor.Middleware {
	return Around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
		_ = next(ctx, job)
		return nil
	})
}

// HairTrigger is a breaker that opens at the first failure.
func HairTrigger() executor.Middleware {
	return policies.CircuitBreaker(gobreaker.Settings{ReadyToTrip: func(gobreaker.Counts) bool { return true }})
}

// Receive waits for a value from c.
func Receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

// Must ends the test if err is not nil.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless got is want.
func Equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// Listen returns a listener on loopback.
func Listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	return listener
}

// Eventually waits until done is true.
func Eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	poll := time.Tick(time.Millisecond)
	for deadline := time.Now().Add(patience); !done(); <-poll {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}
