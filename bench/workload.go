package main

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

// A shape is the load that the contenders of one row are given.
type shape struct {
	callers, workers, queue int
	work                    func()        // nil: an empty task
	rest                    time.Duration // if set, the pool is left idle this long before each job
}

// A workload is one contender's instance of a shape.
type workload struct {
	shape
	ctx      context.Context // cancellable and with a value, like a request's
	cleanups []func()

	// Every task writes pending, so it must not share a cache line with what submitters read.
	_       [64]byte
	pending sync.WaitGroup
	_       [64]byte
}

type requestKey struct{}

func newWorkload(s shape) *workload {
	ctx, cancel := context.WithCancel(context.Background())
	w := &workload{shape: s, ctx: context.WithValue(ctx, requestKey{}, "request")}
	w.onClose(cancel)
	return w
}

func (w *workload) onClose(f func()) { w.cleanups = append(w.cleanups, f) }

func (w *workload) close() {
	for _, cleanup := range slices.Backward(w.cleanups) {
		cleanup()
	}
}

func (w *workload) executor(opts ...executor.Option) *executor.Executor {
	e := must(executor.New(append([]executor.Option{
		executor.Fixed(w.workers), executor.WithQueueCapacity(w.queue), executor.WithRejection(policies.Block()),
	}, opts...)...))
	w.onClose(func() { check(e.Close()) })
	return e
}

// unsized returns a pool with no size.
func (w *workload) unsized(opts ...executor.Option) *executor.Executor {
	e := must(executor.New(opts...))
	w.onClose(func() { check(e.Close()) })
	return e
}

// The one task, in the forms that the contenders take.

func (w *workload) plain() {
	if w.work != nil {
		w.work()
	}
}

func (w *workload) fallible() error {
	w.plain()
	return nil
}

func (w *workload) task(context.Context) error { return w.fallible() }

func (w *workload) counted() {
	w.plain()
	w.pending.Done()
}

func (w *workload) countedTask(context.Context) error {
	w.counted()
	return nil
}

// A runner runs n jobs and returns when the last has finished.
type runner func(n int)

// batches shares the jobs among the callers.
func (w *workload) batches(batch func(n int)) runner {
	return func(n int) {
		var callers sync.WaitGroup
		for range w.callers {
			callers.Go(func() { batch(n / w.callers) })
		}
		callers.Wait()
	}
}

// calls is for a call that returns when its job has finished.
func (w *workload) calls(call func() error) runner {
	return w.batches(func(n int) {
		for range n {
			check(call())
		}
	})
}

// submissions is for a call that only hands over a counted task.
func (w *workload) submissions(submit func() error) runner {
	run := w.calls(submit)
	return func(n int) {
		w.pending.Add(n)
		run(n)
		w.pending.Wait()
	}
}

func sleep(d time.Duration) func() { return func() { time.Sleep(d) } }

// compute returns a fixed amount of arithmetic that takes about d on this machine.
func compute(d time.Duration) func() {
	const probe = 1 << 20
	fastest := time.Hour
	for range 5 {
		start := time.Now()
		churn(probe)
		fastest = min(fastest, time.Since(start))
	}
	steps := int(d * probe / fastest)
	return func() { churn(steps) }
}

func churn(steps int) {
	x := uint64(steps)
	for range steps {
		x = x*6364136223846793005 + 1442695040888963407
	}
	runtime.KeepAlive(x)
}
