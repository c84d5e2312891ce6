package policies_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/middlewaretest"
	"github.com/penstock-go/penstock/policies"
)

type forgetful struct{}

func (forgetful) Get(string) (string, bool) { return "", false }
func (forgetful) Set(string, string)        {}

func TestEveryLayerIsBalanced(t *testing.T) {
	wait, byName := policies.WithMaxWait(time.Second), policies.WithKey(policies.ByName)
	inFlight := middlewaretest.WithHeld(func(e *executor.Executor) int { return int(rig{Executor: e}.gauge("bulkhead.in_flight")) })
	for name, build := range map[string]func() executor.Middleware{
		"AdaptiveLimit":            func() executor.Middleware { return policies.AdaptiveLimit(1, 8) },
		"Bulkhead":                 func() executor.Middleware { return policies.Bulkhead(3) },
		"waiting Bulkhead":         func() executor.Middleware { return policies.Bulkhead(1, wait) },
		"CircuitBreaker":           func() executor.Middleware { return policies.CircuitBreaker(tripsAt(1)) },
		"RateLimit":                func() executor.Middleware { return policies.RateLimit(rate.NewLimiter(1, 20)) },
		"waiting RateLimit":        func() executor.Middleware { return policies.RateLimit(rate.NewLimiter(1, 20), wait, byName) },
		"Cache":                    newCache,
		"Cache that keeps nothing": func() executor.Middleware { return policies.Cache(forgetful{}, oneKey) },
		"Fallback":                 func() executor.Middleware { return fallingBackTo("default") },
		"Throttle":                 func() executor.Middleware { return policies.Throttle() },
		"Retry":                    func() executor.Middleware { return policies.Retry(3) },
		"Timeout":                  func() executor.Middleware { return policies.Timeout(time.Second) },
	} {
		t.Run(name, func(t *testing.T) { middlewaretest.Check(t, build, inFlight, middlewaretest.WithResult("value")) })
	}
}

func TestBadArgumentsFailInNewWithTheCause(t *testing.T) {
	var plain gobreaker.Settings
	for want, layer := range map[string]executor.Middleware{
		"timeout: the limit is 0s":             policies.Timeout(0),
		"retry: attempts is 0":                 policies.Retry(0),
		"timeout: the function is nil":         policies.TimeoutFunc(nil),
		"retry: the function is nil":           policies.RetryFunc(nil),
		"bulkhead: the function is nil":        policies.BulkheadFunc(nil),
		"rate_limit: the function is nil":      policies.RateLimitFunc(nil),
		"fallback: the function is nil":        policies.Fallback[int](nil),
		"cache: the store or the key":          policies.Cache[int](nil, oneKey),
		"the overload predicate is nil":        policies.Throttle(policies.WithThrottleIf(nil)),
		"the force function is nil":            policies.CircuitBreaker(plain, policies.WithForce(nil)),
		"option 2 is nil":                      policies.Retry(2, atOnce, nil),
		"the backoff is from 2s to 1s":         policies.Retry(2, policies.WithBackoff(2*time.Second, time.Second)),
		"the retry predicate is nil":           policies.Retry(2, policies.WithRetryIf(nil)),
		"the budget is NaN":                    policies.Retry(2, policies.WithBudget(math.NaN(), 1)),
		"breaker: Timeout is -1s":              policies.CircuitBreaker(gobreaker.Settings{Timeout: -time.Second}),
		"it needs an Interval":                 policies.CircuitBreaker(gobreaker.Settings{BucketPeriod: time.Second}),
		"at most 10000 buckets":                policies.CircuitBreaker(gobreaker.Settings{Interval: time.Hour, BucketPeriod: 10}),
		"the failure rate is 50":               policies.CircuitBreaker(plain, policies.WithFailureRate(50, 10)),
		"the minimum number of calls is 0":     policies.CircuitBreaker(plain, policies.WithFailureRate(0.5, 0)),
		"the slow-call threshold is 0s":        policies.CircuitBreaker(plain, policies.WithSlowCalls(0)),
		"the key function is nil":              policies.CircuitBreaker(plain, policies.WithKey(nil)),
		"rate_limit: the limiter is nil":       policies.RateLimit(nil),
		"the limiter's burst is 0":             policies.RateLimit(rate.NewLimiter(10, 0)),
		"the limiter's rate is -1":             policies.RateLimit(rate.NewLimiter(-1, 1)),
		"bulkhead: the limit is 0":             policies.Bulkhead(0),
		"max keys is 0":                        policies.Bulkhead(1, policies.WithMaxKeys(0)),
		"max wait is -1s":                      policies.Bulkhead(1, policies.WithMaxWait(-time.Second)),
		"adaptive_limit: the bounds are 8 and": policies.AdaptiveLimit(8, 4),
		"max workers is 1073741824":            policies.AdaptiveLimit(1, 1<<30),
	} {
		if _, err := executor.New(executor.WithMiddleware(layer)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestErrorsHaveATypeAndMatchTheirKind(t *testing.T) {
	for code, c := range map[string]struct {
		err                         error
		refusal, overQuota, expired bool
	}{
		"circuit_open":  {err: policies.ErrCircuitOpen, refusal: true},
		"bulkhead_full": {err: policies.ErrBulkheadFull, refusal: true},
		"throttled":     {err: policies.ErrThrottled, refusal: true},
		"rate_limited":  {err: policies.ErrRateLimited, refusal: true, overQuota: true},
		"timeout":       {err: policies.ErrTimeout, expired: true},
	} {
		wantEqual(t, "type", c.err.(interface{ ErrorType() string }).ErrorType(), code)
		wantEqual(t, code+" is a refusal", errors.Is(c.err, executor.ErrRejected), c.refusal)
		wantEqual(t, code+" is over quota", errors.Is(c.err, executor.ErrOverQuota), c.overQuota)
		wantEqual(t, code+" is a deadline", errors.Is(c.err, context.DeadlineExceeded), c.expired)
	}
}

func TestASuccessAllocatesOnlyTheTimeoutsContext(t *testing.T) {
	allocations := func(layers ...executor.Middleware) float64 {
		r, name := with(t, layers...), executor.Named("query")
		return testing.AllocsPerRun(1000, func() { _ = r.Do(t.Context(), succeed, name) })
	}
	inert := executor.Middleware{Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) { return ctx, nil }}
	stack := allocations(policies.RateLimit(rate.NewLimiter(rate.Inf, 0)), policies.Retry(3),
		policies.CircuitBreaker(gobreaker.Settings{}), policies.Timeout(time.Hour))
	wantEqual(t, "allocations beyond the executor's", stack-allocations(inert), 1)
}
