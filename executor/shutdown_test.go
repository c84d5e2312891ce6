package executor_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
)

func TestG1_ShutdownLeavesNoWaiterHanging(t *testing.T) {
	bubble(t, "ShutdownNow returns the queue in order and cancels what runs", func(t *testing.T) {
		p := newPool(t, executor.Single())
		running := p.submit(background, untilCancelled, executor.SerialKey("k"))
		var results []<-chan error
		for i, opt := range []executor.TaskOption{executor.SerialKey("k"), executor.Priority(0), executor.Priority(1), executor.Priority(0), executor.Priority(-1)} {
			way := waysIn[[]string{"Do", "Submit"}[i%2]]
			results = append(results, spawn(func() error { return way(p, nop, opt, executor.Payload(i)) }))
		}
		must(t, p.Execute(background, nop, executor.Payload(5)))
		var order []int
		for _, job := range p.ShutdownNow() {
			order = append(order, job.Payload.(int))
			equal(t, "has its task", job.Task() != nil, job.Payload == 5)
		}
		sequence(t, "order", order, 2, 1, 3, 5, 4, 0)
		for _, result := range results {
			is(t, <-result, executor.ErrShutdown)
		}
		is(t, errorOf(running), executor.ErrStopped)
		is(t, errors.Join(p.reports.all()...), executor.ErrShutdown)
		equal(t, "dropped", p.settled().Dropped, 6)
	})
	bubble(t, "blocked submitters wake with ErrShutdown", func(t *testing.T) {
		p, _ := saturated(t, 0, block)
		var results []<-chan error
		for _, opt := range []executor.TaskOption{executor.Once(), executor.Sheddable(), executor.SerialKey("k")} {
			for _, submit := range waysIn {
				results = append(results, spawn(func() error { return submit(p, nop, opt) }))
			}
		}
		spawn(p.Close)
		for _, result := range results {
			is(t, <-result, executor.ErrShutdown)
		}
		equal(t, "rejected", p.settled().Rejected, 9)
	})
	bubble(t, "ShutdownNow returns a job whose Worker is still being set up", func(t *testing.T) {
		p := newPool(t, executor.WithWorkerFactory(func(_ int, loop func()) error {
			time.Sleep(time.Second)
			loop()
			return nil
		}))
		f := p.submit(background, untilCancelled)
		equal(t, "returned", len(p.ShutdownNow()), 1)
		is(t, errorOf(f), executor.ErrShutdown)
	})
	bubble(t, "a job that ShutdownNow does not return still runs", func(t *testing.T) {
		p := newPool(t)
		f := p.submit(background, untilCancelled)
		equal(t, "returned", len(p.ShutdownNow()), 0)
		is(t, errorOf(f), executor.ErrStopped)
	})
}

