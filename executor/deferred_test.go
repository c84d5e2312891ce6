package executor_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// deferringFor defers the admission of each job for as long as delay says, unless that is 0.
func deferringFor(delay func(executor.Job) time.Duration) executor.Option {
	return executor.WithMiddleware(onAdmit(func(job executor.Job) error {
		if delay(job) == 0 {
			return nil
		}
		return executor.Defer(func(ctx context.Context, job executor.Job) (context.Context, error) {
			time.Sleep(delay(job))
			return ctx, nil
		})
	}))
}

func TestG7_DeferredJobsThatWaitForRoomHoldUpTheirProducer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ceiling, jobs = 10, 100
		p := newPool(t, executor.Fixed(2), executor.WithQueueCapacity(2), executor.WithCeiling(ceiling), executor.WithMiddleware(deferring(accept)))
		group, mostBlocked := executor.NewGroup(background, p.Executor), 0
		for range jobs {
			must(t, group.Go(sleep(time.Hour)))
			time.Sleep(2 * time.Second) // so that no job is still in the layer
			mostBlocked = max(mostBlocked, p.settled().Blocked)
		}
		must(t, group.Wait())
		equal(t, "most jobs blocked", mostBlocked, ceiling)
		equal(t, "succeeded", p.settled().Succeeded, jobs)
	})
}

func TestDeferredJobsKeepTheOrderOfTheirSerialKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		laterIsQuicker := deferringFor(func(job executor.Job) time.Duration { return time.Minute / time.Duration(job.ID) })
		p, order := newPool(t, executor.Fixed(2), laterIsQuicker), new(record[int])
		for i := range 3 {
			must(t, p.Execute(background, order.task(i), executor.SerialKey("k")))
		}
		must(t, p.Close())
		sequence(t, "order", order.all(), 0, 1, 2)
	})
}

func TestShutdownWithADeferredJob(t *testing.T) {
	waits := executor.WithMiddleware(deferring(accept))
	bubble(t, "Close lets it run", func(t *testing.T) {
		p := newPool(t, executor.Single(), waits)
		must(t, p.Execute(background, nop))
		must(t, p.Close())
		equal(t, "succeeded", p.Stats().Succeeded, 1)
	})
	bubble(t, "Close lets it wait for room", func(t *testing.T) {
		p := newPool(t, executor.Cached(1), executor.WithRejection(block), waits)
		for range 2 {
			must(t, p.Execute(background, sleep(time.Minute)))
		}
		time.Sleep(2 * time.Second)
		equal(t, "blocked", p.settled().Blocked, 1)
		must(t, p.Close())
		equal(t, "succeeded", p.Stats().Succeeded, 2)
	})
	bubble(t, "ShutdownNow ends it at once, and reports it", func(t *testing.T) {
		p := newPool(t, executor.Single(), waits)
		must(t, p.Execute(background, nop))
		p.ShutdownNow()
		equal(t, "terminated after", timed(t, p.Close), 0)
		equal(t, "succeeded", p.Stats().Succeeded, 0)
		equal(t, "reports", len(p.reports.all()), 1)
	})
}

func TestG9_ADeferredJobCanCallBackIntoItsSubmittersExecutor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := newPool(t, executor.Single()), newPool(t, executor.Single(), executor.WithMiddleware(deferring(accept)))
		first.finishes(func(ctx context.Context) error {
			_, err := second.submit(ctx, func(ctx context.Context) error { return first.Do(ctx, nop) }).Wait(ctx)
			return err
		})
	})
}

func TestG9_ATaskCanWaitForItsGroupsDeferredJobThatFindsNoRoom(t *testing.T) {
	members := deferringFor(func(job executor.Job) time.Duration {
		if job.Name == "member" {
			return time.Second
		}
		return 0
	})
	groupAfter := func(p *pool, pause time.Duration) executor.Task {
		return func(ctx context.Context) error {
			group := executor.NewGroup(ctx, p.Executor)
			must(p.t, group.Go(nop, executor.Named("member")))
			time.Sleep(pause)
			return group.Wait()
		}
	}
	bubble(t, "the job is blocked before the wait begins", func(t *testing.T) {
		p := newPool(t, executor.Single(), executor.WithQueueCapacity(0), members)
		p.finishes(groupAfter(p, 2*time.Second))
	})
	bubble(t, "a job that waits for the task has taken its Worker", func(t *testing.T) {
		p := newPool(t, executor.Single(), executor.WithQueueCapacity(0), executor.WithRejection(block), members)
		p.finishesWhileAwaited(1, groupAfter(p, 0))
	})
}

func TestG9_AHookOfAJobRefusedAfterDeferCanWaitOnTheExecutor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusing := deferring(func(executor.Job) error { return errBoom })
		refusing.If = func(job executor.Job) bool { return job.Name == "child" }
		var p *pool
		p = newPool(t, executor.Single(), callingDoWhenDone("child", &p), executor.WithMiddleware(refusing))
		p.finishesWhileAwaited(1, func(ctx context.Context) error {
			_, err := p.submit(ctx, nop, executor.Named("child")).Wait(ctx)
			is(t, err, errBoom)
			return nil
		})
		equal(t, "succeeded: the task, its waiter and the hook's job", p.settled().Succeeded, 3)
	})
}

func TestAHookMayAnswerAndThenDefer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, executor.WithMiddleware(onAdmit(func(job executor.Job) error {
			executor.Answer(job, 42)
			return executor.Defer(func(ctx context.Context, _ executor.Job) (context.Context, error) { return ctx, nil })
		})))
		got, err := executor.Call(background, p.Executor, answer(1, 0, nil))
		must(t, err)
		equal(t, "value", got, 42)
	})
}

func TestG9_AHookOfAJobThatAnotherHookSubmittedCanWaitOnTheExecutor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p *pool
		refusingLater := deferring(func(executor.Job) error { return errBoom })
		refusingLater.If = func(job executor.Job) bool { return job.Name == "child" }
		refusing := onAdmit(func(executor.Job) error { return errBoom })
		refusing.If = func(job executor.Job) bool { return job.Name == "grandchild" }
		submitting := onDone(func(ctx context.Context, job executor.Job, _ executor.Result) {
			if job.Name == "child" {
				is(t, p.Execute(ctx, nop, executor.Named("grandchild")), errBoom)
			}
		})
		p = newPool(t, executor.Single(), callingDoWhenDone("grandchild", &p), executor.WithMiddleware(submitting, refusingLater, refusing))
		p.finishesWhileAwaited(1, func(ctx context.Context) error {
			_, err := p.submit(ctx, nop, executor.Named("child")).Wait(ctx)
			is(t, err, errBoom)
			return nil
		})
	})
}
