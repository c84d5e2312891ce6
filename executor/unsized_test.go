package executor_test

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// flood starts n callers of Do, and returns how many more jobs are then active.
func (p *pool) flood(n int, task executor.Task, opts ...executor.TaskOption) int {
	before := p.settled().Active
	for range n {
		go func() { _ = p.Do(background, task, opts...) }()
	}
	return p.settled().Active - before
}

func streaming(task executor.Task) executor.Task {
	return func(ctx context.Context) error {
		executor.BeginStream(ctx)
		executor.BeginStream(ctx)
		return task(ctx)
	}
}

// database serves queries of 40 ms on a few connections.
func database(connections int) executor.Task {
	taken := make(chan struct{}, connections)
	return func(context.Context) error {
		taken <- struct{}{}
		time.Sleep(40 * time.Millisecond)
		<-taken
		return nil
	}
}

// congest offers a database of 200 queries a second a light load, and then three times too much.
func (p *pool) congest(name string, length time.Duration) []reply {
	query := database(8)
	request := func() error {
		// Go orders the events of one instant at random, so no two requests take the same time.
		travel := sleep(1 + time.Duration(time.Now().UnixNano()%999_983))
		return p.Do(background, inTurn(travel, query, travel), executor.Named(name), executor.Sheddable())
	}
	offer(50, 3*time.Second, request)
	return offer(600, length, request)
}

func TestWithNoSize(t *testing.T) {
	procs := runtime.GOMAXPROCS(0)
	for name, submit := range map[string]func(*pool, executor.Task){
		"Execute": func(p *pool, task executor.Task) { _ = p.Execute(background, task) },
		"Submit":  func(p *pool, task executor.Task) { p.submit(background, task) },
		"groups":  func(p *pool, task executor.Task) { go func() { _ = asMember(p.Executor, task) }() },
		"timers":  func(p *pool, task executor.Task) { _, _ = p.After(background, time.Second, task) },
		"a request's Execute": func(p *pool, task executor.Task) {
			_ = p.Do(background, func(ctx context.Context) error { return p.Execute(ctx, task) })
		},
	} {
		bubble(t, name+": GOMAXPROCS at a time", func(t *testing.T) {
			p := newPool(t)
			for range procs + 50 {
				submit(p, untilCancelled)
			}
			time.Sleep(time.Minute)
			s := p.settled()
			sequence(t, "active and queued", []int{s.Active, s.Queued}, procs, 50)
		})
	}
	bubble(t, "Do starts at once, even with every Worker busy", func(t *testing.T) {
		p := newPool(t)
		p.hold(procs + 1)
		equal(t, "started", p.flood(2000, untilCancelled), 2000)
	})
	bubble(t, "Do takes no Worker from Execute", func(t *testing.T) {
		p := newPool(t)
		p.flood(100, untilCancelled)
		equal(t, "a job waited", p.delay(), 0)
	})
	bubble(t, "Do keeps to its serial key across names, and to Pause", func(t *testing.T) {
		p, order := newPool(t), new(record[int])
		p.Pause()
		for i := range 6 {
			task, opts := inTurn(sleep(time.Second), order.task(i)), []executor.TaskOption{executor.SerialKey("k"), executor.Named(fmt.Sprint(i % 2))}
			if i%3 == 2 {
				p.start(task, opts...)
			} else {
				p.call(task, opts...)
			}
		}
		equal(t, "queued", p.settled().Queued, 6)
		equal(t, "drained after", timed(t, p.Close), 6*time.Second)
		sequence(t, "order", order.all(), 0, 1, 2, 3, 4, 5)
	})
	bubble(t, "each request runs 16 subtasks at a time, whatever the others do", func(t *testing.T) {
		p := newPool(t)
		p.hold(procs + 1)
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() {
				took := timed(t, func() error {
					return p.Do(background, func(ctx context.Context) error {
						_, err := executor.All(ctx, p.Executor, slices.Repeat(answers{answer(0, time.Second, nil)}, 32))
						return err
					})
				})
				if took > 2*time.Second {
					t.Errorf("32 subtasks of a second took %v", took)
				}
			})
		}
		wg.Wait()
	})
	bubble(t, "a hung name does not delay another", func(t *testing.T) {
		p := newPool(t)
		for range 100 {
			p.flood(20, untilCancelled, executor.Named("hung"))
			equal(t, "a healthy job took", timed(t, func() error { return p.Do(background, sleep(100*time.Millisecond)) }), 100*time.Millisecond)
		}
	})
}

