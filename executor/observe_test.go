package executor_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

func TestAnObserverSeesEachJobUntilItStops(t *testing.T) {
	everyWayIn(t, func(t *testing.T, _ string, submit wayIn) {
		p, seen := newPool(t, executor.Single()), new(record[string])
		run := func(task executor.Task) {
			_ = submit(background, p.Executor, task, executor.Named("a"))
			time.Sleep(time.Minute)
		}
		run(nop)
		stop := p.Observe(executor.Observer{
			Submitted: func() { seen.add(fmt.Sprint("submitted ", p.Stats().Submitted)) },
			Ended: func(job executor.Job, r executor.Result) {
				seen.add(fmt.Sprint(job.Name, job.ID, " ", r.Outcome, " ", r.Ran))
			},
		})
		run(sleep(time.Second))
		run(func(context.Context) error { return errBoom })
		stop()
		stop()
		run(nop)
		sequence(t, "seen", seen.all(), "submitted 2", "a2 succeeded 1s", "submitted 3", "a3 failed 0s")
	})
}

func TestAnObserverSeesJobsThatNeverRan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, seen := newPool(t, executor.Single(), executor.WithQueueCapacity(1)), new(record[executor.Outcome])
		p.hold(1)
		p.Observe(executor.Observer{Ended: func(_ executor.Job, r executor.Result) { seen.add(r.Outcome) }})
		f := p.start(nop)
		is(t, p.Execute(background, nop), executor.ErrSaturated)
		f.Cancel()
		p.start(nop)
		p.ShutdownNow()
		synctest.Wait()
		sequence(t, "outcomes", seen.all(), executor.Rejected, executor.Canceled, executor.Dropped)
	})
}

func TestAnObserverThatPanicsIsReportedAndChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, events := newPool(t), new(record[executor.Event])
		p.Observe(executor.Observer{
			Submitted: func() { panic(errBoom) },
			Ended:     func(executor.Job, executor.Result) { panic(errBoom) },
			Event:     func(executor.Event) { panic(errBoom) },
		})
		p.Observe(executor.Observer{Event: events.add})
		must(t, p.Do(background, nop))
		p.Announce(executor.Event{Name: "breaker.opened"})
		sequence(t, "the other observer's events", events.all(), executor.Event{Time: time.Now(), Name: "breaker.opened"})
		equal(t, "reports", len(p.reports.all()), 3)
		equal(t, "succeeded", p.Stats().Succeeded, 1)
	})
}
