package policies

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.opentelemetry.io/otel/attribute"

	"github.com/penstock-go/penstock/executor"
)

// Retry runs a task that fails again, up to attempts times in all. The job keeps its Worker between
// attempts, and waits as [WithBackoff] says, or as long as the error's [executor.RetryAfter] asks.
// A budget for each job name keeps retries from multiplying the load in an outage: see [WithBudget].
//
// It never retries a panic, an [executor.Permanent] error, a refusal by a layer inside it, an
// [executor.Once] job or one whose context has ended, and it gives up at once rather than wait past
// the context's deadline.
//
// It returns the error of the last attempt that ran. If a refusal or a cancellation prevented the
// next one, the error matches that too.
func Retry(attempts int, opts ...RetryOption) executor.Middleware {
	const name = "retry"
	r := &retrier{
		attempts:  attempts,
		backoff:   exponential(100*time.Millisecond, 10*time.Second),
		maxWait:   30 * time.Second,
		retryable: func(error) bool { return true },
		allowance: &allowance{perSuccess: 0.2, perSecond: 10},
	}
	r.budgets = table[*budget]{
		keying: keying{ByName, fewKeys},
		period: idlePeriod,
		create: func(string) *budget { return newBudget(*r.allowance) },
		atRest: (*budget).full,
	}
	if err := errors.Join(
		require(attempts > 0, "attempts is %d; it must be at least 1", attempts),
		configure(r, opts, RetryOption.applyToRetry),
	); err != nil {
		return invalid(name, err)
	}
	return r.budgets.serving(executor.Middleware{Name: name, Around: r.around, Gauges: r.gauges})
}

// WithBackoff sets the wait before the first retry, which doubles each time up to longest. Jitter
// then moves each wait by up to half, but never above longest. The defaults are 100 ms and 10 s.
func WithBackoff(first, longest time.Duration) RetryOption {
	return retryOption(func(r *retrier) error {
		r.backoff = exponential(first, longest)
		return require(0 <= first && first <= longest,
			"the backoff is from %v to %v; it cannot be negative or shrink", first, longest)
	})
}

// WithRetryIf retries only the errors that retryable accepts. It cannot allow what [Retry] never does.
func WithRetryIf(retryable func(error) bool) RetryOption {
	return retryOption(func(r *retrier) error {
		r.retryable = retryable
		return require(retryable != nil, "the retry predicate is nil")
	})
}

type retryOption func(*retrier) error

func (o retryOption) applyToRetry(r *retrier) error { return o(r) }

func exponential(first, longest time.Duration) backoff.ExponentialBackOff {
	return backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: longest, Multiplier: 2, RandomizationFactor: 0.5}
}

type retrier struct {
	attempts  int
	backoff   backoff.ExponentialBackOff // copied for each job that needs it
	maxWait   time.Duration
	retryable func(error) bool
	allowance *allowance // nil without a budget
	budgets   table[*budget]
}

func (r *retrier) around(next executor.Handler) executor.Handler {
	return func(ctx context.Context, job executor.Job) error {
		err := next(ctx, job)
		if err != nil {
			err = r.retry(ctx, job, next, err)
		}
		if err == nil {
			r.earn(job)
		}
		return err
	}
}

// retry goes on from a first attempt that returned err.
func (r *retrier) retry(ctx context.Context, job executor.Job, next executor.Handler, err error) error {
	delays := r.backoff
	for attempt := 2; err != nil && r.eligible(ctx, job, err); attempt++ {
		asked, _ := executor.RetryAfter(err)
		delay := max(asked, min(delays.NextBackOff(), delays.MaxInterval))
		switch {
		case attempt > r.attempts:
			return giveUp(ctx, "attempts", err)
		case asked > r.maxWait:
			return giveUp(ctx, "retry_after", err)
		case !outlasts(ctx, delay):
			return giveUp(ctx, "deadline", err)
		case !r.spend(job):
			return giveUp(ctx, "budget", err)
		}
		mark(ctx, "retry", attribute.Int("attempt", attempt), secondsAttr("delay", delay), attribute.String("error", err.Error()))
		if canceled := sleep(ctx, delay); canceled != nil {
			return giveUp(ctx, "canceled", interrupted(err, canceled))
		}
		latest := next(ctx, job)
		if executor.NotStarted(latest) {
			return giveUp(ctx, "refused", interrupted(err, latest))
		}
		err = latest
	}
	return err
}

func (r *retrier) eligible(ctx context.Context, job executor.Job, err error) bool {
	never := job.Once() || ctx.Err() != nil || executor.NotStarted(err) || isPanic(err) || executor.IsPermanent(err)
	return !never && r.retryable(err)
}

func giveUp(ctx context.Context, reason string, err error) error {
	mark(ctx, "retry.gave_up", attribute.String("reason", reason))
	return err
}

// An interruptedError is the failure of an attempt, and what kept the next one from running.
type interruptedError struct{ cause, obstacle error }

func interrupted(cause, obstacle error) error {
	err := &interruptedError{cause, obstacle}
	if after, ok := executor.RetryAfter(obstacle); ok {
		return executor.RetryLater(err, after)
	}
	return err
}

func (e *interruptedError) Error() string {
	return fmt.Sprintf("%v (not retried: %v)", e.cause, e.obstacle)
}

func (e *interruptedError) Unwrap() error { return e.cause }

// Is matches the obstacle, but not as a refusal of the job: the task has run.
func (e *interruptedError) Is(target error) bool {
	return target != executor.ErrRejected && errors.Is(e.obstacle, target)
}
