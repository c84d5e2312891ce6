package executor_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// finishes fails the test unless task succeeds. A deadline ends it if it deadlocks.
func (p *pool) finishes(task executor.Task) {
	p.t.Helper()
	p.finishesWhileAwaited(0, task)
}

// finishesWhileAwaited is finishes with n more jobs, which wait for the task and cannot lend to it.
func (p *pool) finishesWhileAwaited(n int, task executor.Task) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(background, time.Minute)
	defer cancel()
	returned := make(chan struct{})
	defer close(returned)
	result := spawn(func() error { return p.Do(ctx, task) })
	for range n {
		must(p.t, p.Execute(background, waitFor(returned)))
	}
	select {
	case err := <-result:
		must(p.t, err)
	case <-ctx.Done():
		p.t.Errorf("the task is deadlocked: %+v", p.Stats())
	}
}

// callingDoWhenDone has the Done hook of the jobs with that name wait for another job.
func callingDoWhenDone(name string, p **pool) executor.Option {
	return executor.WithMiddleware(onDone(func(ctx context.Context, job executor.Job, _ executor.Result) {
		if job.Name == name {
			must((*p).t, (*p).Do(ctx, nop))
		}
	}))
}

func TestG9_ATaskWithoutAWorkerCanWaitForAJobWhileTheWorkersWaitForIt(t *testing.T) {
	bubble(t, "one of its goroutines is parked", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2))
		p.finishesWhileAwaited(2, func(ctx context.Context) error {
			stop := make(chan struct{})
			defer close(stop)
			go executor.Park(ctx, func() { <-stop })
			time.Sleep(time.Second)
			return p.Do(ctx, nop)
		})
	})
	bubble(t, "it is a stream", func(t *testing.T) {
		p := newPool(t)
		p.finishesWhileAwaited(p.Limits().Max, streaming(func(ctx context.Context) error {
			time.Sleep(time.Second)
			_, err := p.submit(background, nop).Wait(ctx)
			return err
		}))
	})
}

// An expiringContext ends unnoticed: only Err tells.
type expiringContext struct {
	context.Context
	expired atomic.Bool
}

func (c *expiringContext) Err() error {
	if c.expired.Load() {
		return context.Canceled
	}
	return nil
}

func TestG9_AHookOfAJobCancelledOnALentWorkerCanWaitOnTheExecutor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p *pool
		p = newPool(t, executor.Single(), callingDoWhenDone("child", &p))
		p.finishes(func(ctx context.Context) error {
			expiring := &expiringContext{Context: ctx}
			child := p.submit(expiring, nop, executor.Named("child"))
			expiring.expired.Store(true)
			_, err := child.Wait(ctx)
			is(t, err, context.Canceled)
			return nil
		})
		equal(t, "succeeded, with the hook's job", p.settled().Succeeded, 2)
	})
}

func TestG2_ALenderWhoseWorkerWasTakenFromItsHeirIsStillCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, executor.Fixed(2))
		p.start(inTurn(func(ctx context.Context) error {
			return p.Do(ctx, func(ctx context.Context) error {
				go executor.Park(ctx, func() { time.Sleep(2 * time.Second) })
				return sleep(time.Second)(ctx)
			})
		}, untilCancelled))
		releaseOne := p.hold(1)
		p.hold(2)
		time.Sleep(time.Minute)
		s := p.settled()
		sequence(t, "over the limit: active and queued", []int{s.Active, s.Queued}, 3, 1)
		releaseOne()
		s = p.settled()
		sequence(t, "once a job has ended: active and queued", []int{s.Active, s.Queued}, 2, 1)
	})
}
