package policies

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.opentelemetry.io/otel/attribute"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/delay"
	"github.com/penstock-go/penstock/internal/telemetry"
)

// Retry runs a task that fails again, up to attempts times in all. Between attempts the job is
// parked, for as long as [WithBackoff] says, and at least as long as the error's
// [executor.RetryAfter] asks. A budget for each job name keeps retries from multiplying the load in
// an outage: see [WithBudget].
//
// It never retries a panic, an error marked by [executor.Permanent] or by Permanent of
// github.com/cenkalti/backoff/v7, one that is blamed on the caller or the client, a refusal by a layer
// inside it, an [executor.Once] job or one whose context has ended. It gives up at once rather than
// wait past the context's deadline.
//
// It returns the error of the last attempt that ran. If a refusal or a cancellation prevented the
// next one, the error matches that too.
func Retry(attempts int, opts ...RetryOption) executor.Middleware {
	if attempts < 1 {
		return invalid(retryName, fmt.Errorf("attempts is %d; it must be at least 1", attempts))
	}
	return RetryFunc(func(executor.Job) int { return attempts }, opts...)
}

const retryName = "retry"

// RetryFunc is [Retry] with a number of attempts that is asked for when a job first fails. One or
// less is no retry.
func RetryFunc(attempts func(executor.Job) int, opts ...RetryOption) executor.Middleware {
	if attempts == nil {
		return invalid(retryName, errNilFunction)
	}
	r := &retrier{
		attempts:  attempts,
		backoff:   delay.Backoff{First: 100 * time.Millisecond, Longest: 10 * time.Second},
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
	if err := configure(r, opts, RetryOption.applyToRetry); err != nil {
		return invalid(retryName, err)
	}
	return r.budgets.serving(executor.Middleware{Name: retryName, Around: r.around, Gauges: r.gauges})
}

// WithBackoff sets the wait before the first retry, which doubles each time up to longest. Jitter
// moves each wait by up to half, but never above longest, and adds up to a quarter to a RetryAfter.
// The defaults are 100 ms and 10 s. With 0 and 0 there is no backoff and no jitter.
func WithBackoff(first, longest time.Duration) RetryOption {
	return retryOption(func(r *retrier) error {
		r.backoff = delay.Backoff{First: first, Longest: longest}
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

type retrier struct {
	attempts  func(executor.Job) int
	backoff   delay.Backoff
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
	attempts := r.attempts(job)
	for attempt := 2; err != nil && attempts > 1 && r.eligible(ctx, job, err); attempt++ {
		asked, _ := executor.RetryAfter(err)
		wait := r.backoff.Before(attempt-1, max(asked, 0))
		switch {
		case attempt > attempts:
			return giveUp(ctx, "attempts", err)
		case asked > r.maxWait:
			return giveUp(ctx, "retry_after", err)
		case !outlasts(ctx, wait):
			return giveUp(ctx, "deadline", err)
		case !r.spend(job):
			return giveUp(ctx, "budget", err)
		}
		telemetry.Event(ctx, "retry", attribute.Int("attempt", attempt), secondsAttr("delay_seconds", wait), attribute.String("error", err.Error()))
		if canceled := sleep(ctx, wait, nil); canceled != nil {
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
	if job.Once() || ctx.Err() != nil || executor.NotStarted(err) || isPanic(err) ||
		executor.IsPermanent(err) || errors.Is(err, backoff.ErrPermanent) {
		return false
	}
	// With ctx alive, a cancellation is some other caller's, such as the owner of a shared connection.
	party := executor.Blamed(ctx, err)
	if party == executor.Client || party == executor.Caller && !errors.Is(err, context.Canceled) {
		return false
	}
	return r.retryable(err)
}

func giveUp(ctx context.Context, reason string, err error) error {
	telemetry.Event(ctx, "retry.gave_up", attribute.String("reason", reason))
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
