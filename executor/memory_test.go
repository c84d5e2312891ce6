//go:build !race

package executor_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"go.uber.org/goleak"

	"github.com/penstock-go/penstock/executor"
)

// The race detector changes what is allocated, so these tests run without it.

func heapInUse() int64 {
	runtime.GC()
	runtime.GC() // empties sync.Pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func zero(context.Context) (int, error) { return 0, nil }

func TestAllocationBudgets(t *testing.T) {
	ctx, cancel := context.WithCancel(context.WithValue(background, key("user"), "ada"))
	defer cancel()
	p := newPool(t, executor.Fixed(2), executor.WithQueueCapacity(executor.Unbounded))
	g := executor.NewGroup(ctx, p.Executor)
	paused := newPool(t, executor.WithQueueCapacity(executor.Unbounded))
	paused.Pause()
	for _, c := range []struct {
		name   string
		budget float64
		call   func()
	}{
		{"Do", 1, func() { _ = p.Do(ctx, nop) }},
		{"Do with options", 1, func() {
			_ = p.Do(ctx, nop, executor.Named("a"), executor.Sheddable(), executor.Once(), executor.Priority(1))
		}},
		{"Submit and Wait", 4, func() {
			f, _ := executor.Submit(ctx, p.Executor, zero)
			_, _ = f.Wait(ctx)
		}},
		{"Submit to a queue", 3, func() { _, _ = executor.Submit(ctx, paused.Executor, zero) }},
		{"Execute", 1, func() { _ = p.Execute(ctx, nop) }},
		{"Do behind a queue", 1, func() { _ = p.Do(ctx, nop) }},
		{"Group.Go", 1, func() { _ = g.Go(nop) }},
	} {
		if got := testing.AllocsPerRun(2000, c.call); got > c.budget {
			t.Errorf("%s makes %v allocations; the budget is %v", c.name, got, c.budget)
		}
	}
	must(t, g.Wait())
}

func TestG7_MemoryFollowsUse(t *testing.T) {
	const jobs, slack = 50_000, 256 << 10
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	for name, c := range map[string]struct {
		perJob int64 // 0: no budget while queued
		submit func(*pool, int)
	}{
		"Execute":      {256, func(p *pool, _ int) { _ = p.Execute(ctx, nop) }},
		"with options": {256, func(p *pool, _ int) { _ = p.Execute(ctx, nop, executor.Named("a"), executor.Sheddable()) }},
		"Submit":       {256, func(p *pool, _ int) { _, _ = executor.Submit(ctx, p.Executor, zero) }},
		"priorities":   {0, func(p *pool, i int) { _ = p.Execute(ctx, nop, executor.Priority(i), executor.Sheddable()) }},
		"tenants":      {0, func(p *pool, i int) { _ = p.Execute(ctx, nop, executor.Tenant(fmt.Sprint(i)), executor.Sheddable()) }},
		"keys":         {0, func(p *pool, i int) { _ = p.Execute(ctx, nop, executor.SerialKey(fmt.Sprint(i))) }},
	} {
		t.Run(name, func(t *testing.T) {
			before := heapInUse()
			p := newPool(t, executor.Single(), executor.WithQueueCapacity(1<<30), executor.WithShedding(time.Hour, time.Hour))
			p.Pause()
			for i := range jobs {
				c.submit(p, i)
			}
			if perJob := (heapInUse() - before) / jobs; c.perJob > 0 && perJob > c.perJob {
				t.Errorf("a queued job takes %d bytes; the budget is %d", perJob, c.perJob)
			}
			must(t, p.Close())
			equal(t, "succeeded", p.Stats().Succeeded, jobs)
			if left := heapInUse() - before; left > slack {
				t.Errorf("%d bytes are left behind", left)
			}
		})
	}
	t.Run("a group of a million jobs on a queue of 16", func(t *testing.T) {
		p := newPool(t, executor.WithQueueCapacity(16))
		g, before := executor.NewGroup(ctx, p.Executor), heapInUse()
		for i := range 1_000_000 {
			_ = g.Go(nop)
			if i%250_000 == 249_999 && heapInUse()-before > slack {
				t.Fatalf("the heap has grown after %d jobs", i)
			}
		}
		must(t, g.Wait())
	})
	for name, layers := range map[string][]executor.Middleware{
		"bare": nil,
		"under middleware": {around(passOn), {
			Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) { return ctx, nil },
			Done:  func(context.Context, executor.Job, executor.Result) {},
		}},
	} {
		t.Run("a task that resubmits itself, "+name, func(t *testing.T) {
			p, before, grown := newPool(t, executor.WithMiddleware(layers...)), heapInUse(), make(chan int64)
			var again executor.Task
			runs := 0
			again = func(ctx context.Context) error {
				if runs++; runs < jobs {
					return p.Execute(ctx, again)
				}
				grown <- heapInUse() - before
				return ctx.Err()
			}
			must(t, p.Execute(ctx, again))
			if got := <-grown; got > slack {
				t.Errorf("its ancestors keep %d bytes", got)
			}
		})
	}
	t.Run("tasks that watch a long-lived context", func(t *testing.T) {
		p, before := newPool(t), heapInUse()
		for range jobs {
			_ = p.Do(ctx, func(ctx context.Context) error {
				ctx.Done()
				return nil
			})
		}
		if got := heapInUse() - before; got > slack {
			t.Errorf("the context keeps %d bytes", got)
		}
	})
}

