package main

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/adaptivethrottler"
	"github.com/failsafe-go/failsafe-go/cachepolicy"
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

func breakerByRate() (executor.Middleware, failsafe.Policy[any]) {
	const never = 1_000_000_000
	return policies.CircuitBreaker(gobreaker.Settings{}, policies.WithFailureRate(0.5, never)),
		circuitbreaker.NewBuilder[any]().WithFailureRateThreshold(0.5, never, time.Minute).Build()
}

func throttle() (executor.Middleware, failsafe.Policy[any]) {
	return policies.Throttle(), adaptivethrottler.NewWithDefaults[any]()
}

func fallBack() (executor.Middleware, failsafe.Policy[any]) {
	return policies.Fallback(func(context.Context, executor.Job, error) (struct{}, error) { return struct{}{}, nil }),
		fallback.NewWithResult[any](struct{}{})
}

// store is a cache that both libraries accept.
type store[T any] struct {
	values  sync.Map
	forgets bool
}

func (s *store[T]) Get(key string) (value T, found bool) {
	stored, found := s.values.Load(key)
	value, _ = stored.(T)
	return value, found
}

func (s *store[T]) Set(key string, value T) {
	if !s.forgets {
		s.values.Store(key, value)
	}
}

func cache(misses bool) policy {
	return func() (executor.Middleware, failsafe.Policy[any]) {
		return policies.Cache(&store[struct{}]{forgets: misses}, func(executor.Job) string { return "key" }),
			cachepolicy.NewBuilder(&store[any]{forgets: misses}).WithKey("key").Build()
	}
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

// emptyAdmission is the engine's share of the cost of a layer that takes and returns a permit.
func emptyAdmission() (executor.Middleware, failsafe.Policy[any]) {
	return executor.Middleware{
		Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) { return ctx, nil },
		Done:  func(context.Context, executor.Job, executor.Result) {},
	}, fallback.NewWithResult[any](nil)
}

// A policyStack is policies, outermost first.
type policyStack []policy

func (s policyStack) ours(*workload) (layers []executor.Middleware) {
	for _, p := range s {
		layer, _ := p()
		layers = append(layers, layer)
	}
	return layers
}

// around ends with limit, which stands for the executor's Workers.
func (s policyStack) around(limit failsafe.Policy[any]) (all []failsafe.Policy[any]) {
	for _, p := range s {
		_, theirs := p()
		all = append(all, theirs)
	}
	return append(all, limit)
}

// stack runs a task through the policies and a limit on concurrency.
func stack(s ...policy) []contender {
	return []contender{
		viaDo(policyStack(s).ours),
		viaFailsafe(func(w *workload) []failsafe.Policy[any] { return policyStack(s).around(w.bulkhead()) }),
	}
}

// stackForNames is stack for jobs that take turns with n names, each with policies of its own.
func stackForNames(n int, s ...policy) []contender {
	names := make([]string, n)
	for i := range names {
		names[i] = "host " + strconv.Itoa(i)
	}
	inTurn := func(w *workload, call func(name string) error) runner {
		for _, name := range names {
			check(call(name))
		}
		return w.batches(func(jobs int) {
			for i := range jobs {
				check(call(names[i%n]))
			}
		})
	}
	return []contender{
		{"Penstock", ours, func(w *workload) runner {
			e, task := w.executor(executor.WithMiddleware(policyStack(s).ours(w)...)), executor.Task(w.task)
			return inTurn(w, func(name string) error { return e.Do(w.ctx, task, executor.Named(name)) })
		}},
		{"failsafe-go", peer, func(w *workload) runner {
			byName, limit, task := make(map[string]failsafe.Executor[any]), w.bulkhead(), w.fallible
			for _, name := range names {
				byName[name] = failsafe.With(policyStack(s).around(limit)...)
			}
			return inTurn(w, func(name string) error { return byName[name].WithContext(w.ctx).Run(task) })
		}},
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
