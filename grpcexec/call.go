package grpcexec

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// A call is one outgoing call or stream, over all its attempts.
type call struct {
	*interceptor
	method   string
	options  []grpc.CallOption // the caller's
	kind     adapter.Kind
	attempts int

	// Of the latest attempt:
	answered    bool  // it ran to its end
	err         error // what gRPC returned
	result      error // what the chain is told
	final       bool  // it is not to be sent again, whatever the layers make of result
	discouraged bool  // the server said so
}

func (c *call) begin(i *interceptor, method string, options []grpc.CallOption) {
	c.interceptor, c.method, c.options, c.kind = i, method, options, adapter.Outgoing
	if i.idempotent[strings.TrimPrefix(method, "/")] {
		c.kind = adapter.Repeatable
	}
}

// start returns the context of a new attempt, which has panicked unless it gets to record.
func (c *call) start(task context.Context) context.Context {
	c.attempts++
	c.final, c.answered, c.result = true, false, errPanicked
	if c.propagation {
		return propagate(task)
	}
	return task
}

// record notes how an attempt ended.
func (c *call) record(task context.Context, err error, trailer metadata.MD) {
	if c.err = err; err == nil {
		c.answered, c.result = true, nil
		return
	}
	st := statusOf(err)
	wait, asked := pushback(st, trailer)
	c.discouraged = wait < 0
	retryable := slices.Contains(c.retryCodes, st.Code()) && !c.discouraged && !isBadCertificate(st)
	c.result = adapter.Interruption(task)
	switch c.answered = c.result == nil; {
	case !c.answered:
	case isUnsendable(st, trailer):
		c.result, retryable = adapter.CallersFault(&statusError{err, st}), false
	case c.fails(st.Code()):
		if c.result = (&statusError{err, st}); asked && !c.discouraged {
			c.result = executor.RetryLater(c.result, wait)
		}
	}
	if c.final = !retryable || c.kind != adapter.Repeatable; !retryable {
		c.result = executor.Permanent(c.result)
	}
}

// fails says whether the chain sees a code, other than OK, as a failure of this call.
func (c *call) fails(code codes.Code) bool {
	return c.failure(code) || c.kind == adapter.Repeatable && slices.Contains(c.retryCodes, code)
}

// conclude returns the caller's error, given the job's.
func (c *call) conclude(ctx context.Context, jobErr error) error {
	if jobErr != nil {
		adapter.NoteFailure(ctx, jobErr, c.attempts, c.discouraged)
	}
	if c.answered && (jobErr == nil || c.err != nil && ctx.Err() == nil) {
		return c.err
	}
	cause := cmp.Or(jobErr, c.result, adapter.ErrNoAnswer)
	return &statusError{cause, statusFor(adapter.Judge(ctx, cause, executor.NotStarted(jobErr)))}
}

// pushback returns the wait that the server asked for, which is negative if it wants no retry. As
// gRFC A6 says, so does a trailer that cannot be read.
func pushback(st *status.Status, trailer metadata.MD) (wait time.Duration, asked bool) {
	if values := trailer[pushbackKey]; len(values) > 0 {
		ms, err := strconv.ParseInt(adapter.Sole(values), 10, 32)
		if err != nil {
			return -1, true
		}
		return time.Duration(ms) * time.Millisecond, true
	}
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return max(info.GetRetryDelay().AsDuration(), 0), true
		}
	}
	return 0, false
}

// unsendable begins each message that gRPC has for a call that no server could answer. A test
// provokes them in the real gRPC.
var unsendable = []string{
	"grpc: error while marshaling",
	"grpc: error while compressing",
	"grpc: message too large",
	"trying to send message larger than max",
	"grpc: failed to unmarshal the received message: failed to unmarshal, message is", // the reply's type
	"grpc: Compressor is not installed",
	"grpc: compressor ",
	"no codec registered",
	"header key ",
	"there is an empty key in the header",
	"header list size to send violates",
	"transport: per-RPC creds failed",
	"transport: received per-RPC creds error",
	"transport: cannot send secure credentials",
	"credentials type ", // cannot check the call's authority
	"failed to validate authority",
	"SendMsg called after CloseSend",
	"grpc: the client connection is closing",
}

// isUnsendable tells our own errors from a server's of the same text, which come with a trailer.
func isUnsendable(st *status.Status, trailer metadata.MD) bool {
	return len(trailer) == 0 && adapter.HasAnyPrefix(st.Message(), unsendable)
}

func isBadCertificate(st *status.Status) bool {
	return st.Code() == codes.Unavailable &&
		(strings.Contains(st.Message(), "tls: failed to verify certificate") || adapter.IsTLSRefusal(st.Message()))
}

// withoutOnFinish appends to dst the options that each attempt is sent with.
func withoutOnFinish(dst, options []grpc.CallOption) []grpc.CallOption {
	for _, option := range options {
		if _, ok := option.(grpc.OnFinishCallOption); !ok {
			dst = append(dst, option)
		}
	}
	return dst
}

// finish calls the options that withoutOnFinish left out.
func finish(options []grpc.CallOption, err error) {
	for _, option := range options {
		if option, ok := option.(grpc.OnFinishCallOption); ok {
			option.OnFinish(err)
		}
	}
}
