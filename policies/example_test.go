package policies_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec"
	"github.com/penstock-go/penstock/policies"
)

func Example() {
	e, err := executor.New(executor.WithMiddleware(
		otelexec.New(),
		policies.RateLimit(rate.NewLimiter(500, 50)),
		policies.Retry(3),
		policies.CircuitBreaker(gobreaker.Settings{}, policies.WithFailureRate(0.5, 20)),
		policies.Timeout(2*time.Second),
	))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	attempts := 0
	err = e.Do(context.Background(), func(context.Context) error {
		if attempts++; attempts == 1 {
			return errors.New("connection reset")
		}
		return nil
	}, executor.Named("payments"))
	fmt.Println(attempts, "attempts, error:", err)
	// Output: 2 attempts, error: <nil>
}

func ExampleFirstOf() {
	waitThenDrop := policies.FirstOf(policies.BlockFor(10*time.Millisecond), policies.Discard())
	e, err := executor.New(executor.WithQueueCapacity(0), executor.WithRejection(waitThenDrop))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	e.Pause() // so that there is no room
	fmt.Println(e.Do(context.Background(), func(context.Context) error { return nil }))
	// Output: executor "default": discarded by the rejection policy
}

func ExampleCircuitBreaker() {
	e, err := executor.New(executor.WithMiddleware(
		policies.CircuitBreaker(gobreaker.Settings{Timeout: time.Hour}, policies.WithFailureRate(0.5, 2)),
	))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	charge := func(context.Context) error { return errors.New("connection refused") }
	for range 3 {
		fmt.Println(e.Do(context.Background(), charge, executor.Named("payments")))
	}
	// Output:
	// connection refused
	// connection refused
	// executor "default": circuit breaker is open
}

func ExampleRateLimit() {
	perTenant := policies.RateLimit(rate.NewLimiter(rate.Every(time.Hour), 1), policies.WithKey(policies.ByTenant))
	e, err := executor.New(executor.WithMiddleware(perTenant))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	search := func(context.Context) error { return nil }
	for _, tenant := range []string{"acme", "acme", "globex"} {
		fmt.Println(tenant, e.Do(context.Background(), search, executor.Tenant(tenant)))
	}
	// Output:
	// acme <nil>
	// acme executor "default": rate limit exceeded
	// globex <nil>
}

func ExampleTimeout() {
	e, err := executor.New(executor.WithMiddleware(policies.Timeout(10 * time.Millisecond)))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	err = e.Do(context.Background(), func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	})
	fmt.Println(errors.Is(err, policies.ErrTimeout), err)
	// Output: true timed out after 10ms: context deadline exceeded
}

func ExampleAdaptiveLimit() {
	e, err := executor.New(executor.WithMiddleware(policies.AdaptiveLimit(4, 256), policies.Timeout(time.Second)))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	fmt.Println("it starts with", e.Limits().Max, "Workers")
	// Output: it starts with 4 Workers
}

func ExampleFallback() {
	bestSellers := policies.Fallback(func(context.Context, executor.Job, error) ([]string, error) {
		return []string{"tea", "coffee"}, nil
	})
	e, err := executor.New(executor.WithMiddleware(bestSellers))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	fmt.Println(executor.Call(context.Background(), e, func(context.Context) ([]string, error) {
		return nil, errors.New("recommendations are down")
	}))
	// Output: [tea coffee] <nil>
}

func ExampleTimeoutFunc() {
	var limit atomic.Int64 // which an admin page or a feature flag may set at any time
	timeout := policies.TimeoutFunc(func(executor.Job) time.Duration { return time.Duration(limit.Load()) })
	e, err := executor.New(executor.WithMiddleware(timeout))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	limit.Store(int64(time.Millisecond))
	fmt.Println(e.Do(context.Background(), func(ctx context.Context) error {
		<-ctx.Done()
		return context.Cause(ctx)
	}))
	// Output: timed out after 1ms
}
