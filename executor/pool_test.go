package executor_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

func TestG2_ExactLimits(t *testing.T) {
	bubble(t, "a burst is not refused while Workers are still waking", func(t *testing.T) {
		for _, queue := range []int{0, 1, 300} {
			p := newPool(t, executor.Fixed(50), executor.WithQueueCapacity(queue))
			equal(t, "prestarted", p.Prestart(), 50)
			for range 20 {
				gate := make(chan struct{})
				for range 50 + queue {
					must(t, p.Execute(background, waitFor(gate)))
				}
				is(t, p.Execute(background, nop), executor.ErrSaturated)
				s := p.Stats()
				equal(t, "active and queued", [2]int{s.Active, s.Queued}, [2]int{50, queue})
				close(gate)
				synctest.Wait()
			}
		}
	})
	t.Run("a Worker is free before its waiter is released", func(t *testing.T) {
		p := newPool(t, executor.Single(), executor.WithQueueCapacity(0))
		for range 5000 {
			must(t, errorOf(p.submit(background, nop)))
		}
	})
	bubble(t, "max is reached only by a full queue, or by eager growth", func(t *testing.T) {
		for want, growth := range map[int]executor.Option{1: executor.WithName("lazy"), 100: executor.WithEagerGrowth()} {
			p := newPool(t, executor.WithWorkers(1, 100), executor.WithQueueCapacity(1000), growth)
			p.hold(100)
			equal(t, "active", p.settled().Active, want)
		}
	})
	bubble(t, "lowering max retires idle Workers now and busy ones later", func(t *testing.T) {
		p := newPool(t, executor.Fixed(4))
		p.Prestart()
		release := p.hold(2)
		p.resize(func(l *executor.Limits) { l.Core, l.Max = 1, 1 })
		equal(t, "workers", p.settled().Workers, 2)
		p.hold(3)
		release()
		s := p.settled()
		equal(t, "workers, active, queued, largest", [4]int{s.Workers, s.Active, s.Queued, s.LargestWorkers}, [4]int{1, 1, 2, 4})
	})
	bubble(t, "shrinking the queue drops no job", func(t *testing.T) {
		p := newPool(t, executor.Single())
		release := p.hold(10)
		p.resize(func(l *executor.Limits) { l.Queue = 2 })
		is(t, p.Execute(background, nop), executor.ErrSaturated)
		release()
		equal(t, "succeeded", p.settled().Succeeded, 10)
	})
}

func TestG3_NoIdleWaiting(t *testing.T) {
	bubble(t, "a slow job strands none of those submitted with it", func(t *testing.T) {
		p := newPool(t, executor.Fixed(8))
		p.Prestart()
		for range 7 {
			for range 100 {
				must(t, p.Execute(background, nop))
			}
			must(t, p.Execute(background, waitFor(nil)))
		}
		must(t, p.Execute(background, nop))
		equal(t, "succeeded", p.settled().Succeeded, 701)
	})
	bubble(t, "raising the limits moves queued jobs and blocked submitters", func(t *testing.T) {
		p := newPool(t, executor.Single(), executor.WithQueueCapacity(2), executor.WithRejection(block))
		p.hold(3)
		for range 4 {
			spawn(func() error { return p.Execute(background, waitFor(nil)) })
		}
		equal(t, "blocked", p.settled().Blocked, 4)
		p.resize(func(l *executor.Limits) { l.Core, l.Max, l.Queue = 3, 4, 3 })
		s := p.settled()
		equal(t, "active, queued, blocked", [3]int{s.Active, s.Queued, s.Blocked}, [3]int{4, 3, 0})
	})
	bubble(t, "blocked submitters go by priority, then in order", func(t *testing.T) {
		for _, queue := range []int{0, 1} {
			p := newPool(t, executor.Single(), executor.WithQueueCapacity(queue), executor.WithRejection(block))
			release := p.hold(1 + queue)
			var order record[int]
			for i, priority := range []int{0, 0, 1, 0} {
				spawn(func() error { return p.Do(background, order.task(i), executor.Priority(priority)) })
			}
			release()
			synctest.Wait()
			sequence(t, "order", order.all(), 2, 0, 1, 3)
		}
	})
	bubble(t, "a submitter blocked on a busy key holds up no other", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2), executor.WithQueueCapacity(0), executor.WithRejection(block))
		releaseKey, releaseOther := p.hold(1, executor.SerialKey("k")), p.hold(1)
		keyed := spawn(func() error { return p.Do(background, nop, executor.SerialKey("k")) })
		plain := spawn(func() error { return p.Do(background, nop) })
		releaseOther()
		must(t, <-plain)
		equal(t, "blocked", p.settled().Blocked, 1)
		releaseKey()
		must(t, <-keyed)
	})
}

