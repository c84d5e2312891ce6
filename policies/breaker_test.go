package policies_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

// tripsAt opens at the nth failure in a row, for ten seconds.
func tripsAt(n uint32) gobreaker.Settings {
	return gobreaker.Settings{Timeout: 10 * time.Second, ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= n }}
}

func (r rig) wantState(want string) {
	r.t.Helper()
	wantEqual(r.t, "state", r.gauges("breaker.state")[""].Text, want)
}

func halfOpen(t *testing.T, s gobreaker.Settings) rig {
	r := with(t, policies.CircuitBreaker(s))
	time.Sleep(retryAfter(r.trip()))
	r.wantState("half-open")
	return r
}

func (r rig) trip() error {
	_ = r.expect(errBoom, fail)
	return r.expect(policies.ErrCircuitOpen, succeed)
}

func TestBreakerOpensForOneNameAndSaysWhenToRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.CircuitBreaker(gobreaker.Settings{}))
		for range 6 {
			_ = r.expect(errBoom, fail)
		}
		time.Sleep(15 * time.Second)
		_ = r.expect(nil, succeed, executor.Named("other"))
		r.Pause() // so only a refusal at admission can return
		err := r.expect(policies.ErrCircuitOpen, succeed)
		wantEqual(t, "retry after", retryAfter(err), 45*time.Second)
		r.Resume()
		time.Sleep(retryAfter(err))
		_ = r.expect(nil, succeed)
		r.wantState("closed")
	})
}

func TestBreakerRefusesAJobThatWasQueuedBeforeItOpened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, executor.Single(), executor.WithMiddleware(policies.CircuitBreaker(tripsAt(1))))
		r.begin(t.Context(), func(context.Context) error { time.Sleep(time.Second); return errBoom })
		wantEqual(t, "retry after", retryAfter(r.expect(policies.ErrCircuitOpen, succeed)), 10*time.Second)
		wantEqual(t, "rejected", r.Stats().Rejected, 1)
	})
}

func TestBreakerIsNotTrippedOrResetByTheWrongErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errNotFound, errIgnored := errors.New("404"), errors.New("ignored")
		s := tripsAt(2)
		s.IsSuccessful = func(err error) bool { return errors.Is(err, errNotFound) }
		s.IsExcluded = func(err error) bool { return errors.Is(err, errIgnored) }
		r := with(t, policies.CircuitBreaker(s))
		for range 100 {
			_ = r.expect(errNotFound, returning(errNotFound))
			_ = r.expect(nil, succeed)
		}
		_ = r.expect(errBoom, fail)
		for range 100 {
			wantIs(t, r.Do(cancelledAfter(t, 1), working(time.Hour)), context.Canceled)
			wantIs(t, r.Do(cancelledAfter(t, 1), func(ctx context.Context) error { <-ctx.Done(); return errBoom }), errBoom)
			_ = r.expect(executor.ErrSaturated, returning(executor.ErrSaturated))
			_ = r.expect(errIgnored, returning(errIgnored))
		}
		r.wantState("closed")
		_ = r.trip()
	})
}

func TestBreakerCountsTimeoutsPanicsAndGoexitAsFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.CircuitBreaker(tripsAt(3)), policies.Timeout(time.Second))
		_ = r.expect(policies.ErrTimeout, func(ctx context.Context) error { <-ctx.Done(); return context.Canceled })
		_ = r.expect(context.Canceled, func(context.Context) error { panic(context.Canceled) })
		r.wantState("closed")
		r.begin(t.Context(), func(context.Context) error { runtime.Goexit(); return nil })
		r.wantState("open")
	})
}

func TestBreakerClosesAfterAProbeThatIsCancelledOrHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := halfOpen(t, tripsAt(1))
		wantIs(t, r.Do(cancelledAfter(t, 1), working(time.Hour)), context.Canceled)
		hung := r.begin(t.Context(), func(context.Context) error { time.Sleep(time.Hour); return errBoom })
		wantEqual(t, "retry after", retryAfter(r.expect(policies.ErrCircuitOpen, succeed)), time.Second)
		time.Sleep(10 * time.Second)
		_ = r.expect(nil, succeed)
		wantIs(t, <-hung, errBoom)
		r.wantState("closed") // the old probe's failure came too late to count
	})
}

func TestBreakerClosesAfterAProbeWhoseErrorIsExcluded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errIgnored := errors.New("ignored")
		s := tripsAt(1)
		s.IsExcluded = func(err error) bool { return errors.Is(err, errIgnored) }
		r := halfOpen(t, s)
		_ = r.expect(errIgnored, func(context.Context) error { return errIgnored })
		r.wantState("half-open")
		_ = r.expect(nil, succeed)
		r.wantState("closed")
	})
}

