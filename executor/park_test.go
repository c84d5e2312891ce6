package executor_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

func parked(wait executor.Task) executor.Task {
	return func(ctx context.Context) (err error) {
		executor.Park(ctx, func() { err = wait(ctx) })
		return err
	}
}

func inTurn(tasks ...executor.Task) executor.Task {
	return func(ctx context.Context) error {
		for _, task := range tasks {
			if err := task(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

// timed returns how long f took, and fails the test if f does.
func timed(t *testing.T, f func() error) time.Duration {
	t.Helper()
	start := time.Now()
	must(t, f())
	return time.Since(start)
}

// start runs task in the background, and lets it get as far as it can.
func (p *pool) start(task executor.Task, opts ...executor.TaskOption) *executor.Future[int] {
	p.t.Helper()
	defer synctest.Wait()
	return p.submit(background, task, opts...)
}

// call is start for Do.
func (p *pool) call(task executor.Task, opts ...executor.TaskOption) <-chan error {
	return spawn(func() error { return p.Do(background, task, opts...) })
}

// delay is how long a new job takes to be run.
func (p *pool) delay(opts ...executor.TaskOption) time.Duration {
	p.t.Helper()
	return timed(p.t, func() error { return errorOf(p.submit(background, nop, opts...)) })
}

func TestParkLetsAnotherJobHaveTheWorker(t *testing.T) {
	for name, start := range map[string]func(*pool, executor.Task){
		"Execute": func(p *pool, task executor.Task) { must(p.t, p.Execute(background, task)) },
		"Submit":  func(p *pool, task executor.Task) { p.start(task) },
		"Do":      func(p *pool, task executor.Task) { p.call(task) },
		"nested Do": func(p *pool, task executor.Task) {
			p.call(func(ctx context.Context) error { return p.Do(ctx, task) })
		},
		"awaited Submit": func(p *pool, task executor.Task) {
			p.call(func(ctx context.Context) error {
				_, err := p.submit(ctx, task).Wait(ctx)
				return err
			})
		},
	} {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, executor.Fixed(2))
			p.hold(1)
			start(p, parked(sleep(time.Minute)))
			time.Sleep(time.Second)
			equal(t, "parked", p.settled().Parked, 1)
			equal(t, "another job waited", p.delay(), 0)
			time.Sleep(time.Minute)
			s := p.settled()
			equal(t, "parked afterwards", s.Parked, 0)
			equal(t, "active afterwards", s.Active, 1)
			equal(t, "most Workers", s.LargestWorkers, 2)
		})
	}
}

func TestAParkedJob(t *testing.T) {
	bubble(t, "stays active, and keeps its Worker while nobody wants it", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2))
		p.start(parked(untilCancelled))
		time.Sleep(time.Minute)
		s, running := p.settled(), p.RunningJobs()
		sequence(t, "active, parked and Workers", []int{s.Active, s.Parked, s.Workers}, 1, 1, 1)
		equal(t, "listed as parked", running[0].Parked, true)
		equal(t, "its Worker", running[0].Worker, 1)
		equal(t, "time parked so far", running[0].Job.Parked(), time.Minute)
	})
	bubble(t, "gives its Worker to a job that was already queued", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2))
		p.hold(1)
		p.start(inTurn(sleep(time.Second), parked(untilCancelled)))
		equal(t, "the queued job waited", p.delay().Truncate(time.Millisecond), time.Second)
	})
	bubble(t, "comes back ahead of the queue, and within the limit", func(t *testing.T) {
		p, order := newPool(t, executor.Fixed(2)), new(record[string])
		p.hold(1)
		p.start(inTurn(parked(sleep(time.Second)), order.task("parked")), executor.Priority(-1))
		p.start(inTurn(sleep(1500*time.Millisecond), order.task("stand-in")))
		must(t, errorOf(p.start(order.task("queued"), executor.Priority(9))))
		sequence(t, "order", order.all(), "stand-in", "parked", "queued")
	})
	bubble(t, "keeps its serial key", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2))
		p.hold(1)
		p.start(parked(sleep(time.Minute)), executor.SerialKey("k"))
		equal(t, "another key waited", p.delay(executor.SerialKey("other")), 0)
		equal(t, "its key waited", p.delay(executor.SerialKey("k")), time.Minute)
	})
	bubble(t, "keeps the only Worker", func(t *testing.T) {
		p := newPool(t, executor.Single())
		p.start(parked(sleep(time.Minute)))
		equal(t, "parked", p.settled().Parked, 0)
		equal(t, "the next job waited", p.delay(), time.Minute)
	})
	bubble(t, "keeps its Worker once as many are parked as the queue holds", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2), executor.WithQueueCapacity(3))
		for range 8 {
			p.start(parked(untilCancelled))
		}
		s := p.settled()
		sequence(t, "active, parked and queued", []int{s.Active, s.Parked, s.Queued}, 5, 3, 3)
		is(t, p.Execute(background, nop), executor.ErrSaturated)
	})
	bubble(t, "keeps a Worker that a factory set up", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2), executor.WithWorkerFactory(func(_ int, loop func()) error {
			loop()
			return nil
		}))
		p.hold(1)
		p.start(parked(sleep(time.Minute)))
		equal(t, "the next job waited", p.delay(), time.Minute)
	})
	bubble(t, "is parked while any of its goroutines is", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2))
		f := p.start(func(ctx context.Context) error {
			var wg sync.WaitGroup
			wg.Go(func() { _ = parked(sleep(time.Second))(ctx) })
			wg.Go(func() { _ = parked(parked(sleep(3 * time.Second)))(ctx) })
			wg.Wait()
			return nil
		})
		time.Sleep(2 * time.Second)
		equal(t, "parked", p.settled().Parked, 1)
		must(t, errorOf(f))
		equal(t, "parked afterwards", p.settled().Parked, 0)
	})
	bubble(t, "has its time told apart, whether or not it gave up its Worker", func(t *testing.T) {
		for _, size := range []executor.Option{executor.Single(), executor.Fixed(2), executor.WithName("unsized")} {
			var result executor.Result
			p := newPool(t, size, executor.WithMiddleware(onDone(func(_ context.Context, _ executor.Job, r executor.Result) { result = r })))
			must(t, p.Do(background, inTurn(parked(sleep(time.Second)), sleep(time.Minute), parked(sleep(time.Second)))))
			sequence(t, "ran and parked", []time.Duration{result.Ran, result.Parked}, 62*time.Second, 2*time.Second)
		}
	})
	bubble(t, "delays termination, and can finish while the pool is paused or shutting down", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2))
		p.hold(1)()
		f := p.start(parked(sleep(time.Second)))
		p.start(parked(sleep(time.Minute)))
		p.delay()
		p.Pause()
		equal(t, "back after", timed(t, func() error { return errorOf(f) }), time.Second)
		equal(t, "closed after", timed(t, p.Close), 59*time.Second)
	})
	bubble(t, "waits for a Worker to run a nested Do", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2))
		p.hold(1)
		f := p.start(parked(func(ctx context.Context) error {
			time.Sleep(time.Second)
			return p.Do(ctx, nop)
		}))
		p.start(sleep(1500 * time.Millisecond))
		equal(t, "done after", timed(t, func() error { return errorOf(f) }), 1500*time.Millisecond)
	})
}

