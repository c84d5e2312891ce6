package policies_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

// breakers are the two usual ways to open.
func breakers(t *testing.T, test func(*testing.T, executor.Middleware)) {
	for name, opts := range map[string][]policies.BreakerOption{"in a row": nil, "by rate": {policies.WithFailureRate(0.5, 6)}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, policies.CircuitBreaker(gobreaker.Settings{}, opts...)) })
		})
	}
}

// together makes n calls at once, each with the given deadline, and waits for them.
func (r rig) together(n int, deadline time.Duration, task executor.Task) {
	var calls sync.WaitGroup
	for range n {
		calls.Go(func() { _ = r.Do(within(r.t, deadline), task) })
	}
	calls.Wait()
}

func TestDeadlinesUsedUpInTheQueueDoNotOpenABreaker(t *testing.T) {
	breakers(t, func(t *testing.T, breaker executor.Middleware) {
		for _, call := range []time.Duration{90 * time.Millisecond, 510 * time.Millisecond} {
			r := newRig(t, executor.Fixed(32), executor.WithMiddleware(breaker, policies.Timeout(2*time.Second)))
			r.together(400, time.Second, working(call))
			r.wantState("closed")
		}
	})
}

func TestShortDeadlinesDoNotOpenABreaker(t *testing.T) {
	breakers(t, func(t *testing.T, breaker executor.Middleware) {
		r, report := with(t, breaker), working(5*time.Second)
		for range 1000 {
			r.together(6, 2*time.Millisecond, report)
		}
		_ = r.expect(nil, report)
		for range 10 {
			r.together(6, 4*time.Second, report)
		}
		r.wantState("closed")
	})
}

func TestExpiredDeadlinesBesideSuccessesDoNotOpenABreaker(t *testing.T) {
	breakers(t, func(t *testing.T, breaker executor.Middleware) {
		r := with(t, breaker)
		for range 10 {
			time.AfterFunc(time.Second, func() { _ = r.expect(nil, succeed) })
			r.together(10, 2*time.Second, working(time.Hour))
		}
		r.together(10, 200*time.Millisecond, working(time.Hour)) // nor does a short stall
		r.wantState("closed")
	})
}

func TestADependencyThatHangsOpensItsBreaker(t *testing.T) {
	breakers(t, func(t *testing.T, breaker executor.Middleware) {
		r := with(t, breaker)
		r.together(6, time.Second, working(time.Hour))
		r.wantState("open")

		time.Sleep(time.Minute)
		r.together(1, time.Second, working(time.Hour))
		r.wantState("open") // the probe hung too
		time.Sleep(time.Minute)
		_ = r.expect(nil, working(5*time.Millisecond))
		for range 10 { // with deadlines that suit its usual speed
			r.together(1, 100*time.Millisecond, working(time.Hour))
		}
		r.wantState("open")
	})
}

func TestWhatOthersAreBlamedForIsNeitherRetriedNorCounted(t *testing.T) {
	breakers(t, func(t *testing.T, breaker executor.Middleware) {
		r, runs := with(t, policies.Retry(3), breaker), 0
		for range 10 {
			_ = r.expect(errBoom, counting(&runs, returning(executor.Blame(executor.Caller, errBoom))))
			_ = r.expect(errBoom, counting(&runs, returning(executor.Blame(executor.Client, errBoom))))
		}
		wantEqual(t, "runs", runs, 20)
		r.wantState("closed")
		_ = r.expect(nil, flaky(1, context.Canceled)) // not this caller's cancellation
	})
}

func TestATimeoutCountsOnEitherSideOfTheBreakerButOnlyForItsOwnJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timeout := policies.Timeout(time.Millisecond)
		for _, r := range []rig{with(t, policies.CircuitBreaker(tripsAt(1)), timeout), with(t, timeout, policies.CircuitBreaker(tripsAt(1)))} {
			_ = r.expect(policies.ErrTimeout, working(time.Hour))
			r.wantState("open")
		}
		outbound := with(t, policies.CircuitBreaker(tripsAt(1)))
		_ = with(t, timeout).expect(policies.ErrTimeout, func(ctx context.Context) error {
			return outbound.Do(ctx, func(ctx context.Context) error { <-ctx.Done(); return context.Cause(ctx) })
		})
		outbound.wantState("closed")
	})
}

func TestOneTenantsFailuresOpenABreakerForThatTenantOnly(t *testing.T) {
	breakers(t, func(t *testing.T, breaker executor.Middleware) {
		r := with(t, breaker)
		failSixTimes := func(tenant string) {
			for range 6 {
				_ = r.expect(errBoom, fail, executor.Tenant(tenant))
			}
			_ = r.expect(policies.ErrCircuitOpen, succeed, executor.Tenant(tenant))
		}
		failSixTimes("a")
		_ = r.expect(nil, succeed, executor.Tenant("z"))

		time.Sleep(time.Minute)
		probe := r.begin(t.Context(), func(context.Context) error { time.Sleep(time.Second); return errBoom }, executor.Tenant("a"))
		_ = r.expect(nil, succeed, executor.Tenant("z"))
		wantIs(t, <-probe, errBoom)
		_ = r.expect(policies.ErrCircuitOpen, succeed, executor.Tenant("a"))
		_ = r.expect(nil, succeed, executor.Tenant("z"))
	})
}

func TestFailuresOfManyTenantsOpenABreakerForAll(t *testing.T) {
	for name, c := range map[string]struct{ tenants, each int }{"mixed": {6, 1}, "one after another": {3, 6}} {
		t.Run(name, func(t *testing.T) {
			breakers(t, func(t *testing.T, breaker executor.Middleware) {
				r := with(t, breaker)
				for i := range c.tenants * c.each {
					_ = r.expect(errBoom, fail, executor.Tenant(fmt.Sprint(i/c.each)))
				}
				_ = r.expect(policies.ErrCircuitOpen, succeed, executor.Tenant("z"))
				time.Sleep(time.Minute)
				_ = r.expect(nil, succeed, executor.Tenant("z"))
				_ = r.expect(nil, succeed, executor.Tenant("0"))
			})
		})
	}
}
