package adapter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// A Reason is why a job yielded no answer.
type Reason int

// The reasons.
const (
	Internal    Reason = iota // a panic, or a layer's own error
	Unavailable               // refused or stopped
	OverQuota                 // refused for the client's own rate or quota
	TimedOut                  // by a layer, or by the caller's deadline
	Canceled                  // by the caller
	Invalid                   // a label was too long
)

// defaultRetryAfter is the wait asked of a refused client when no layer knows better.
const defaultRetryAfter = time.Second

// A Verdict is all that a client may know of a job's error.
type Verdict struct {
	Reason     Reason
	Text       string
	RetryAfter time.Duration // positive only if the task never ran
}

// Judge explains the error of a job that was submitted with the context caller. notStarted is
// executor.NotStarted of what Do returned, which tells the job's refusal from a nested job's.
func Judge(caller context.Context, err error, notStarted bool) Verdict {
	if label, ok := errors.AsType[labelError](err); ok {
		return Verdict{Reason: Invalid, Text: label.Error()}
	}
	_, panicked := errors.AsType[*executor.PanicError](err)
	rejected := errors.Is(err, executor.ErrRejected)
	switch {
	case panicked:
	case rejected && notStarted:
		return refusal(err)
	case errors.Is(caller.Err(), context.Canceled) && !outlastedByClient(caller, err):
		return Verdict{Reason: Canceled, Text: "request canceled"}
	case rejected, errors.Is(err, executor.ErrStopped):
		// The task ran, so nothing here invites the client to send the call again.
		return Verdict{Reason: Unavailable, Text: "service unavailable"}
	case errors.Is(err, context.DeadlineExceeded):
		return Verdict{Reason: TimedOut, Text: "request timed out"}
	}
	return Verdict{Reason: Internal, Text: "internal error"}
}

// outlastedByClient reports whether a slow client ran into a deadline or a stop. The call's context is
// then cancelled as if the client had left.
func outlastedByClient(caller context.Context, err error) bool {
	return executor.Blamed(caller, err) == executor.Client &&
		(errors.Is(err, context.DeadlineExceeded) || errors.Is(err, executor.ErrStopped))
}

func refusal(err error) Verdict {
	after, _ := executor.RetryAfter(err)
	if after <= 0 {
		after = defaultRetryAfter
	}
	if errors.Is(err, executor.ErrOverQuota) {
		return Verdict{OverQuota, "too many requests", after}
	}
	return Verdict{Unavailable, "service unavailable", after}
}

// Interruption is what the chain is told of a task that came to nothing after its context ended,
// and nil while that context is live. The task's own error, be it a 500 or a broken connection, would
// make a breaker blame the service for a caller who left.
func Interruption(task context.Context) error {
	if err := task.Err(); err != nil {
		if errors.Is(context.Cause(task), executor.ErrStopped) {
			return fmt.Errorf("%w: %w", executor.ErrStopped, err)
		}
		return err
	}
	// A socket or a peer that was given the deadline may notice it before the context does.
	if deadline, ok := task.Deadline(); ok && time.Until(deadline) <= 0 {
		return context.DeadlineExceeded
	}
	return nil
}

// ErrNoAnswer is the error of a job that succeeded without running, and without a reply to send.
var ErrNoAnswer = errors.New("a layer answered the job with nil")

// ClientsPanic returns the value to panic with in place of a handler's, when its client drove it to
// that.
func ClientsPanic(value any) error {
	if err, ok := value.(error); ok {
		return executor.Blame(executor.Client, err)
	}
	return executor.Blame(executor.Client, fmt.Errorf("%v", value))
}
