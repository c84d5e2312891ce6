//go:build !race

package executor_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// crowds make n jobs wait for others at the same time, and return when all have ended.
var crowds = map[string]func(t testing.TB, n int){
	"one task's goroutines call Do": func(t testing.TB, n int) {
		crowd(t, 1, func(ctx context.Context, e *executor.Executor, _ func()) error {
			var wg sync.WaitGroup
			open := make(chan struct{})
			for range n {
				wg.Go(func() { _ = e.Do(ctx, waitFor(open)) })
			}
			for e.Stats().Submitted <= uint64(n) {
				runtime.Gosched()
			}
			close(open)
			wg.Wait()
			return nil
		}, n+1)
	},
	"tasks wait in All": func(t testing.TB, n int) {
		crowd(t, n, func(ctx context.Context, e *executor.Executor, together func()) error {
			together()
			_, err := executor.All(ctx, e, answers{yielding, yielding})
			return err
		}, 3*n)
	},
	"tasks wait at one serial key": func(t testing.TB, n int) {
		crowd(t, n, func(ctx context.Context, e *executor.Executor, together func()) error {
			together()
			_, err := executor.Call(ctx, e, yielding, executor.SerialKey("k"))
			return err
		}, 2*n)
	},
}

func yielding(context.Context) (int, error) {
	runtime.Gosched()
	return 0, nil
}

// crowd fills a pool with tasks. Each calls together, which returns once all the others have too.
func crowd(t testing.TB, tasks int, task func(ctx context.Context, e *executor.Executor, together func()) error, jobs int) {
	e, err := executor.New(executor.Fixed(tasks), executor.WithQueueCapacity(executor.Unbounded))
	if err != nil {
		t.Fatal(err)
	}
	var arrived, ended sync.WaitGroup
	arrived.Add(tasks)
	for range tasks {
		ended.Go(func() {
			_ = e.Do(background, func(ctx context.Context) error {
				return task(ctx, e, func() {
					arrived.Done()
					arrived.Wait()
				})
			})
		})
	}
	ended.Wait()
	if err := e.Close(); err != nil || e.Stats().Succeeded != uint64(jobs) {
		t.Errorf("want %d successes, got %+v and %v", jobs, e.Stats(), err)
	}
}

func TestWhatAJobAllocatesDoesNotGrowWithTheWaiters(t *testing.T) {
	for name, run := range crowds {
		each := func(n int) float64 { return testing.AllocsPerRun(1, func() { run(t, n) }) / float64(n) }
		if few, many := each(100), each(2000); many > 1.5*few {
			t.Errorf("%s: %.1f allocations each with 100 waiters, and %.1f with 2,000", name, few, many)
		}
	}
}

func BenchmarkWaiters(b *testing.B) {
	for name, run := range crowds {
		for _, n := range []int{100, 1000, 10_000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					run(b, n)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/waiter")
			})
		}
	}
}

func TestG7_ATaskThatReschedulesItselfKeepsOnlyItsFirstCallersValues(t *testing.T) {
	const rounds, slack = 20_000, 256 << 10
	wrapper := executor.Middleware{
		Admit: func(ctx context.Context, job executor.Job) (context.Context, error) {
			return context.WithValue(ctx, key("id"), job.ID), nil
		},
		Layers: []executor.Middleware{around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
			ctx, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			return next(ctx, job)
		})},
	}
	for way, again := range map[string]func(context.Context, *pool, executor.Task) error{
		"Execute": func(ctx context.Context, p *pool, task executor.Task) error { return p.Execute(ctx, task) },
		"After": func(ctx context.Context, p *pool, task executor.Task) error {
			_, err := p.After(context.WithoutCancel(ctx), time.Millisecond, task)
			return err
		},
		"Submit": func(ctx context.Context, p *pool, task executor.Task) error {
			p.submit(context.WithoutCancel(ctx), task)
			return nil
		},
	} {
		for name, layers := range map[string][]executor.Middleware{"bare": nil, "wrapped": {wrapper}} {
			bubble(t, way+", "+name, func(t *testing.T) {
				p, before, last := newPool(t, executor.WithMiddleware(layers...)), heapInUse(), make(chan struct{})
				var task executor.Task
				runs := 0
				task = func(ctx context.Context) error {
					if runs++; runs < rounds {
						return again(ctx, p, task)
					}
					defer close(last)
					if grown := heapInUse() - before; grown > slack {
						t.Errorf("each round keeps %d bytes", grown/rounds)
					}
					equal(t, "the first caller's value", ctx.Value(key("user")), any("ada"))
					must(t, ctx.Err())
					return nil
				}
				must(t, p.Execute(context.WithValue(background, key("user"), "ada"), task))
				<-last
			})
		}
	}
}

func TestG7_JobNamesTakeBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, before := newPool(t), heapInUse()
		use := func(from, to int) int64 {
			for i := from; i < to; i++ {
				must(t, p.Do(background, nop, executor.Named(fmt.Sprint("name ", i))))
			}
			time.Sleep(2 * time.Minute)
			return heapInUse() - before
		}
		first := use(0, 1000)
		if first > 1000*4096 {
			t.Errorf("a name takes %d bytes", first/1000)
		}
		if later := max(use(1000, 20_000), use(20_000, 40_000)); later > first+256<<10 {
			t.Errorf("1,000 names take %d bytes, and 40,000 take %d", first, later)
		}
	})
}
