package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/sony/gobreaker/v2"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

// quoteRates goes on quoting while the bank is down, and after the breaker has stopped calling it.
func quoteRates(ctx context.Context) error {
	e, err := executor.New(executor.WithMiddleware(lastKnown[float64](), policies.CircuitBreaker(gobreaker.Settings{})))
	if err != nil {
		return err
	}
	defer e.Close()

	calls := 0
	askBank := func(context.Context) (float64, error) {
		if calls++; calls > 1 {
			return 0, errors.New("the bank is down")
		}
		return 1.08, nil
	}
	var rate float64
	for range 100 {
		if rate, err = executor.Call(ctx, e, askBank, executor.Named("EUR/USD")); err != nil {
			return err
		}
	}
	fmt.Printf("quoted %v for %d jobs, with %d calls to the bank\n", rate, e.Stats().Succeeded, calls)
	return nil
}
