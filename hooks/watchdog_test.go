package hooks_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/hooks"
	"github.com/penstock-go/penstock/middlewaretest"
)

func stuckInCaller(context.Context) error { time.Sleep(time.Minute); return nil }
func stuckOnWorker(context.Context) error { time.Sleep(time.Minute); return nil }

func newWatchdog(limit time.Duration) (executor.Middleware, chan hooks.Overdue) {
	reports := make(chan hooks.Overdue, 100)
	return hooks.Watchdog(limit, func(_ context.Context, o hooks.Overdue) { reports <- o }), reports
}

func TestWatchdogReportsEachJobOnceWithItsOwnStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		watchdog, reports := newWatchdog(5 * time.Second)
		first, second := start(t, watchdog), start(t, watchdog)                  // both jobs have the id 1
		go first.Do(t.Context(), stuckInCaller, executor.Named("stuckInCaller")) //nolint:errcheck // it cannot fail
		_ = second.Execute(t.Context(), stuckOnWorker, executor.Named("stuckOnWorker"))
		time.Sleep(30 * time.Second)
		if overdue := first.Gauges()[0].Value; overdue != 2 {
			t.Errorf("the gauge is %v, want 2", overdue)
		}
		time.Sleep(time.Hour)
		if len(reports) != 2 {
			t.Fatalf("got %d reports, want 2", len(reports))
		}
		for range 2 {
			if o := <-reports; o.Elapsed != 5*time.Second || !strings.Contains(o.Stack, o.Job.Name) || strings.Count(o.Stack, ".stuck") != 1 {
				t.Errorf("%s, after %v:\n%s", o.Job.Name, o.Elapsed, o.Stack)
			}
		}
	})
}

func TestWatchdogCountsNeitherQueueTimeNorAttemptsApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		watchdog, reports := newWatchdog(90 * time.Second)
		repeats := executor.Middleware{Around: func(next executor.Handler) executor.Handler {
			return func(ctx context.Context, job executor.Job) (err error) {
				for range job.Priority {
					err = errors.Join(err, next(ctx, job))
				}
				return err
			}
		}}
		e := start(t, repeats, watchdog)
		_ = e.SetLimits(executor.Limits{Core: 1, Max: 1, Queue: 10})
		for range 3 {
			_ = e.Execute(t.Context(), stuckOnWorker, executor.Priority(1))
		}
		if time.Sleep(time.Hour); len(reports) != 0 {
			t.Errorf("%d jobs within the limit were reported", len(reports))
		}
		if _ = e.Do(t.Context(), stuckInCaller, executor.Priority(5)); len(reports) != 1 {
			t.Errorf("a job of five attempts was reported %d times", len(reports))
		}
	})
}

func TestWatchdogLeavesParkedTimeAndStreamsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		watchdog, reports := newWatchdog(5 * time.Second)
		e := start(t, watchdog)
		_ = e.Do(t.Context(), func(ctx context.Context) error {
			executor.BeginStream(ctx)
			return stuckInCaller(ctx)
		})
		_ = e.Do(t.Context(), func(ctx context.Context) error {
			executor.Park(ctx, func() { time.Sleep(time.Hour) })
			return stuckInCaller(ctx)
		})
		if len(reports) != 1 {
			t.Fatalf("got %d reports, want 1", len(reports))
		}
		if o := <-reports; o.Elapsed != time.Hour+5*time.Second {
			t.Errorf("reported after %v", o.Elapsed)
		}
	})
}

func TestWatchdogReadsStacksAtMostOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		watchdog, reports := newWatchdog(5 * time.Second)
		e := start(t, watchdog)
		_ = e.SetLimits(executor.Limits{Max: 10})
		for range 10 {
			_ = e.Execute(t.Context(), stuckOnWorker)
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(5500 * time.Millisecond)
		early := len(reports)
		if time.Sleep(time.Second); early != 1 || len(reports) != 10 {
			t.Errorf("got %d reports and then %d, want 1 and 10", early, len(reports))
		}
	})
}

func TestWatchdogLogsByDefaultAndSurvivesAPanickingReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		written := captureDefaultLog(t)
		e := start(t, hooks.Watchdog(time.Second, nil),
			hooks.Watchdog(2*time.Second, func(context.Context, hooks.Overdue) { panic("oops") }))
		if err := e.Do(t.Context(), stuckInCaller, executor.Named("export")); err != nil {
			t.Error(err)
		}
		wantIn(t, <-written, "level=WARN", "job=export elapsed=1s", "stuckInCaller")
		wantIn(t, <-written, "level=ERROR", "panic=oops")
	})
}

func TestWatchdogIsBalanced(t *testing.T) {
	middlewaretest.Check(t, func() executor.Middleware {
		return hooks.Watchdog(30*time.Second, func(context.Context, hooks.Overdue) {})
	},
		middlewaretest.WithHeld(func(e *executor.Executor) int { return int(e.Gauges()[0].Value) }))
}
