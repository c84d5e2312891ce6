package main

import (
	"context"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/fallback"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/failsafe-go/failsafe-go/timeout"
	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/hooks"
	"github.com/penstock-go/penstock/policies"
)

// A policy is one feature as each library has it.
type policy func() (executor.Middleware, failsafe.Policy[any])

func retry() (executor.Middleware, failsafe.Policy[any]) {
	return policies.Retry(3), retrypolicy.NewWithDefaults[any]()
}

func breaker() (executor.Middleware, failsafe.Policy[any]) {
	return policies.CircuitBreaker(gobreaker.Settings{}), circuitbreaker.NewWithDefaults[any]()
}

func timeLimit() (executor.Middleware, failsafe.Policy[any]) {
	return policies.Timeout(time.Minute), timeout.New[any](time.Minute)
}

func rateLimit() (executor.Middleware, failsafe.Policy[any]) {
	const never = 1_000_000_000
	return policies.RateLimit(rate.NewLimiter(never, never)), ratelimiter.NewBursty[any](never, time.Second)
}

func namedLimit() (executor.Middleware, failsafe.Policy[any]) {
	return policies.Bulkhead(1024), newWorkload(shape{workers: 1024}).bulkhead()
}

// hook is the least that a layer can be: failsafe-go's lightest policy is a fallback.
func hook() (executor.Middleware, failsafe.Policy[any]) {
	return hooks.AfterExecute(func(context.Context, executor.Job, error) {}), fallback.NewWithResult[any](nil)
}

// stack runs a task through the policies and a limit on concurrency.
func stack(stack ...policy) []contender {
	return []contender{
		viaDo(func(*workload) (layers []executor.Middleware) {
			for _, p := range stack {
				layer, _ := p()
				layers = append(layers, layer)
			}
			return layers
		}),
		viaFailsafe(func(w *workload) (all []failsafe.Policy[any]) {
			for _, p := range stack {
				_, theirs := p()
				all = append(all, theirs)
			}
			return append(all, w.bulkhead())
		}),
	}
}

var adaptiveLimits = []contender{
	viaDo(func(w *workload) []executor.Middleware {
		return []executor.Middleware{policies.AdaptiveLimit(1, w.workers)}
	}),
	viaFailsafe(func(w *workload) []failsafe.Policy[any] {
		limit := uint(w.workers)
		return []failsafe.Policy[any]{adaptivelimiter.NewBuilder[any]().WithLimits(1, limit, limit).WithMaxWaitTime(time.Minute).Build()}
	}),
}