func TestParkOutsideATaskOnlyWaits(t *testing.T) {
	p, calls := newPool(t, executor.Fixed(2)), 0
	var ended context.Context
	must(t, p.Do(background, func(ctx context.Context) error {
		ended = ctx
		return nil
	}))
	for _, ctx := range []context.Context{background, ended} {
		executor.BeginStream(ctx)
		executor.Park(ctx, func() {
			calls++
			equal(t, "parked", p.Stats().Parked, 0)
		})
	}
	equal(t, "calls", calls, 2)
}

func TestG2_AJobThatEndsInParkLeavesTheLimitExact(t *testing.T) {
	for name, task := range map[string]executor.Task{
		"panic":  parked(inTurn(sleep(time.Second), func(context.Context) error { panic(errBoom) })),
		"Goexit": parked(inTurn(sleep(time.Second), goexit)),
		"a goroutine left behind": func(ctx context.Context) error {
			go executor.Park(ctx, func() { time.Sleep(2 * time.Second) })
			return sleep(time.Second)(ctx)
		},
	} {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, executor.Fixed(2))
			p.start(task)
			p.hold(5)
			time.Sleep(time.Minute)
			s := p.settled()
			sequence(t, "active, parked and queued", []int{s.Active, s.Parked, s.Queued}, 2, 0, 3)
		})
	}
}

func TestAParkedTaskThatHoldsALockCannotDeadlockThePool(t *testing.T) {
	bubble(t, "it goes on after a second, and nothing starts until the pool is under its limit", func(t *testing.T) {
		p, lock, done := newPool(t, executor.Fixed(2)), make(chan struct{}), make(chan struct{})
		p.start(inTurn(parked(sleep(time.Minute)), func(ctx context.Context) error {
			close(lock)
			return waitFor(done)(ctx)
		}))
		p.start(inTurn(waitFor(lock), sleep(time.Second)))
		p.start(inTurn(waitFor(lock), untilCancelled))
		queued := p.start(nop)
		equal(t, "unlocked after", timed(t, func() error { return waitFor(lock)(background) }), 61*time.Second)
		time.Sleep(time.Hour)
		s := p.settled()
		sequence(t, "active and queued", []int{s.Active, s.Queued}, 2, 1)
		close(done)
		equal(t, "the queued job then waited", timed(t, func() error { return errorOf(queued) }), 0)
	})
	bubble(t, "it does not go over the limit while jobs are ending", func(t *testing.T) {
		p, running := newPool(t, executor.Fixed(2)), new(peak)
		for range 20 {
			p.start(inTurn(parked(sleep(time.Second)), running.during(sleep(900*time.Millisecond))))
		}
		must(t, p.Close())
		equal(t, "most at once", running.most(), 2)
	})
	t.Run("with a real mutex", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2))
		var mu sync.Mutex
		var contenders sync.WaitGroup
		contenders.Add(2)
		mu.Lock()
		must(t, p.Execute(background, func(ctx context.Context) error {
			defer mu.Unlock()
			executor.Park(ctx, contenders.Wait)
			return nil
		}))
		for range 2 {
			must(t, p.Execute(background, func(context.Context) error {
				contenders.Done()
				mu.Lock()
				defer mu.Unlock()
				return nil
			}))
		}
		must(t, p.Close())
		equal(t, "succeeded", p.Stats().Succeeded, 3)
	})
}

func TestAParkThatNobodyNeedsStartsNoWorker(t *testing.T) {
	p := newPool(t, executor.Fixed(2))
	must(t, errorOf(p.submit(background, func(ctx context.Context) error {
		for range 1000 {
			executor.Park(ctx, runtime.Gosched)
		}
		return nil
	})))
	equal(t, "most Workers", p.Stats().LargestWorkers, 1)
}

// A peak counts how many tasks ran at once.
type peak struct {
	mu           sync.Mutex
	now, highest int
}

func (p *peak) add(delta int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now += delta
	p.highest = max(p.highest, p.now)
	return p.highest
}

func (p *peak) most() int { return p.add(0) }

func (p *peak) during(task executor.Task) executor.Task {
	return func(ctx context.Context) error {
		p.add(1)
		defer p.add(-1)
		return task(ctx)
	}
}
