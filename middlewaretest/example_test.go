package middlewaretest_test

import (
	"context"
	"fmt"
	"log"
	"sync/atomic"
	"testing"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/middlewaretest"
	"github.com/penstock-go/penstock/policies"
)

func ExampleCheck() {
	// This is the body of a test.
	_ = func(t *testing.T) {
		middlewaretest.Check(t, func() executor.Middleware { return policies.Bulkhead(4) })
	}
}

// This layer gives back in Around what it took in Admit, so a job that never runs leaks. It should
// give it back in Done.
func ExampleWithHeld() {
	var held atomic.Int64
	build := func() executor.Middleware {
		held.Store(0)
		return executor.Middleware{
			Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) {
				held.Add(1)
				return ctx, nil
			},
			Around: func(next executor.Handler) executor.Handler {
				return func(ctx context.Context, job executor.Job) error {
					defer held.Add(-1)
					return next(ctx, job)
				}
			},
		}
	}

	// This test would fail, and name each ending that leaks.
	_ = func(t *testing.T) {
		middlewaretest.Check(t, build, middlewaretest.WithHeld(func(*executor.Executor) int { return int(held.Load()) }))
	}

	// One of them is a refusal.
	e, err := executor.New(executor.WithQueueCapacity(0), executor.WithMiddleware(build()))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	e.Pause()
	_ = e.Execute(context.Background(), func(context.Context) error { return nil })
	fmt.Println("rejected:", e.Stats().Rejected, "still held:", held.Load())
	// Output: rejected: 1 still held: 1
}