func TestShutdown(t *testing.T) {
	bubble(t, "finishes the queue, and kills nothing when its context ends", func(t *testing.T) {
		p := newPool(t, executor.Single())
		for range 3 {
			must(t, p.Execute(background, sleep(time.Minute)))
		}
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		is(t, p.Shutdown(ctx), context.DeadlineExceeded)
		is(t, p.Execute(background, nop), executor.ErrShutdown)
		must(t, p.AwaitTermination(background))
		must(t, p.AwaitTermination(ctx))
		equal(t, "succeeded", p.Stats().Succeeded, 3)
	})
	bubble(t, "Stop drains for the grace, and then stops", func(t *testing.T) {
		p := newPool(t, executor.Single())
		for range 5 {
			must(t, p.Execute(background, sleep(2*time.Second)))
		}
		left, err := p.Stop(background, 3*time.Second)
		must(t, err)
		equal(t, "left", len(left), 3)
		equal(t, "state", p.State(), executor.Terminated)
		start := time.Now()
		_, err = newPool(t).Stop(background, time.Hour)
		must(t, err)
		equal(t, "an idle executor took", time.Since(start), 0)
	})
	bubble(t, "a task, a hook and two goroutines all shut down", func(t *testing.T) {
		var events record[string]
		m := onDone(func(ctx context.Context, job executor.Job, _ executor.Result) { must(t, job.Executor().Shutdown(ctx)) })
		m.Terminated = func(ctx context.Context, e *executor.Executor) error {
			equal(t, "state", e.State(), executor.Tidying)
			return e.Shutdown(ctx)
		}
		p := newPool(t, executor.WithMiddleware(spy("a", &events), m))
		must(t, p.Execute(background, func(ctx context.Context) error {
			time.Sleep(time.Second)
			is(t, p.AwaitTermination(ctx), executor.ErrWouldDeadlock)
			return p.Shutdown(ctx)
		}))
		first, second := spawn(p.Close), spawn(p.Close)
		must(t, errors.Join(<-first, <-second))
		is(t, p.Execute(background, nop), executor.ErrShutdown)
		sequence(t, "events", events.all(), "admit a", "enter a", "leave a", "done a succeeded", "terminated a")
	})
	bubble(t, "Terminated waits for a job that is still being admitted", func(t *testing.T) {
		var events record[string]
		p := newPool(t, executor.WithMiddleware(spy("a", &events), executor.Middleware{
			Admit: func(ctx context.Context, job executor.Job) (context.Context, error) {
				must(t, job.Executor().Shutdown(ctx))
				time.Sleep(time.Second)
				return ctx, nil
			},
		}))
		result := spawn(func() error { return p.Do(background, nop) })
		is(t, p.Do(background, nop), executor.ErrShutdown) // too late for the chain, and no stand-in for the first
		must(t, p.Close())
		is(t, <-result, executor.ErrShutdown)
		sequence(t, "events", events.all(), "admit a", "done a rejected", "terminated a")
	})
	bubble(t, "every Terminated hook runs, and their errors are returned", func(t *testing.T) {
		var layers []executor.Middleware
		for _, hook := range []executor.Task{func(context.Context) error { return errBoom }, goexit, func(context.Context) error { panic("no") }} {
			layers = append(layers, executor.Middleware{Terminated: func(ctx context.Context, _ *executor.Executor) error { return hook(ctx) }})
		}
		p := newPool(t, executor.WithMiddleware(layers...))
		err := p.Close()
		is(t, err, errBoom)
		equal(t, "errors", strings.Count(err.Error(), "middleware"), 3)
		equal(t, "reports", len(p.reports.all()), 2)
	})
}

func TestADrainingTaskCanFinishItsWork(t *testing.T) {
	bubble(t, "through every way in", func(t *testing.T) {
		p := newPool(t, executor.Single())
		var ran record[string]
		var stale context.Context
		must(t, p.Do(background, func(ctx context.Context) error {
			stale = context.WithoutCancel(ctx)
			return nil
		}))
		must(t, p.Execute(background, func(ctx context.Context) error {
			must(t, p.Shutdown(ctx))
			is(t, p.Do(stale, nop), executor.ErrShutdown)
			_, err := p.submit(ctx, ran.task("submit")).Wait(ctx)
			return errors.Join(err, p.Do(ctx, ran.task("do")), p.Execute(ctx, ran.task("execute")))
		}))
		must(t, p.AwaitTermination(background))
		sequence(t, "ran", ran.all(), "submit", "do", "execute")
	})
	bubble(t, "but a task that resubmits itself ends", func(t *testing.T) {
		p := newPool(t, executor.Single())
		var again executor.Task
		again = func(ctx context.Context) error {
			time.Sleep(time.Second)
			return p.Execute(ctx, again)
		}
		must(t, p.Execute(background, again))
		time.Sleep(2500 * time.Millisecond)
		must(t, p.Close())
		equal(t, "succeeded", p.Stats().Succeeded, 3)
		is(t, errors.Join(p.reports.all()...), executor.ErrShutdown)
	})
	bubble(t, "and not after ShutdownNow", func(t *testing.T) {
		p := newPool(t)
		is(t, p.Do(background, func(ctx context.Context) error {
			p.ShutdownNow()
			return p.Do(context.WithoutCancel(ctx), nop)
		}), executor.ErrShutdown)
	})
}
