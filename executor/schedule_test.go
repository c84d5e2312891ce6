package executor_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

func TestSchedules(t *testing.T) {
	const s = time.Second
	// timed returns a task that takes the given times in turn, and when each of its runs began.
	timed := func(durations ...time.Duration) (executor.Task, func() string) {
		var starts record[time.Duration]
		begin := time.Now()
		return func(context.Context) error {
			starts.add(time.Since(begin))
			time.Sleep(durations[(len(starts.all())-1)%len(durations)])
			return errBoom
		}, func() string { return fmt.Sprint(starts.all()) }
	}
	bubble(t, "After runs once, through the chain", func(t *testing.T) {
		var events record[string]
		p := newPool(t, executor.WithMiddleware(spy("a", &events)))
		task, starts := timed(0)
		schedule, err := p.After(background, 3*s, task)
		must(t, err)
		<-schedule.Done()
		equal(t, "starts", starts(), "[3s]")
		equal(t, "events", len(events.all()), 4)
		sequence(t, "reports", p.reports.all(), errBoom)
	})
	bubble(t, "a fixed rate skips the times it missed, and outlives failures", func(t *testing.T) {
		p := newPool(t)
		task, starts := timed(s, 25*s, 10*s, 0)
		schedule, err := p.AtFixedRate(background, 5*s, 10*s, task)
		must(t, err)
		time.Sleep(70 * s)
		schedule.Cancel()
		<-schedule.Done()
		equal(t, "starts", starts(), "[5s 15s 45s 55s 1m5s]")
		equal(t, "reports", len(p.reports.all()), 5)
	})
	bubble(t, "a fixed delay counts from the end, and shutdown ends it", func(t *testing.T) {
		p := newPool(t)
		task, starts := timed(3 * s)
		schedule, err := p.AtFixedDelay(background, 0, 10*s, task)
		must(t, err)
		time.Sleep(27 * s)
		must(t, p.Close())
		<-schedule.Done()
		equal(t, "starts", starts(), "[0s 13s 26s]")
	})
	bubble(t, "a refused run is reported and the schedule goes on", func(t *testing.T) {
		p, release := saturated(t, 0, abort)
		time.AfterFunc(2500*time.Millisecond, release)
		_, err := p.AtFixedRate(background, s, s, nop)
		must(t, err)
		time.Sleep(4 * s)
		stats := p.settled()
		equal(t, "rejected and succeeded", [2]uint64{stats.Rejected, stats.Succeeded}, [2]uint64{2, 3})
		equal(t, "reports", len(p.reports.all()), 2)
	})
	bubble(t, "Cancel takes back a queued run quietly", func(t *testing.T) {
		p, _ := saturated(t, 1, abort)
		schedule, err := p.AtFixedRate(background, 0, s, nop)
		must(t, err)
		time.Sleep(time.Minute)
		equal(t, "queued", p.settled().Queued, 1)
		schedule.Cancel()
		<-schedule.Done()
		equal(t, "reports", len(p.reports.all()), 0)
	})
	bubble(t, "bad arguments and late calls are refused", func(t *testing.T) {
		p := newPool(t)
		done, cancel := context.WithCancel(background)
		cancel()
		refused := func(schedule *executor.Schedule, err error) {
			if schedule != nil || !executor.NotStarted(err) {
				t.Errorf("got %v", err)
			}
		}
		refused(p.After(background, s, nil))
		refused(p.After(done, s, nop))
		refused(p.AtFixedRate(background, s, 0, nop))
		refused(p.AtFixedDelay(background, s, -1, nop))
		must(t, p.Close())
		refused(p.After(background, s, nop))
	})
	bubble(t, "a run borrows nothing from the task that scheduled it", func(t *testing.T) {
		p := newPool(t, executor.Single(), executor.WithQueueCapacity(0), executor.WithRejection(block))
		must(t, p.Do(background, func(ctx context.Context) error {
			_, err := p.After(ctx, 0, nop)
			equal(t, "blocked", p.settled().Blocked, 1)
			return err
		}))
	})
}

func TestG5_ADelayedJobThatWillNeverRunIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t)
		before := runtime.NumGoroutine()
		ctx, cancel := context.WithCancel(background)
		for range 1000 {
			_, err := p.After(background, time.Hour, nop)
			must(t, err)
		}
		_, err := p.After(ctx, time.Hour, nop)
		must(t, err)
		if grown := runtime.NumGoroutine() - before; grown > 100 {
			t.Errorf("%d goroutines wait for timers", grown)
		}
		cancel()
		synctest.Wait()
		is(t, errors.Join(p.reports.all()...), context.Canceled)
		must(t, p.Close())
		equal(t, "reports", len(p.reports.all()), 1001)
		is(t, p.reports.all()[1000], executor.ErrShutdown)
	})
}
