package policies_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec"
	"github.com/penstock-go/penstock/policies"
)

func Example() {
	e, err := executor.New(executor.Fixed(32), executor.WithMiddleware(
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

// mustNew stands for executor.New and the check of its error.
func mustNew(opts ...executor.Option) *executor.Executor {
	e, err := executor.New(opts...)
	if err != nil {
		log.Fatal(err)
	}
	return e
}

func ExampleFirstOf() {
	waitThenDrop := policies.FirstOf(policies.BlockFor(10*time.Millisecond), policies.Discard())
	e := mustNew(executor.WithQueueCapacity(0), executor.WithRejection(waitThenDrop))
	defer e.Close()

	e.Pause() // so that there is no room
	fmt.Println(e.Do(context.Background(), succeed))
	// Output: executor "default": discarded by the rejection policy
}

func ExampleCircuitBreaker() {
	e := mustNew(executor.WithMiddleware(
		policies.CircuitBreaker(gobreaker.Settings{Timeout: time.Hour}, policies.WithFailureRate(0.5, 2)),
	))
	defer e.Close()

	for range 3 {
		fmt.Println(e.Do(context.Background(), fail, executor.Named("payments")))
	}
	// Output:
	// boom
	// boom
	// executor "default": circuit breaker is open
}

func ExampleRateLimit() {
	perTenant := policies.RateLimit(rate.NewLimiter(rate.Every(time.Hour), 1), policies.WithKey(policies.ByTenant))
	e := mustNew(executor.WithMiddleware(perTenant))
	defer e.Close()

	for _, tenant := range []string{"acme", "acme", "globex"} {
		fmt.Println(tenant, e.Do(context.Background(), succeed, executor.Tenant(tenant)))
	}
	// Output:
	// acme <nil>
	// acme executor "default": rate limit exceeded
	// globex <nil>
}

func ExampleTimeout() {
	e := mustNew(executor.WithMiddleware(policies.Timeout(10 * time.Millisecond)))
	defer e.Close()

	err := e.Do(context.Background(), func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	})
	fmt.Println(errors.Is(err, policies.ErrTimeout), err)
	// Output: true timed out after 10ms: context deadline exceeded
}

func ExampleAdaptiveLimit() {
	e := mustNew(executor.WithMiddleware(policies.AdaptiveLimit(4, 256), policies.Timeout(time.Second)))
	defer e.Close()

	fmt.Println("it starts with", e.Limits().Max, "Workers")
	// Output: it starts with 4 Workers
}
