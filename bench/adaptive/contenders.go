package main

import (
	"context"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/simload"
	"github.com/penstock-go/penstock/policies"
)

// Both limiters get the same bounds, which are failsafe-go's defaults.
const minLimit, maxLimit = 1, 200

type contender struct {
	name string
	run  func(s simload.Scenario, seed uint64) (simload.Result, error)
}

func contenders() []contender {
	return []contender{
		{"Penstock AdaptiveLimit", runPenstock},
		{"failsafe-go, best settings found", bestFailsafe.run},
		{"failsafe-go, defaults", func(s simload.Scenario, seed uint64) (simload.Result, error) {
			return s.Run(through(adaptivelimiter.NewWithDefaults[any]()), seed), nil
		}},
	}
}

func runPenstock(s simload.Scenario, seed uint64) (simload.Result, error) {
	e, err := executor.New(executor.WithQueueCapacity(0), executor.WithMiddleware(policies.AdaptiveLimit(minLimit, maxLimit)))
	if err != nil {
		return simload.Result{}, err
	}
	result := s.Run(func(ctx context.Context, call func(context.Context) error) error { return e.Do(ctx, call) }, seed)
	return result, e.Close()
}

type failsafeSettings struct {
	initial     uint
	window      time.Duration
	samples     uint
	quantile    float64
	baselineAge uint
	correlation uint
	queueing    bool
}

// bestFailsafe is the winner of TestSearchForFailsafeSettings.
var bestFailsafe = failsafeSettings{initial: capacity, window: latency, samples: 5, quantile: 0.5, baselineAge: 50, correlation: 200}

func (f failsafeSettings) run(s simload.Scenario, seed uint64) (simload.Result, error) {
	builder := adaptivelimiter.NewBuilder[any]().
		WithLimits(minLimit, maxLimit, f.initial).
		WithRecentWindow(f.window, 30*f.window, f.samples).
		WithRecentQuantile(f.quantile).
		WithBaselineWindow(f.baselineAge).
		WithCorrelationWindow(f.correlation)
	if f.queueing {
		builder.WithQueueing(1, 1).WithMaxWaitTime(latency / 2)
	}
	return s.Run(through(builder.Build()), seed), nil
}

func through(limiter adaptivelimiter.AdaptiveLimiter[any]) simload.Limiter {
	policy := failsafe.With(limiter)
	return func(ctx context.Context, call func(context.Context) error) error {
		return policy.WithContext(ctx).Run(func() error { return call(ctx) })
	}
}
