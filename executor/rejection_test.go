package executor_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// saturated returns a pool whose one Worker is held and whose queue, of the given capacity, is empty.
func saturated(t *testing.T, queue int, policy executor.RejectionPolicy, opts ...executor.Option) (p *pool, release func()) {
	p = newPool(t, append(opts, executor.Single(), executor.WithQueueCapacity(queue), executor.WithRejection(policy))...)
	return p, p.hold(1)
}

func TestG1_ARejectedJobLeavesNoWaiterHanging(t *testing.T) {
	bubble(t, "discarded", func(t *testing.T) {
		p, _ := saturated(t, 0, discard)
		is(t, errorOf(p.submit(background, nop)), executor.ErrDiscarded)
		is(t, p.Do(background, nop), executor.ErrDiscarded)
		equal(t, "reports", len(p.reports.all()), 0)
		must(t, p.Execute(background, nop))
		is(t, errors.Join(p.reports.all()...), executor.ErrDiscarded)
		equal(t, "dropped", p.settled().Dropped, 3)
	})
	bubble(t, "evicted, oldest first whatever its options", func(t *testing.T) {
		p, release := saturated(t, 2, discardOldest)
		var ran record[int]
		first := p.submit(background, ran.task(1), executor.Priority(-1))
		second := spawn(func() error { return p.Do(background, ran.task(2)) })
		must(t, p.Execute(background, ran.task(3)))
		is(t, errorOf(first), executor.ErrDiscarded)
		must(t, p.Execute(background, ran.task(4)))
		is(t, <-second, executor.ErrDiscarded)
		release()
		synctest.Wait()
		sequence(t, "ran", ran.all(), 3, 4)
	})
	bubble(t, "nothing to evict from a hand-off", func(t *testing.T) {
		p, _ := saturated(t, 0, discardOldest)
		is(t, p.Execute(background, nop), executor.ErrSaturated)
	})
}

func TestRunInCaller(t *testing.T) {
	bubble(t, "goes through the chain and the counts", func(t *testing.T) {
		var events record[string]
		p, _ := saturated(t, 0, callerRuns, executor.WithMiddleware(spy("a", &events)))
		must(t, p.Execute(background, func(context.Context) error { panic("no") }))
		sequence(t, "events", events.all()[2:], "admit a", "enter a", "leave a", "done a panicked")
		is(t, p.Do(background, func(context.Context) error { return errBoom }), errBoom)
		must(t, p.Do(background, nop))
		must(t, errorOf(p.submit(background, nop)))
		s := p.settled()
		equal(t, "outcomes", [3]uint64{s.Succeeded, s.Failed, s.Panicked}, [3]uint64{2, 1, 1})
	})
	bubble(t, "delays termination, and is cancelled by ShutdownNow", func(t *testing.T) {
		p, release := saturated(t, 0, callerRuns)
		result := spawn(func() error { return p.Do(background, untilCancelled) })
		release()
		spawn(p.Close)
		equal(t, "state", p.settled().State, executor.ShuttingDown)
		p.ShutdownNow()
		is(t, <-result, executor.ErrStopped)
	})
	bubble(t, "fails for a serial key, and while paused", func(t *testing.T) {
		p, _ := saturated(t, 0, callerRuns)
		is(t, p.Execute(background, nop, executor.SerialKey("k")), executor.ErrSaturated)
		p.Pause()
		is(t, p.Execute(background, nop), executor.ErrSaturated)
	})
}

func TestRejectionPolicyContract(t *testing.T) {
	bubble(t, "a policy's own error is a refusal", func(t *testing.T) {
		p, _ := saturated(t, 0, func(ctx context.Context, r *executor.Rejection) error {
			return executor.RetryLater(fmt.Errorf("%v %v: %w", ctx.Value(key("user")), r.Job().Name, errBoom), time.Second)
		})
		err := p.Execute(context.WithValue(background, key("user"), "ada"), nop, executor.Named("mail"))
		is(t, err, errBoom, executor.ErrRejected)
		equal(t, "text", err.Error(), `executor "default": ada mail: boom`)
		equal(t, "retry after", err.(interface{ RetryAfter() time.Duration }).RetryAfter(), time.Second)
	})
	bubble(t, "a failed operation changes nothing, and a settled job stays settled", func(t *testing.T) {
		var kept *executor.Rejection
		p, _ := saturated(t, 0, func(ctx context.Context, r *executor.Rejection) error {
			brief, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			is(t, r.Wait(brief), context.DeadlineExceeded)
			is(t, r.EvictOldest(), executor.ErrSaturated)
			is(t, r.Handled(), executor.ErrSaturated)
			must(t, r.RunInCaller())
			kept = r
			return errBoom
		})
		must(t, p.Do(background, nop))
		var noContext context.Context
		for _, err := range []error{kept.Discard(), kept.Handled(), kept.RunInCaller(), kept.EvictOldest(), kept.Wait(background), kept.Wait(noContext)} {
			if err == nil {
				t.Error("a settled job was settled again")
			}
		}
	})
	bubble(t, "Handled is dropped but not reported", func(t *testing.T) {
		var stored executor.Job
		p, release := saturated(t, 0, func(_ context.Context, r *executor.Rejection) error {
			stored = r.Job()
			return r.Handled()
		})
		var ran record[int]
		must(t, p.Execute(background, ran.task(1)))
		release()
		equal(t, "dropped", p.settled().Dropped, 1)
		must(t, stored.Executor().Do(background, stored.Task()))
		sequence(t, "ran", ran.all(), 1)
		equal(t, "reports", len(p.reports.all()), 0)
	})
	bubble(t, "the caller's cancellation ends a wait", func(t *testing.T) {
		p, _ := saturated(t, 0, func(_ context.Context, r *executor.Rejection) error {
			is(t, r.Wait(background), context.DeadlineExceeded)
			return r.RunInCaller()
		})
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		is(t, p.Execute(ctx, nop), context.DeadlineExceeded)
		equal(t, "canceled", p.settled().Canceled, 1)
	})
	for name, policy := range policies {
		bubble(t, name+" swallows nothing once shutdown has begun", func(t *testing.T) {
			p, _ := saturated(t, 0, func(ctx context.Context, r *executor.Rejection) error {
				must(t, r.Job().Executor().Shutdown(ctx))
				return cmp.Or(policy(ctx, r), executor.ErrShutdown)
			})
			is(t, p.Execute(background, nop), executor.ErrShutdown)
		})
	}
	for _, name := range []string{"block", "discard-oldest"} {
		bubble(t, name+" uses room that has come up meanwhile", func(t *testing.T) {
			var p *pool
			var release func()
			p, release = saturated(t, 0, func(ctx context.Context, r *executor.Rejection) error {
				release()
				synctest.Wait()
				return policies[name](ctx, r)
			})
			must(t, p.Do(background, nop))
		})
	}
}
