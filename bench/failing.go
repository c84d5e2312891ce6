package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

var errDown = errors.New("the dependency is down")

func failingRows(s shape) []row {
	return []row{
		{"Retry, three attempts", "2x", s, failing(true, retryAtOnce)},
		{"CircuitBreaker, still closed", "2x", s, failing(true, breakerByRate)},
		{"CircuitBreaker, open", "2x", s, failing(true, breaker)},
		{"Timeout, a quick error", "2x", s, failing(true, timeLimit)},
		{"RateLimit, no token", "2x", s, failing(true, spentRate)},
		{"Bulkhead, full", "2x", s, failing(true, noPlace)},
		{"Throttle, refusing most", "2x", s, failing(true, throttle)},
		{"Fallback, answering", "2x", s, failing(false, fallBack)},
		{"retry, breaker and timeout, open", "3x", s, failing(true, retryAtOnce, breaker, timeLimit)},
	}
}

func retryAtOnce() (executor.Middleware, failsafe.Policy[any]) {
	return policies.Retry(3, policies.WithBackoff(0, 0), policies.WithoutBudget()), retrypolicy.NewWithDefaults[any]()
}

func spentRate() (executor.Middleware, failsafe.Policy[any]) {
	return policies.RateLimit(rate.NewLimiter(rate.Every(time.Hour), 1)), ratelimiter.NewBursty[any](1, time.Hour)
}

func noPlace() (executor.Middleware, failsafe.Policy[any]) {
	layer, theirs := policies.Bulkhead(1), bulkhead.New[any](1)
	must(layer.Admit(context.Background(), executor.Job{}))
	theirs.TryAcquirePermit()
	return layer, theirs
}

// failing is stack with a task that always fails. wantErr says whether its caller should hear of it.
func failing(wantErr bool, s ...policy) []contender {
	expected := func(err error) error {
		if (err != nil) != wantErr {
			return fmt.Errorf("a failing task gave the wrong result: %v", err) //nolint:errorlint // it may be nil
		}
		return nil
	}
	return []contender{
		{"Penstock", ours, func(w *workload) runner {
			e := w.executor(executor.WithMiddleware(policyStack(s).ours(w)...))
			return w.calls(func() error { return expected(e.Do(w.ctx, func(context.Context) error { return errDown })) })
		}},
		{"failsafe-go", peer, func(w *workload) runner {
			f := failsafe.With(policyStack(s).around(w.bulkhead())...)
			return w.calls(func() error { return expected(f.WithContext(w.ctx).Run(func() error { return errDown })) })
		}},
	}
}
