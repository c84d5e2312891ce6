package main

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/priority"
	"github.com/platinummonkey/go-concurrency-limits/core"
	"github.com/platinummonkey/go-concurrency-limits/limit"
	"github.com/platinummonkey/go-concurrency-limits/limiter"
	"github.com/platinummonkey/go-concurrency-limits/strategy"
	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/bench/overload/service"
	"github.com/penstock-go/penstock/internal/loadtest"
)

// A setting is one way to configure a peer. No one setting suits every load, so each peer has several.
type setting struct {
	name        string
	guard       func() service.Guard
	virtualOnly bool // it needs the priorities of a simulated load
}

// ceiling is the most that any contender may have in flight, as on an executor with no size.
const ceiling = 10_000

var failsafeSettings = []setting{
	{name: "defaults with a queue", guard: func() service.Guard {
		return failsafeGuard(adaptivelimiter.NewBuilder[any]().WithQueueing(2, 3).Build().AcquirePermit)
	}},
	{name: "wide, for each route", guard: forEachRoute(func() service.Guard {
		wide := adaptivelimiter.NewBuilder[any]().WithLimits(1, ceiling, ceiling/2).WithMaxLimitFactor(1000).WithQueueing(2, 3)
		return failsafeGuard(wide.Build().AcquirePermit)
	})},
	{name: "quick, for each route", guard: forEachRoute(func() service.Guard {
		l := quickFailsafe().Build()
		return failsafeGuard(func(ctx context.Context) (adaptivelimiter.Permit, error) {
			return l.AcquirePermitWithMaxWait(ctx, 10*time.Millisecond)
		})
	})},
	{name: "quick, with priorities", guard: prioritizedFailsafe, virtualOnly: true},
}

// quickFailsafe adjusts often, by the median, against a baseline with a long memory.
func quickFailsafe() adaptivelimiter.Builder[any] {
	return adaptivelimiter.NewBuilder[any]().WithLimits(1, ceiling, 40).WithRecentWindow(20*time.Millisecond, 600*time.Millisecond, 5).
		WithRecentQuantile(0.5).WithBaselineWindow(50).WithCorrelationWindow(200).WithQueueing(1, 2)
}

// prioritizedFailsafe calibrates on the way in, because a goroutine for that would outlive the run.
func prioritizedFailsafe() service.Guard {
	prioritizer := adaptivelimiter.NewPrioritizer()
	l := quickFailsafe().BuildPrioritized(prioritizer)
	calibrations := rate.Sometimes{Interval: 100 * time.Millisecond}
	return failsafeGuard(func(ctx context.Context) (adaptivelimiter.Permit, error) {
		calibrations.Do(prioritizer.Calibrate)
		return l.AcquirePermitWithPriority(ctx, priority.Medium+priority.Priority(loadtest.PriorityOf(ctx)))
	})
}

func failsafeGuard(acquire func(context.Context) (adaptivelimiter.Permit, error)) service.Guard {
	return func(ctx context.Context, _ string) func(service.Outcome) {
		permit, err := acquire(ctx)
		if err != nil {
			return nil
		}
		return func(outcome service.Outcome) {
			if outcome == service.Succeeded {
				permit.Record()
			} else {
				permit.Drop()
			}
		}
	}
}

var concurrencyLimitsSettings = []setting{
	{name: "defaults with a queue", guard: func() service.Guard {
		l := must(limiter.NewDefaultLimiterWithDefaults("", strategy.NewSimpleStrategy(20), limit.NoopLimitLogger{}, core.EmptyMetricRegistryInstance))
		return concurrencyLimitsGuard(l, limiter.QueueLimiterConfig{})
	}},
	{name: "quick Vegas, for each route", guard: forEachRoute(func() service.Guard {
		return quickConcurrencyLimits(limit.NewDefaultVegasLimit("", nil, nil))
	})},
	{name: "quick Gradient2, for each route", guard: forEachRoute(func() service.Guard {
		return quickConcurrencyLimits(gradient2(20, 1))
	})},
	{name: "wide Gradient2, for each route", guard: forEachRoute(func() service.Guard {
		return quickConcurrencyLimits(gradient2(ceiling/2, 20))
	})},
}

func gradient2(initial, least int) core.Limit {
	headroom := func(limit int) int { return int(math.Sqrt(float64(limit))) }
	return must(limit.NewGradient2LimitWithRTTTolerance("", initial, ceiling, least, headroom, 0.2, 600, 1.5, nil, nil))
}

func quickConcurrencyLimits(law core.Limit) service.Guard {
	l := must(limiter.NewDefaultLimiter(law, int64(50*time.Millisecond), int64(time.Second), int64(100*time.Microsecond), 10,
		strategy.NewSimpleStrategy(law.EstimatedLimit()), limit.NoopLimitLogger{}, core.EmptyMetricRegistryInstance))
	return concurrencyLimitsGuard(l, limiter.QueueLimiterConfig{MaxBacklogSize: 1024, MaxBacklogTimeout: 500 * time.Millisecond})
}

// concurrencyLimitsGuard puts the library's LIFO queue in front of l.
func concurrencyLimitsGuard(l core.Limiter, queue limiter.QueueLimiterConfig) service.Guard {
	queue.BacklogEvictDoneCtx = true
	queued := limiter.NewQueueBlockingLimiterFromConfig(l, queue)
	return func(ctx context.Context, _ string) func(service.Outcome) {
		listener, ok := queued.Acquire(ctx)
		if !ok {
			return nil
		}
		return func(outcome service.Outcome) {
			switch outcome {
			case service.Succeeded:
				listener.OnSuccess()
			case service.Failed:
				listener.OnIgnore()
			case service.Abandoned:
				listener.OnDropped()
			}
		}
	}
}

func forEachRoute(newGuard func() service.Guard) func() service.Guard {
	return func() service.Guard {
		var guards sync.Map
		return func(ctx context.Context, route string) func(service.Outcome) {
			guard, ok := guards.Load(route)
			if !ok {
				guard, _ = guards.LoadOrStore(route, newGuard())
			}
			return guard.(service.Guard)(ctx, route)
		}
	}
}
