package policies

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// Abort refuses the job with [executor.ErrSaturated], as an executor does by default.
func Abort() executor.RejectionPolicy {
	return func(context.Context, *executor.Rejection) error { return executor.ErrSaturated }
}

// CallerRuns runs the job on the submitter's goroutine, through the whole chain, which slows the
// submitter down. A job that has a serial key, or finds the executor paused, is refused.
func CallerRuns() executor.RejectionPolicy {
	return func(_ context.Context, r *executor.Rejection) error { return r.RunInCaller() }
}

// Discard drops the job. Its waiter gets [executor.ErrDiscarded]; Execute returns nil, and the
// error handler is told.
func Discard() executor.RejectionPolicy {
	return func(_ context.Context, r *executor.Rejection) error { return r.Discard() }
}

// DiscardOldest drops the job that has been queued longest, to make room for the new one. It never
// drops one of a higher priority. If there is none to drop, the new one is refused.
func DiscardOldest() executor.RejectionPolicy {
	return func(_ context.Context, r *executor.Rejection) error { return r.EvictOldest() }
}

// Block makes the submitter wait for room, until its context ends or the executor shuts down.
func Block() executor.RejectionPolicy {
	return func(ctx context.Context, r *executor.Rejection) error { return r.Wait(ctx) }
}

// BlockFor is [Block] for at most limit, after which the job is refused with
// [executor.ErrSaturated]. With a limit of zero or less it does not wait.
func BlockFor(limit time.Duration) executor.RejectionPolicy {
	if limit <= 0 {
		return Abort()
	}
	expired := fmt.Errorf("%w, after waiting %v", executor.ErrSaturated, limit)
	return func(ctx context.Context, r *executor.Rejection) error {
		// Wait watches the caller's context by itself.
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
		defer cancel()
		err := r.Wait(patience)
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return expired
		}
		return err
	}
}

// FirstOf tries the policies in order until one settles the job. A policy passes the job on by
// returning nil or [executor.ErrSaturated]. Any other error, such as shutdown or the caller's
// cancellation, is final.
//
// If one of the policies is nil, so is the result, which [executor.New] reports.
func FirstOf(policies ...executor.RejectionPolicy) executor.RejectionPolicy {
	if slices.ContainsFunc(policies, func(p executor.RejectionPolicy) bool { return p == nil }) {
		return nil
	}
	policies = slices.Clone(policies)
	return func(ctx context.Context, r *executor.Rejection) error {
		err := executor.ErrSaturated
		for _, policy := range policies {
			if err = policy(ctx, r); r.Settled() || err != nil && !errors.Is(err, executor.ErrSaturated) {
				break
			}
		}
		return err
	}
}