func TestSingleRunsJobsInOrderWhicheverWayTheyCame(t *testing.T) {
	p := newPool(t, executor.Single(), executor.WithQueueCapacity(16), executor.WithRejection(block))
	var order record[int]
	for i := range 5000 {
		switch {
		case i%97 == 0:
			must(t, p.Do(background, order.task(i)))
		case i%31 == 0:
			p.submit(background, order.task(i), executor.SerialKey(fmt.Sprint(i%2)))
		default:
			must(t, p.Execute(background, order.task(i)))
		}
	}
	must(t, p.Close())
	if got := order.all(); len(got) != 5000 || !slices.IsSorted(got) {
		t.Errorf("%d jobs ran, sorted: %v", len(got), slices.IsSorted(got))
	}
}

func TestKeepAlive(t *testing.T) {
	workersAfter := func(p *pool, d time.Duration) int {
		time.Sleep(d)
		return p.settled().Workers
	}
	bubble(t, "the surplus expires although a trickle of jobs goes on", func(t *testing.T) {
		p := newPool(t, executor.Cached(5))
		p.hold(5)()
		for range 59 {
			equal(t, "workers", workersAfter(p, time.Second), 5)
			must(t, p.Execute(background, nop))
		}
		equal(t, "workers", workersAfter(p, time.Second), 1)
		equal(t, "workers", workersAfter(p, time.Minute), 0)
	})
	bubble(t, "core Workers stay until core timeout is turned on", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2))
		p.Prestart()
		equal(t, "workers", workersAfter(p, time.Hour), 2)
		p.resize(func(l *executor.Limits) { l.CoreTimeout = true })
		equal(t, "workers", workersAfter(p, time.Minute-1), 2)
		equal(t, "workers", workersAfter(p, 1), 0)
	})
	bubble(t, "a shorter keep-alive applies to Workers that are idle already", func(t *testing.T) {
		p := newPool(t, executor.Cached(2))
		p.hold(2)()
		synctest.Wait()
		p.resize(func(l *executor.Limits) { l.KeepAlive = time.Second })
		equal(t, "workers", workersAfter(p, time.Second), 0)
	})
	bubble(t, "the last Worker stays while a job is queued", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2), executor.WithCoreTimeout())
		p.Prestart()
		p.Pause()
		f := p.submit(background, nop)
		equal(t, "workers", workersAfter(p, time.Hour), 1)
		f.Cancel()
		equal(t, "workers", workersAfter(p, time.Minute), 0)
	})
	bubble(t, "a lent Worker does not expire", func(t *testing.T) {
		p := newPool(t, executor.Cached(1))
		must(t, p.Do(background, func(context.Context) error {
			equal(t, "workers", workersAfter(p, time.Hour), 1)
			return nil
		}))
	})
}

func TestPause(t *testing.T) {
	bubble(t, "nothing starts, through a resize, until shutdown", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2), executor.WithQueueCapacity(3))
		p.Prestart()
		p.Pause()
		p.hold(3)()
		is(t, p.Do(background, nop), executor.ErrSaturated)
		p.resize(func(l *executor.Limits) { l.Core, l.Max = 4, 4 })
		equal(t, "queued", p.settled().Queued, 3)
		equal(t, "paused", p.Paused(), true)
		must(t, p.Close())
		equal(t, "succeeded", p.Stats().Succeeded, 3)
		p.Pause()
		equal(t, "paused after shutdown", p.Paused(), false)
		equal(t, "prestarted after shutdown", p.Prestart(), 0)
	})
	bubble(t, "Resume starts Workers for the backlog", func(t *testing.T) {
		p := newPool(t, executor.WithWorkers(0, 3), executor.WithEagerGrowth())
		p.Pause()
		p.hold(5)
		p.Resume()
		equal(t, "active", p.settled().Active, 3)
	})
}

func TestRunningJobsListsTheLongestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, executor.Single(), executor.WithQueueCapacity(0), executor.WithRejection(callerRuns))
		p.hold(1, executor.Named("first"))
		time.Sleep(time.Minute)
		spawn(func() error { return p.Do(background, waitFor(nil), executor.Named("second")) })
		time.Sleep(time.Second)
		var got []string
		for _, r := range p.RunningJobs() {
			got = append(got, fmt.Sprint(r.Name, " ", r.Worker, " ", r.Elapsed))
		}
		sequence(t, "running", got, "first 1 1m1s", "second 0 1s")
	})
}
