package grpcexec

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// UnaryClientInterceptor sends each unary call as a job of e. The job is Once unless its method is
// declared with [WithIdempotent]. Then a retrying layer may repeat it after one of [WithRetryCodes],
// and is told the server's RetryInfo.
//
// The caller gets the server's last answer unchanged. If the call was refused or cut short, the error
// has a gRPC status and also matches its cause, such as executor.ErrRejected.
//
// It panics if e is nil.
func UnaryClientInterceptor(e *executor.Executor, opts ...Option) grpc.UnaryClientInterceptor {
	i := newInterceptor(adapter.Client, e, opts)
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, callOpts ...grpc.CallOption) error {
		if i.bypasses(ctx, method) {
			return invoke(ctx, method, request, reply, conn, callOpts...)
		}
		c := &call{interceptor: i, kind: adapter.Outgoing}
		if i.idempotent[strings.TrimPrefix(method, "/")] {
			c.kind = adapter.Repeatable
		}
		err := i.labels(ctx, method, method, request).Do(ctx, e, c.kind, func(ctx context.Context) error {
			if !c.final {
				c.final, c.answered, c.result = true, false, errPanicked
				if i.propagation {
					ctx = propagate(ctx, ctx)
				}
				c.record(ctx, invoke(ctx, method, request, reply, conn, callOpts...))
			}
			return c.result
		})
		if c.answered && (err == nil || c.err != nil && ctx.Err() == nil) {
			return c.err
		}
		cause := cmp.Or(err, c.result) // a layer may have swallowed the error
		return &statusError{cause, statusFor(adapter.Judge(ctx, cause, executor.NotStarted(err)))}
	}
}

// A call is one outgoing call, over all its attempts. Its fields speak of the latest.
type call struct {
	*interceptor
	kind adapter.Kind

	answered bool  // it ran to its end
	err      error // what the invoker returned
	result   error // what the chain is told
	final    bool  // it is not to be sent again, whatever the layers make of result
}

func (c *call) record(task context.Context, err error) {
	if c.err = err; err == nil {
		c.answered, c.result = true, nil
		return
	}
	st := statusOf(err)
	c.final = c.kind != adapter.Repeatable || !slices.Contains(c.retryCodes, st.Code())
	c.result = adapter.Interruption(task)
	if c.answered = c.result == nil; c.answered && (!c.final || c.failure(st.Code())) {
		c.result = withRetryInfo(&statusError{err, st}, st)
	}
	if c.final {
		c.result = executor.Permanent(c.result)
	}
}

func withRetryInfo(err error, st *status.Status) error {
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return executor.RetryLater(err, info.GetRetryDelay().AsDuration())
		}
	}
	return err
}
