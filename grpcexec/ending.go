package grpcexec

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// deadlineSkew is how long before the server's copy of a deadline its client may cancel the call. The
// server starts to count only when it has read the call's header.
const deadlineSkew = 50 * time.Millisecond

// An ending is how a server's handler ended.
type ending struct {
	caller        context.Context // the call's own
	ran, returned bool
	err           error
	stands        bool // the client gets the handler's answer even if the job has failed
}

// result is what the chain is told of a handler that has returned. It also decides whether the
// handler's answer stands.
func (i *interceptor) result(task context.Context, end *ending, responded bool) error {
	if end.err == nil {
		if !responded {
			end.err = adapter.Interruption(task) // being cut short must not pass for an empty success
		}
		end.stands = end.err == nil
		return end.err
	}
	st := statusOf(end.err)
	if err := adapter.Interruption(task); err != nil {
		// These codes say only that the context ended. The job's error says why.
		end.stands = st.Code() != codes.Canceled && st.Code() != codes.DeadlineExceeded && st.Code() != codes.Unknown &&
			!isInternal(end.err)
		return err
	}
	if isInternal(end.err) {
		return end.err
	}
	if end.stands = true; i.failure(st.Code()) {
		return &statusError{end.err, st}
	}
	return nil
}

// isInternal says whether a handler passed on a nested job's refusal or panic, whose text is not for
// clients.
func isInternal(err error) bool {
	_, panicked := errors.AsType[*executor.PanicError](err)
	return panicked || errors.Is(err, executor.ErrRejected)
}

// blame marks err as the client's fault if it has left, or if the deadline that it chose ran out.
func (end *ending) blame(err error) error {
	if err == nil {
		return nil
	}
	deadline, ok := end.caller.Deadline()
	due := ok && time.Until(deadline) < deadlineSkew
	switch ended := adapter.Interruption(end.caller) != nil; {
	case ended && due && errors.Is(err, context.Canceled):
		return executor.Blame(executor.Client, context.DeadlineExceeded)
	case ended, due && statusOf(err).Code() == codes.DeadlineExceeded:
		return executor.Blame(executor.Client, err)
	}
	return err
}

// blamePanic is deferred around a handler. A panic is the client's fault if the call had ended, as it
// does when a message cannot be received.
func (end *ending) blamePanic() {
	if end.returned || adapter.Interruption(end.caller) == nil {
		return
	}
	if value := recover(); value != nil {
		panic(adapter.ClientsPanic(value))
	}
}
