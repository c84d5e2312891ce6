package policies_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

// saturated has one Worker, which is busy for a minute, and a queue of the given capacity.
func saturated(t *testing.T, queue int, policy executor.RejectionPolicy, layers ...executor.Middleware) rig {
	r := newRig(t, executor.Single(), executor.WithQueueCapacity(queue), executor.WithRejection(policy), executor.WithMiddleware(layers...))
	r.begin(t.Context(), working(time.Minute), executor.Named("occupant"))
	return r
}

func TestEachPolicySettlesASaturatedJob(t *testing.T) {
	second := policies.BlockFor(time.Second)
	for name, c := range map[string]struct {
		policy executor.RejectionPolicy
		want   error
		after  time.Duration
	}{
		"Abort":                       {policies.Abort(), executor.ErrSaturated, 0},
		"CallerRuns":                  {policies.CallerRuns(), nil, 0},
		"Discard":                     {policies.Discard(), executor.ErrDiscarded, 0},
		"DiscardOldest on a hand-off": {policies.DiscardOldest(), executor.ErrSaturated, 0},
		"Block":                       {policies.Block(), nil, time.Minute},
		"BlockFor long enough":        {policies.BlockFor(time.Hour), nil, time.Minute},
		"BlockFor too short":          {second, executor.ErrSaturated, time.Second},
		"BlockFor no time":            {policies.BlockFor(-1), executor.ErrSaturated, 0},
		"FirstOf none":                {policies.FirstOf(), executor.ErrSaturated, 0},
		"FirstOf, all failing":        {policies.FirstOf(second, second), executor.ErrSaturated, 2 * time.Second},
		"FirstOf, one succeeding":     {policies.FirstOf(policies.DiscardOldest(), second, policies.CallerRuns(), policies.Discard()), nil, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, runs := saturated(t, 0, c.policy), 0
				var err error
				wantEqual(t, "time", timed(func() { err = r.expect(c.want, counting(&runs, succeed)) }), c.after)
				wantEqual(t, "ran", runs == 1, c.want == nil)
				wantEqual(t, "looks like the caller's deadline", errors.Is(err, context.DeadlineExceeded), false)
			})
		})
	}
}

func TestDiscardOldestResolvesTheEvictedFuture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := saturated(t, 1, policies.DiscardOldest())
		future, _ := executor.Submit(t.Context(), r.Executor, func(context.Context) (int, error) { panic("it ran") })
		newer := r.begin(t.Context(), succeed)
		_, err := future.Wait(within(t, time.Second))
		wantIs(t, err, executor.ErrDiscarded)
		wantIs(t, <-newer, nil)
	})
}

func TestFirstOfStopsAtShutdownAndCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := saturated(t, 0, policies.FirstOf(policies.BlockFor(time.Hour), func(context.Context, *executor.Rejection) error {
			t.Error("the second policy was tried")
			return nil
		}))
		wantIs(t, r.Do(cancelledAfter(t, time.Second), succeed), context.Canceled)
		wantIs(t, r.Do(within(t, time.Second), succeed), context.DeadlineExceeded)
		wantEqual(t, "cancelled jobs", r.Stats().Canceled, 2)
		blocked := r.begin(t.Context(), succeed)
		r.ShutdownNow()
		wantIs(t, <-blocked, executor.ErrShutdown)
	})
}

func TestFirstOfGoesOnFromAPolicyThatDeclines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		declines := func(context.Context, *executor.Rejection) error {
			return fmt.Errorf("the outbox is full: %w", executor.ErrSaturated)
		}
		onlyLogs := func(context.Context, *executor.Rejection) error { return nil }
		tooLate := func(context.Context, *executor.Rejection) error {
			t.Error("a policy was tried after the job was settled")
			return nil
		}
		_ = saturated(t, 0, policies.FirstOf(declines, onlyLogs, policies.CallerRuns(), tooLate)).expect(nil, succeed)
	})
}

func TestANilPolicyInFirstOfFailsInNew(t *testing.T) {
	if _, err := executor.New(executor.WithRejection(policies.FirstOf(policies.Block(), nil))); err == nil {
		t.Error("New accepted it")
	}
}
