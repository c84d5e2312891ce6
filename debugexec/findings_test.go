package debugexec_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

// wantFindings checks that there are just these findings, each given by the start of "level title: text".
func wantFindings(t *testing.T, e *executor.Executor, want ...string) {
	t.Helper()
	v, _ := snapshotOf(t, e)
	var got []string
	for _, f := range v.Findings {
		got = append(got, fmt.Sprintf("%s %s: %s", f.Level, f.Title, f.Text))
	}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("findings:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestStuckWorkersAreFound(t *testing.T) {
	recorded(t, with(executor.Fixed(4)), func(t *testing.T, e *executor.Executor) {
		hold(t, e, 1, executor.Named("export"))
		sleep(time.Second)
		wantFindings(t, e)
		sleep(9 * time.Second)
		wantFindings(t, e, `warn Running for long: "export": 1 job has run for 10 s.`)
		hold(t, e, 43, executor.Named("sync"))
		sleep(20 * time.Second)
		wantFindings(t, e, `bad Every Worker is stuck: "export" and "sync": 4 jobs have run for up to 30 s. 40 jobs are waiting.`)
	})
}

func TestJobsThatAlwaysTakeLongAreNotStuck(t *testing.T) {
	recorded(t, with(executor.Single()), func(t *testing.T, e *executor.Executor) {
		do(e, 2, time.Minute, nil, executor.Named("video"))
		hold(t, e, 1, executor.Named("video"))
		sleep(time.Minute)
		wantFindings(t, e)
		sleep(2 * time.Minute)
		wantFindings(t, e, "bad Every Worker is stuck")
	})
}

func TestStreamsAndParkedJobsAreNotStuck(t *testing.T) {
	recorded(t, with(executor.Fixed(2)), func(t *testing.T, e *executor.Executor) {
		wait := func() { <-t.Context().Done() }
		for _, task := range []executor.Task{
			func(ctx context.Context) error { executor.Park(ctx, wait); return nil },
			func(ctx context.Context) error { executor.Park(ctx, wait); return nil },
			func(ctx context.Context) error { executor.BeginStream(ctx); wait(); return nil },
		} {
			if err := e.Execute(t.Context(), task); err != nil {
				t.Fatal(err)
			}
		}
		sleep(time.Minute)
		wantFindings(t, e)
	})
}

func TestStreamsThatKeepOthersWaitingAreStuck(t *testing.T) {
	recorded(t, with(executor.Single()), func(t *testing.T, e *executor.Executor) {
		stream := func(ctx context.Context) error { executor.BeginStream(ctx); <-t.Context().Done(); return nil }
		if err := e.Execute(t.Context(), stream); err != nil {
			t.Fatal(err)
		}
		sleep(time.Minute)
		hold(t, e, 1)
		wantFindings(t, e, "bad Every Worker is stuck")
	})
}

func TestAJobThatItsCallerLeftIsNoFailure(t *testing.T) {
	recorded(t, nil, func(t *testing.T, e *executor.Executor) {
		do(e, 9, 0, nil)
		ctx, cancel := context.WithCancel(t.Context())
		_ = e.Do(ctx, func(ctx context.Context) error { cancel(); return ctx.Err() })
		wantFindings(t, e, "warn Cut short: 10% of")
	})
}

func TestAPoolWithNoSizeIsNeverSaidToHaveEveryWorkerStuck(t *testing.T) {
	recorded(t, nil, func(t *testing.T, e *executor.Executor) {
		hold(t, e, e.Limits().Max, executor.Named("export"))
		sleep(10 * time.Second)
		wantFindings(t, e, `warn Running for long: "export"`)
		hold(t, e, 40, executor.Named("export"))
		sleep(time.Second)
		wantFindings(t, e, `bad Background jobs are stuck: "export"`)
	})
}

func TestAnOverloadThatIsOverIsShownAsPastWhileOtherTroubleLasts(t *testing.T) {
	recorded(t, with(refusing), func(t *testing.T, e *executor.Executor) {
		began := time.Now()
		for second := range 80 {
			if second < 20 {
				do(e, 100, 0, nil, executor.Named("products"), executor.Payload(executor.ErrSaturated))
				do(e, 10, 0, errBroken, executor.Named("products")) // a side effect
			} else {
				do(e, 1, 0, nil, executor.Named("report"), executor.Payload(executor.ErrSaturated))
			}
			do(e, 1, 0, nil, executor.Named("search"), executor.Payload(executor.ErrOverQuota))
			sleep(time.Second)
		}
		wantFindings(t, e, `bad Overload: 100% of "report" turned away`, `warn Over quota: 100% of "search"`, `past Overload: 2,000 jobs of "products" turned away.`)
		if v, _ := snapshotOf(t, e); !v.Findings[2].From.Equal(began) || v.Findings[2].To.Sub(began) != 20*time.Second {
			t.Errorf("got %+v, want 20 s from %v", v.Findings[2], began)
		}
	})
}

func TestALossIsCurrentOrPastButNeverHidden(t *testing.T) {
	recorded(t, nil, func(t *testing.T, e *executor.Executor) {
		do(e, 1, 0, errBroken)
		for range 300 {
			wantFindings(t, e, "")
			sleep(100 * time.Millisecond)
		}
		wantFindings(t, e, "past Failures: 1 job of (unnamed) failed")
	})
}

func TestARareFailureIsOnlyAWarning(t *testing.T) {
	recorded(t, nil, func(t *testing.T, e *executor.Executor) {
		do(e, 999, 0, nil)
		do(e, 1, 0, errBroken)
		wantFindings(t, e, "warn Failures: <1% of (unnamed) failed (1 job in the last 10 s).")
		sleep(time.Minute)
		wantFindings(t, e)
	})
}

func TestBreakersAreNamedAndAllCounted(t *testing.T) {
	gauges := []executor.Gauge{
		{Name: "breaker.state", Key: "pay", Value: 1, Text: "half-open"},
		{Name: "breaker.state", Key: "fine", Text: "closed"},
		{Name: "shop.door", Text: "open"},
	}
	for i := range 60 {
		gauges = append(gauges, executor.Gauge{Name: "breaker.state", Key: fmt.Sprintf("host%02d", i), Value: 2, Text: "open"})
	}
	e := newExecutor(t, withGauges(func() []executor.Gauge { return slices.Clone(gauges) }))
	wantFindings(t, e, `bad 60 breakers open: "host00", "host01", "host02" and 57 others`, `warn Breaker half-open: "pay"`)
}

func TestAStandingQueueIsFound(t *testing.T) {
	recorded(t, with(executor.Single()), func(t *testing.T, e *executor.Executor) {
		for range 10 {
			go do(e, 10, 300*time.Millisecond, nil)
		}
		sleep(10 * time.Second)
		wantFindings(t, e, "warn Backlog: The queue has not been seen empty for 9 s. 9 jobs are waiting.")
		sleep(time.Minute)
		wantFindings(t, e)
	})
}

func TestALimitIsShownWithItsReasonAndAsEvents(t *testing.T) {
	recorded(t, nil, func(t *testing.T, e *executor.Executor) {
		database := make(chan struct{}, 4)
		query := func(context.Context) error {
			database <- struct{}{}
			time.Sleep(20 * time.Millisecond)
			<-database
			return nil
		}
		for range 6000 { // three times what the database can do
			go func() { _ = e.Do(t.Context(), query, executor.Named("products"), executor.Sheddable()) }()
			do(e, 1, time.Second/600, nil, executor.Named("orders"))
		}
		v, _ := snapshotOf(t, e)
		if limit := v.Recent.row(t, "products").Limit; limit == nil || limit.Reason != "congested" || v.Recent.row(t, "orders").Limit != nil {
			t.Errorf("got %+v", v.Recent.Names)
		}
		wantFindings(t, e, "bad Overload", `warn Limited: "products" may run`)

		for range 60 {
			_ = e.Do(t.Context(), query, executor.Named("products"))
			sleep(time.Second)
		}
		wantFindings(t, e, "past Overload")
		if v, _ := snapshotOf(t, e); len(v.Events) < 2 || v.Events[0].Name != "limit.imposed" || v.Events[len(v.Events)-1].Name != "limit.lifted" {
			t.Errorf("got %+v", v.Events)
		}
	})
}

func TestJobsRunInTheirCallersAreFound(t *testing.T) {
	recorded(t, with(executor.Single(), executor.WithQueueCapacity(0), executor.WithRejection(policies.CallerRuns())), func(t *testing.T, e *executor.Executor) {
		hold(t, e, 1)
		do(e, 7, 0, nil)
		wantFindings(t, e, "warn Running in callers: The pool was full, so in the last 10 s callers ran 7 jobs themselves.")
	})
}

func TestAFullQueueBlockedSubmittersAndAPauseAreFound(t *testing.T) {
	recorded(t, with(executor.Single(), executor.WithQueueCapacity(2), executor.WithRejection(policies.Block())), func(t *testing.T, e *executor.Executor) {
		release := hold(t, e, 3)
		go do(e, 1, 0, nil)
		sleep(time.Second)
		wantFindings(t, e, "warn Queue full: 2 jobs are waiting", "warn Submitters blocked: 1 job is waiting")
		release()
		sleep(time.Second)
		e.Pause()
		wantFindings(t, e, "warn Paused")
	})
}
