package policies_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

var atOnce = policies.WithBackoff(0, 0)

// flaky fails the given number of times, and then succeeds.
func flaky(failures int, err error) executor.Task {
	return func(context.Context) error {
		if failures--; failures >= 0 {
			return err
		}
		return nil
	}
}

func TestRetryStopsAtSuccessOrItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, runs := with(t, policies.Retry(3)), 0
		_ = r.expect(nil, flaky(2, errBoom))
		err := r.Do(t.Context(), func(context.Context) error { runs++; return fmt.Errorf("attempt %d", runs) })
		wantEqual(t, "error", err.Error(), "attempt 3")
	})
}

func TestRetryBacksOffExponentiallyWithJitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Retry(6, policies.WithBackoff(time.Second, 8*time.Second)))
		var starts []time.Time
		_ = r.expect(errBoom, func(context.Context) error { starts = append(starts, time.Now()); return errBoom })
		jittered := false
		for i, seconds := range []float64{1, 2, 4, 8, 8} {
			got := starts[i+1].Sub(starts[i]).Seconds()
			if jittered = jittered || got != seconds; got < seconds/2 || got > min(8, seconds*1.5) {
				t.Errorf("wait %d was %v s, want about %v", i+1, got, seconds)
			}
		}
		wantEqual(t, "jittered", jittered, true)
	})
}

func TestRetryHonoursRetryAfterUpToItsMaxWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Retry(2, atOnce))
		wantEqual(t, "wait", timed(func() { _ = r.expect(nil, flaky(1, executor.RetryLater(errBoom, 20*time.Second))) }), 20*time.Second)
		distant := executor.RetryLater(errBoom, time.Hour)
		wantEqual(t, "passed on", retryAfter(r.expect(errBoom, flaky(1, distant))), time.Hour)
		_ = with(t, policies.Retry(2, policies.WithMaxWait(time.Hour))).expect(nil, flaky(1, distant))
	})
}

func TestRetrySpreadsJobsThatWereToldTheSameWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, waits := with(t, policies.Retry(2)), make(map[time.Duration]bool)
		for range 100 {
			wait := timed(func() { _ = r.expect(nil, flaky(1, executor.RetryLater(errBoom, 10*time.Second))) })
			if waits[wait.Truncate(100*time.Millisecond)] = true; wait < 10*time.Second {
				t.Errorf("it came back after %v", wait)
			}
		}
		wantEqual(t, "spread over more than a second", len(waits) > 10, true)
	})
}

func TestRetryNeverRetries(t *testing.T) {
	errFinal := errors.New("final")
	for name, c := range map[string]struct {
		task executor.Task
		opts []executor.TaskOption
		ctx  func(*testing.T) context.Context
	}{
		"a panic":                  {task: func(context.Context) error { panic(errBoom) }},
		"a permanent error":        {task: returning(fmt.Errorf("wrapped: %w", executor.Permanent(errBoom)))},
		"backoff's permanent one":  {task: returning(backoff.Permanent(errBoom))},
		"what the predicate bars":  {task: returning(errors.Join(errFinal, errBoom))},
		"a Once job":               {task: fail, opts: []executor.TaskOption{executor.Once()}},
		"past the deadline":        {task: fail, ctx: func(t *testing.T) context.Context { return within(t, 10*time.Millisecond) }},
		"for a caller who is gone": {task: func(ctx context.Context) error { <-ctx.Done(); return errBoom }, ctx: func(t *testing.T) context.Context { return cancelledAfter(t, 0) }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, ctx, runs := with(t, policies.Retry(3, policies.WithRetryIf(func(err error) bool { return !errors.Is(err, errFinal) }))), t.Context(), 0
				if c.ctx != nil {
					ctx = c.ctx(t)
				}
				wantEqual(t, "time", timed(func() { wantIs(t, r.Do(ctx, counting(&runs, c.task), c.opts...), errBoom) }), 0)
				wantEqual(t, "runs", runs, 1)
			})
		})
	}
}

func TestRetryTellsAnInnerRefusalFromTheTasksOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		refuses := executor.Middleware{Around: func(executor.Handler) executor.Handler {
			return func(context.Context, executor.Job) error { calls++; return errBoom }
		}}
		err := with(t, policies.Retry(3), refuses).expect(errBoom, succeed)
		wantEqual(t, "calls", calls, 1)
		wantEqual(t, "not started", executor.NotStarted(err), true)
		_ = with(t, policies.Retry(3)).expect(nil, flaky(2, executor.ErrSaturated))
	})
}

func TestRetryKeepsTheCauseWhenCancelledInBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Retry(3, policies.WithBackoff(time.Hour, time.Hour)))
		var err error
		wantEqual(t, "time", timed(func() { err = r.Do(cancelledAfter(t, time.Second), fail) }), time.Second)
		wantIs(t, err, errBoom, context.Canceled)
		wantEqual(t, "text", err.Error(), "boom (not retried: context canceled)")

		sleeping := r.begin(t.Context(), fail)
		r.ShutdownNow()
		wantEqual(t, "time to stop", timed(func() { wantIs(t, <-sleeping, errBoom) }), 0)
	})
}

// outage fails 1,000 jobs within a second, and returns how many retries they made.
func outage(r rig) int {
	runs := 0
	for range 1000 {
		_ = r.expect(errBoom, counting(&runs, fail))
		time.Sleep(time.Millisecond)
	}
	return runs - 1000
}

func TestRetryBudgetStopsAStormForThatNameOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Retry(3, atOnce))
		wantEqual(t, "retries", outage(r), 109)
		_ = r.expect(nil, flaky(2, errBoom), executor.Named("other"))
		wantEqual(t, "retries without a budget", outage(with(t, policies.Retry(3, atOnce, policies.WithoutBudget()))), 2000)
	})
}

func TestRetryBudgetIsEarnedBySuccesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Retry(100, atOnce, policies.WithBudget(0.5, 1), policies.WithKey(policies.ByTenant)))
		_ = r.expect(errBoom, fail)
		wantEqual(t, "budget", r.gauge("retry.budget"), 0)
		for range 6 {
			_ = r.expect(nil, succeed)
		}
		wantEqual(t, "budget", r.gauge("retry.budget"), 3)
		time.Sleep(time.Hour)
		wantEqual(t, "keys", len(r.gauges("retry.budget")), 0)
	})
}

func TestRetryBudgetLeavesAQuietServiceAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Retry(5, atOnce))
		for range 500 {
			_ = r.expect(nil, flaky(4, errBoom))
			time.Sleep(time.Second)
		}
	})
}