func TestTheCeiling(t *testing.T) {
	bubble(t, "no name can take it all, and all together cannot pass it", func(t *testing.T) {
		p := newPool(t, executor.WithCeiling(100))
		equal(t, "the first name's jobs", p.flood(150, untilCancelled, executor.Named("a")), 90)
		sequence(t, "limits", p.ConcurrencyLimits(), executor.ConcurrencyLimit{Job: "a", Value: 90, Reason: "ceiling"})
		equal(t, "the second name's jobs", p.flood(20, untilCancelled, executor.Named("b")), 9)
		must(t, p.Do(background, nop, executor.Named("c")))
		for i := range 20 {
			p.flood(1, untilCancelled, executor.Named(fmt.Sprint(i)))
		}
		equal(t, "active", p.settled().Active, 100)
	})
	bubble(t, "it is 10,000 by default", func(t *testing.T) {
		equal(t, "one name's jobs", newPool(t).flood(9100, untilCancelled), 9000)
	})
	bubble(t, "a job that it holds is an ordinary queued job", func(t *testing.T) {
		p, order, limits := newPool(t, executor.WithCeiling(1), executor.WithQueueCapacity(3)), new(record[int]), new(record[string])
		p.Observe(executor.Observer{Ended: func(_ executor.Job, r executor.Result) { limits.add(r.Limit.Reason) }})
		p.call(sleep(time.Second))
		for _, priority := range []int{1, 3, 2} {
			p.call(inTurn(sleep(time.Second), order.task(priority)), executor.Priority(priority))
		}
		equal(t, "queued", p.settled().Queued, 3)
		is(t, p.Do(background, nop), executor.ErrSaturated)
		must(t, p.Close())
		sequence(t, "order", order.all(), 3, 2, 1)
		sequence(t, "limits met", limits.all(), "ceiling", "", "ceiling", "ceiling", "ceiling")
	})
	bubble(t, "names that it holds are served by priority, and then in order", func(t *testing.T) {
		p, order := newPool(t, executor.WithCeiling(1)), new(record[string])
		p.call(sleep(time.Second))
		for _, name := range []string{"a", "b", "c"} {
			p.call(order.task(name), executor.Named(name))
		}
		p.call(order.task("urgent"), executor.Named("b"), executor.Priority(1))
		must(t, p.Close())
		sequence(t, "order", order.all(), "urgent", "a", "b", "c")
	})
	bubble(t, "tasks that fill it can still call Do", func(t *testing.T) {
		p := newPool(t, executor.WithCeiling(10))
		p.flood(50, inTurn(sleep(time.Second), func(ctx context.Context) error { return p.Do(ctx, sleep(time.Second)) }))
		time.Sleep(time.Minute)
		equal(t, "succeeded", p.settled().Succeeded, 100)
	})
	for name, task := range map[string]executor.Task{"streams": streaming(sleep(time.Minute)), "parked jobs": parked(sleep(time.Minute))} {
		bubble(t, name+" count toward it", func(t *testing.T) {
			p := newPool(t, executor.WithCeiling(100))
			equal(t, "started", p.flood(100, task), 90)
			equal(t, "all done after", timed(t, p.Close), 2*time.Minute)
		})
	}
	bubble(t, "it holds for more names than are told apart", func(t *testing.T) {
		p := newPool(t, executor.WithCeiling(1500))
		for i := range 2000 {
			p.call(sleep(time.Minute), executor.Named(fmt.Sprint(i)))
		}
		if active := p.settled().Active; active < 1400 || active > 1500 {
			t.Errorf("%d jobs are active", active)
		}
		must(t, p.Close())
		equal(t, "succeeded", p.Stats().Succeeded, 2000)
	})
}

func TestAStream(t *testing.T) {
	bubble(t, "is shown as one", func(t *testing.T) {
		p := newPool(t)
		p.call(inTurn(sleep(time.Second), streaming(untilCancelled)))
		equal(t, "a stream before it says so", p.RunningJobs()[0].Stream, false)
		time.Sleep(2 * time.Second)
		job := p.RunningJobs()[0]
		sequence(t, "Stream and Streaming", []bool{job.Stream, job.Streaming()}, true, true)
	})
	bubble(t, "is no sign of congestion", func(t *testing.T) {
		p := newPool(t)
		offer(100, 3*time.Second, func() error { return p.Do(background, sleep(10*time.Millisecond)) })
		for range 200 {
			equal(t, "started", p.flood(10, streaming(untilCancelled), executor.Sheddable()), 10)
			time.Sleep(50 * time.Millisecond)
		}
		sequence(t, "limits", p.ConcurrencyLimits())
	})
	bubble(t, "keeps its Worker on a pool with a size", func(t *testing.T) {
		equal(t, "started", newPool(t, executor.Fixed(2)).flood(5, streaming(untilCancelled)), 2)
	})
}

func TestASizeCanBeGivenAndTakenAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, events, size := newPool(t), new(record[string]), runtime.GOMAXPROCS(0)+1
		p.Observe(executor.Observer{Event: func(e executor.Event) { events.add(e.Name) }})
		p.resize(func(l *executor.Limits) { l.KeepAlive = time.Hour })
		equal(t, "sized by a change of keep-alive", p.Sized(), false)
		p.resize(func(l *executor.Limits) { l.Core, l.Max = size, size })
		equal(t, "sized by a change of Max", p.Sized(), true)
		equal(t, "started with a size", p.flood(size+100, untilCancelled), size)
		p.SetSized(false)
		p.SetSized(false)
		equal(t, "active without it", p.settled().Active, size+100)
		equal(t, "Max", p.Limits().Max, size-1)
		sequence(t, "events", events.all(), "limits.changed", "limits.changed", "limits.changed")
	})
}

func TestACongestedName(t *testing.T) {
	bubble(t, "has a limit that can be seen, which delays no other name and is lifted afterwards", func(t *testing.T) {
		p, events, met := newPool(t), new(record[string]), new(record[executor.ConcurrencyLimit])
		p.Observe(executor.Observer{
			Event: func(e executor.Event) { events.add(e.Name + " " + e.Key) },
			Ended: func(_ executor.Job, r executor.Result) {
				if r.Outcome == executor.Dropped {
					met.add(r.Limit)
				}
			},
		})
		var wg sync.WaitGroup
		wg.Go(func() { p.congest("db", 7*time.Second) })
		wg.Go(func() {
			for _, r := range offer(50, 10*time.Second, func() error { return p.Do(background, sleep(time.Second), executor.Sheddable()) }) {
				equal(t, "a healthy reply", r, reply{sent: r.sent, took: time.Second})
			}
		})
		time.Sleep(9*time.Second + time.Microsecond)
		if limits := p.ConcurrencyLimits(); len(limits) != 1 || limits[0].Value < 4 || limits[0].Value > 24 {
			t.Errorf("the limits for 8 connections are %v", limits)
		} else {
			equal(t, "limit", limits[0], executor.ConcurrencyLimit{Job: "db", Value: limits[0].Value, Reason: "congested"})
			sequence(t, "gauges", p.Gauges(), executor.Gauge{Layer: "executor", Name: "concurrency_limit", Key: "db", Value: float64(limits[0].Value), Text: "congested"})
		}
		wg.Wait()
		if shed := met.all(); len(shed) == 0 || slices.ContainsFunc(shed, func(l executor.ConcurrencyLimit) bool { return l.Job != "db" || l.Value == 0 }) {
			t.Errorf("not all of the %d jobs that were shed name the limit", len(shed))
		}
		time.Sleep(time.Minute)
		sequence(t, "gauges afterwards", p.Gauges())
		sequence(t, "events", events.all(), "limit.imposed db", "limit.lifted db")
	})
	bubble(t, "loses its limit when the pool is given a size", func(t *testing.T) {
		p := newPool(t)
		done := spawn(func() error {
			p.congest("db", 5*time.Second)
			return nil
		})
		time.Sleep(6 * time.Second)
		equal(t, "limits before", len(p.ConcurrencyLimits()), 1)
		p.SetSized(true)
		time.Sleep(time.Second)
		sequence(t, "limits", p.ConcurrencyLimits())
		must(t, <-done)
	})
	bubble(t, "is found after more names have come and gone than are told apart", func(t *testing.T) {
		p := newPool(t)
		for i := range 1500 {
			must(t, p.Do(background, nop, executor.Named(fmt.Sprint(i))))
		}
		time.Sleep(5 * time.Minute)
		p.congest("db", 3*time.Second)
		equal(t, "limits", len(p.ConcurrencyLimits()), 1)
	})
}

func TestG10_OverloadGoesTheSameWayOnEveryRun(t *testing.T) {
	var first []reply
	for run := range 3 {
		synctest.Test(t, func(t *testing.T) {
			replies := newPool(t).congest("db", 4*time.Second)
			slices.SortFunc(replies, func(a, b reply) int { return cmp.Compare(a.sent, b.sent) })
			if run == 0 {
				first = replies
			}
			for i, r := range replies {
				if r.took != first[i].took || (r.err == nil) != (first[i].err == nil) {
					t.Fatalf("request %d: %v, but in the first run %v", i, r, first[i])
				}
			}
		})
	}
}

func TestG7_AnIdlePoolHasNoTimerOrGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, executor.WithCoreTimeout())
		p.congest("db", 3*time.Second)
		must(t, errorOf(p.start(parked(sleep(time.Second)))))
		time.Sleep(time.Hour)
		equal(t, "Workers", p.settled().Workers, 0)
		// Every callback of a timer has a goroutine of its own.
		created := []metrics.Sample{{Name: "/sched/goroutines-created:goroutines"}}
		metrics.Read(created)
		before := created[0].Value.Uint64()
		time.Sleep(24 * time.Hour)
		metrics.Read(created)
		if n := created[0].Value.Uint64() - before; n > 10 { // the runtime may start a few
			t.Errorf("%d goroutines were started in an idle day", n)
		}
	})
}