func TestBreakerIsClosedByAProbeLongerThanItsOpenTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := halfOpen(t, tripsAt(1))
		probe := r.begin(t.Context(), working(15*time.Second))
		time.Sleep(11 * time.Second)
		r.begin(t.Context(), working(15*time.Second))
		wantIs(t, <-probe, nil)
		r.wantState("closed")
	})
}

func TestBreakerLetsMaxRequestsProbesThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := tripsAt(1)
		s.MaxRequests = 2
		r := halfOpen(t, s)
		_ = r.expect(nil, succeed)
		second := r.begin(t.Context(), func(context.Context) error { time.Sleep(time.Second); return errBoom })
		_ = r.expect(policies.ErrCircuitOpen, succeed)
		wantIs(t, <-second, errBoom)
		r.wantState("open")
	})
}

func TestBreakersCallbacksMayUseTheExecutorOrPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r rig
		var heard []string
		s := tripsAt(1)
		s.Name = "shop"
		s.IsSuccessful = func(error) bool { return len(r.Gauges()) == 0 }
		s.OnStateChange = func(name string, _, to gobreaker.State) {
			if to == gobreaker.StateHalfOpen {
				_ = r.expect(nil, succeed, executor.Named("db")) // closes it, before this call has returned
				defer panic(errBoom)
			}
			heard = append(heard, fmt.Sprint(name, " ", to))
		}
		r = with(t, policies.CircuitBreaker(s))
		_ = r.expect(errBoom, fail, executor.Named("db"))
		time.Sleep(10 * time.Second)
		_ = r.expect(errBoom, succeed, executor.Named("db"))
		_ = r.trip()
		wantSlice(t, "changes", heard, "shop/db open", "shop/db half-open", "shop/db closed", "shop open")
	})
}

func TestFailureRateNeedsItsMinimumAndForgetsOldCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.CircuitBreaker(gobreaker.Settings{}, policies.WithFailureRate(0.5, 10)))
		for range 9 {
			_ = r.expect(errBoom, fail)
		}
		r.wantState("closed")
		time.Sleep(2 * time.Minute)
		for range 6 {
			_ = r.expect(nil, succeed)
		}
		for range 5 {
			_ = r.expect(errBoom, fail)
		}
		r.wantState("closed")
		_ = r.trip()
		_ = with(t, policies.CircuitBreaker(tripsAt(1), policies.WithFailureRate(0.5, 10))).trip()
	})
}

func TestBreakerCountsACallThatOutlastsItsInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.CircuitBreaker(gobreaker.Settings{Interval: time.Second, ReadyToTrip: func(c gobreaker.Counts) bool {
			return c.Requests == 1 && c.TotalFailures == 1
		}}))
		r.begin(t.Context(), working(time.Hour))
		wantIs(t, r.Do(within(t, time.Minute), working(time.Hour)), context.DeadlineExceeded)
		r.wantState("open")
	})
}

func TestReadyToTripSeesEverySuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, interval := range []time.Duration{0, time.Hour} {
			var seen gobreaker.Counts
			r := with(t, policies.CircuitBreaker(gobreaker.Settings{Interval: interval, ReadyToTrip: func(c gobreaker.Counts) bool {
				seen = c
				return false
			}}))
			for _, err := range []error{nil, nil, nil, errBoom, errBoom, nil, nil, errBoom, errBoom} {
				_ = r.expect(err, returning(err))
			}
			wantEqual(t, "counts", seen, gobreaker.Counts{Requests: 9, TotalSuccesses: 5, TotalFailures: 4, ConsecutiveFailures: 2})
		}
	})
}

func TestSlowCallsSucceedButOpenTheBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.CircuitBreaker(tripsAt(1), policies.WithSlowCalls(time.Second)))
		_ = r.expect(nil, working(time.Second))
		r.wantState("closed")
		events := eventsOf(t, func(ctx context.Context) { wantIs(t, r.Do(ctx, working(2*time.Second)), nil) })
		wantSlice(t, "events", events, "breaker.slow_call", "breaker.state_change")
		r.wantState("open")
	})
}

func TestBreakerIsSharedByItsExecutors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		breaker := policies.CircuitBreaker(tripsAt(1), policies.WithKey(policies.ByTenant))
		first, second := with(t, breaker), with(t, breaker)
		_ = first.expect(errBoom, fail, executor.Tenant("a"), executor.Named("read"))
		wantIs(t, first.Close(), nil)
		_ = second.expect(policies.ErrCircuitOpen, succeed, executor.Tenant("a"), executor.Named("write"))
		_ = second.expect(nil, succeed, executor.Tenant("b"), executor.Named("read"))
		time.Sleep(time.Hour)
		wantEqual(t, "keys", len(second.gauges("breaker.state")), 0)
	})
}
