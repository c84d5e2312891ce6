package executor

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ErrRejected matches every refusal, whether it comes from the executor, a [Middleware] or a
// [RejectionPolicy]. A task may return another executor's refusal; [NotStarted] tells them apart.
var ErrRejected error = &sentinel{code: "rejected", text: "rejected"}

// Refusals. Each also matches [ErrRejected].
var (
	// ErrSaturated means that every Worker was taken and the queue was full.
	ErrSaturated = refusal("saturated", "saturated: no free Worker and no room in the queue")
	// ErrShutdown means that the executor was shut down before the job could start.
	ErrShutdown = refusal("shutdown", "shut down")
	// ErrDiscarded means that a rejection policy discarded or evicted the job.
	ErrDiscarded = refusal("discarded", "discarded by the rejection policy")
	// ErrShed means that a [Sheddable] job was given up under overload.
	ErrShed = refusal("shed", "shed under overload")
	// ErrOverQuota is for a Middleware to wrap when the caller has used up its own allowance.
	// The adapters answer it with HTTP 429 or gRPC ResourceExhausted.
	ErrOverQuota = refusal("over_quota", "over quota")
)

var (
	// ErrStopped is the [context.Cause] of a running job's context after [Executor.ShutdownNow].
	ErrStopped error = &sentinel{code: "stopped", text: "executor stopped"}
	// ErrWouldDeadlock means that a task tried to wait for something that must wait for that task.
	ErrWouldDeadlock error = &sentinel{code: "would_deadlock", text: "waiting here would deadlock"}
)

var (
	errNilTask    = errors.New("the task is nil")
	errNilContext = errors.New("the context is nil")
	errSkipped    = refusal("skipped", "a middleware returned without running the task")
)

type sentinel struct {
	code, text string
	refuses    bool
}

func refusal(code, text string) error { return &sentinel{code: code, text: text, refuses: true} }

func (s *sentinel) Error() string        { return s.text }
func (s *sentinel) Is(target error) bool { return s.refuses && target == ErrRejected }

// ErrorType is the name that OpenTelemetry records as error.type.
func (s *sentinel) ErrorType() string { return s.code }

// NotStarted reports whether the task of the call that returned err never ran, so that it is safe
// to send again. It is false for a task that ran and returned a refusal of its own.
//
// Inside [Middleware.Around] it says the same of one call to next.
func NotStarted(err error) bool {
	if err == nil {
		return false
	}
	if _, ok := err.(*unstartedError); ok { //nolint:errorlint // a shortcut for the commonest case
		return true
	}
	if mark, ok := errors.AsType[startMark](err); ok {
		return !mark.started()
	}
	return errors.Is(err, ErrRejected)
}

// A startMark records whether a task ran. The outermost one speaks for the latest call.
type startMark interface {
	error
	started() bool
}

// An unstartedError is what the caller of a job that never ran is told.
type unstartedError struct {
	executor string
	cause    error
	refused  bool // as opposed to given up by its caller
}

func (u *unstartedError) Error() string        { return fmt.Sprintf("executor %q: %v", u.executor, u.cause) }
func (u *unstartedError) Unwrap() error        { return u.cause }
func (u *unstartedError) Is(target error) bool { return u.refused && target == ErrRejected }
func (u *unstartedError) started() bool        { return false }

// refusalFor turns cause into a refusal that names e, unless it is one already.
func (e *Executor) refusalFor(cause error) error {
	if cause == e.errSaturated { //nolint:errorlint // a shortcut for the commonest case
		return cause
	}
	if mark, ok := errors.AsType[startMark](cause); ok {
		if u, ok := mark.(*unstartedError); ok && u.refused && u.executor == e.name {
			return cause
		}
	}
	err := &unstartedError{executor: e.name, cause: cause, refused: true}
	if after, ok := RetryAfter(cause); ok {
		return RetryLater(err, after)
	}
	return err
}

// cancellationOf is the error of a job whose caller gave up, through ctx, before it started.
func (e *Executor) cancellationOf(ctx context.Context) error {
	err := ctx.Err()
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		// The cause is only quoted: it may be another job's failure, which this one must not match.
		err = fmt.Errorf("%w: %s", err, fmt.Sprint(cause))
	}
	return &unstartedError{executor: e.name, cause: err}
}

// misuse is the error of a call whose arguments are wrong. No job comes of it.
func (e *Executor) misuse(cause error) error {
	return &unstartedError{executor: e.name, cause: cause}
}

type startedError struct{ error }

func (s startedError) Unwrap() error { return s.error }
func (s startedError) started() bool { return true }

// afterStart keeps a nested refusal from passing for this call's. Other errors keep their identity.
func afterStart(err error) error {
	if err != nil && NotStarted(err) {
		return startedError{err}
	}
	return err
}

// RetryLater attaches to err how long to wait before trying again. It returns nil for nil.
func RetryLater(err error, after time.Duration) error {
	if err == nil {
		return nil
	}
	return &delayedError{err, max(after, 0)}
}

// RetryAfter returns the wait asked for by the first error in err's tree that has a method
// RetryAfter() time.Duration.
func RetryAfter(err error) (time.Duration, bool) {
	delayed, ok := errors.AsType[interface {
		error
		RetryAfter() time.Duration
	}](err)
	if !ok {
		return 0, false
	}
	return delayed.RetryAfter(), true
}

type delayedError struct {
	error
	after time.Duration
}

func (d *delayedError) Unwrap() error             { return d.error }
func (d *delayedError) RetryAfter() time.Duration { return d.after }

// Permanent marks err as one that no retry can mend. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{err}
}

// IsPermanent reports whether an error in err's tree was marked by [Permanent].
func IsPermanent(err error) bool {
	_, ok := errors.AsType[*permanentError](err)
	return ok
}

type permanentError struct{ error }

func (p *permanentError) Unwrap() error { return p.error }
