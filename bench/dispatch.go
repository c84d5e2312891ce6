package main

import (
	"context"
	"sync"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/bytedance/gopkg/util/gopool"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/panjf2000/ants/v2"
	conc "github.com/sourcegraph/conc/pool"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/penstock-go/penstock/executor"
)

func (w *workload) pond() pond.Pool {
	p := pond.NewPool(w.workers, pond.WithQueueSize(w.queue))
	w.onClose(p.StopAndWait)
	return p
}

func (w *workload) bulkhead() failsafe.Policy[any] {
	return bulkhead.NewBuilder[any](uint(w.workers)).WithMaxWaitTime(time.Minute).Build()
}

func viaExecute(opts ...executor.TaskOption) contender {
	return contender{"Penstock", ours, func(w *workload) runner {
		e, task := w.executor(), executor.Task(w.countedTask)
		return w.submissions(func() error { return e.Execute(w.ctx, task, opts...) })
	}}
}

var pondGo = contender{"pond", peer, func(w *workload) runner {
	p, task := w.pond(), w.counted
	return w.submissions(func() error { return p.Go(task) })
}}

// fireAndForget hands a task over and does not wait for it. Only pond has a queue with a limit.
// ants, conc and errgroup are bounded by blocking the submitter until a goroutine is free.
var fireAndForget = []contender{
	viaExecute(),
	pondGo,
	{"ants", peer, func(w *workload) runner {
		p, task := must(ants.NewPool(w.workers, ants.WithPreAlloc(true))), w.counted
		w.onClose(p.Release)
		return w.submissions(func() error { return p.Submit(task) })
	}},
	{"conc", peer, func(w *workload) runner {
		p, task := conc.New().WithMaxGoroutines(w.workers), w.counted
		w.onClose(p.Wait)
		return w.submissions(func() error {
			p.Go(task)
			return nil
		})
	}},
	{"errgroup", peer, func(w *workload) runner {
		var g errgroup.Group
		g.SetLimit(w.workers)
		task := func() error { return w.countedTask(w.ctx) }
		return w.submissions(func() error {
			g.Go(task)
			return nil
		})
	}},
	{"gopool (unbounded)", unbounded, func(w *workload) runner {
		p, task := gopool.NewPool("bench", int32(w.workers), gopool.NewConfig()), w.counted
		return w.submissions(func() error {
			p.CtxGo(w.ctx, task)
			return nil
		})
	}},
	{"channel (floor)", floor, func(w *workload) runner {
		tasks, task := make(chan func(), w.queue), w.counted
		var workers sync.WaitGroup
		for range w.workers {
			workers.Go(func() {
				for task := range tasks {
					task()
				}
			})
		}
		w.onClose(workers.Wait)
		w.onClose(func() { close(tasks) })
		return w.submissions(func() error {
			tasks <- task
			return nil
		})
	}},
}

// viaDo builds its layers anew for each pool, since they keep state.
func viaDo(layers func(*workload) []executor.Middleware, opts ...executor.TaskOption) contender {
	return contender{"Penstock", ours, func(w *workload) runner {
		e, task := w.executor(executor.WithMiddleware(layers(w)...)), executor.Task(w.task)
		return w.calls(func() error { return e.Do(w.ctx, task, opts...) })
	}}
}

func noLayers(*workload) []executor.Middleware { return nil }

// viaFailsafe is given the caller's context with each call, as a handler must.
func viaFailsafe(policies func(*workload) []failsafe.Policy[any]) contender {
	return contender{"failsafe-go", peer, func(w *workload) runner {
		f, task := failsafe.With(policies(w)...), w.fallible
		return w.calls(func() error { return f.WithContext(w.ctx).Run(task) })
	}}
}

var failsafeBulkhead = viaFailsafe(func(w *workload) []failsafe.Policy[any] { return []failsafe.Policy[any]{w.bulkhead()} })

var pondWait = contender{"pond", peer, func(w *workload) runner {
	p, task := w.pond(), w.fallible
	return w.calls(func() error { return p.SubmitErr(task).Wait() })
}}

// callAndWait runs a task under a limit and returns its error.
var callAndWait = []contender{
	viaDo(noLayers),
	failsafeBulkhead,
	pondWait,
	{"semaphore (floor)", floor, func(w *workload) runner {
		s := semaphore.NewWeighted(int64(w.workers))
		return w.calls(func() error {
			check(s.Acquire(w.ctx, 1))
			defer s.Release(1)
			return w.fallible()
		})
	}},
}

// futures submits a batch of tasks, and then waits for each one's result.
func futures(batch int) []contender {
	return []contender{
		{"Penstock", ours, func(w *workload) runner {
			e, f := w.executor(), func(ctx context.Context) (int, error) { return 1, w.task(ctx) }
			return inBatches(w, batch,
				func() *executor.Future[int] { return must(executor.Submit(w.ctx, e, f)) },
				func(future *executor.Future[int]) { must(future.Wait(w.ctx)) })
		}},
		{"pond", peer, func(w *workload) runner {
			p := pond.NewResultPool[int](w.workers, pond.WithQueueSize(w.queue))
			w.onClose(p.StopAndWait)
			f := func() (int, error) { return 1, w.fallible() }
			return inBatches(w, batch,
				func() pond.ResultTask[int] { return p.SubmitErr(f) },
				func(future pond.ResultTask[int]) { must(future.Wait()) })
		}},
	}
}

func inBatches[F any](w *workload, size int, submit func() F, wait func(F)) runner {
	return w.batches(func(n int) {
		batch := make([]F, min(size, n))
		for ; n > 0; n -= len(batch) {
			batch = batch[:min(len(batch), n)]
			for i := range batch {
				batch[i] = submit()
			}
			for _, future := range batch {
				wait(future)
			}
		}
	})
}