func TestG7_AFinishedJobIsCollectable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, executor.Single(), executor.WithMiddleware(spy("a", new(record[string]))))
		release := p.hold(1)
		var pointers []weak.Pointer[[64]byte]
		var futures []*executor.Future[int]
		live, cancel := context.WithCancel(background)
		defer cancel()
		g := executor.NewGroup(live, p.Executor)
		for i := range 20 {
			inClosure, inContext := new([64]byte), new([64]byte)
			pointers = append(pointers, weak.Make(inClosure), weak.Make(inContext))
			ctx := context.WithValue(live, key("data"), inContext)
			task := func(context.Context) error { return errors.New(string(inClosure[:])) }
			switch i / 5 {
			case 0:
				futures = append(futures, p.submit(ctx, task))
			case 1:
				spawn(func() error { return p.Do(ctx, task) })
			case 2:
				must(t, g.Go(func(ctx context.Context) error { return errors.Unwrap(task(ctx)) }))
			default:
				must(t, p.Execute(ctx, task))
			}
		}
		p.hold(2)
		release()
		synctest.Wait()
		runtime.GC()
		for i, pointer := range pointers {
			if pointer.Value() != nil {
				t.Errorf("job %d is still held", i/2)
			}
		}
		runtime.KeepAlive(futures)
		must(t, g.Wait())
	})
}

func TestG7_NoGoroutineBeforeTheFirstJobOrAfterTermination(t *testing.T) {
	others := goleak.IgnoreCurrent()
	pools := make([]*pool, 1000)
	for i := range pools {
		pools[i] = newPool(t, executor.ForCPU())
	}
	goleak.VerifyNone(t, others)
	for _, p := range pools {
		for _, submit := range waysIn {
			must(t, submit(p, nop))
		}
		must(t, p.Close())
	}
	goleak.VerifyNone(t, others)
}

func TestG7_AContextThatOutlivesItsJobDoesNotKeepTheTask(t *testing.T) {
	p, inClosure := newPool(t), new([64]byte)
	pointer := weak.Make(inClosure)
	var kept context.Context
	must(t, p.Do(background, func(ctx context.Context) error {
		kept = ctx
		inClosure[0]++
		return nil
	}))
	runtime.GC()
	if pointer.Value() != nil {
		t.Error("the task's closure is still held")
	}
	runtime.KeepAlive(kept)
}
