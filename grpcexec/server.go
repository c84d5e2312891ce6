package grpcexec

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// UnaryServerInterceptor runs each unary handler as a job of e, on the call's own goroutine and with
// the job's context. The job is Sheddable and Once. A panic goes to e's error handler with its stack,
// and the client gets Internal.
//
// It panics if e is nil.
func UnaryServerInterceptor(e *executor.Executor, opts ...Option) grpc.UnaryServerInterceptor {
	i := newInterceptor(adapter.Server, e, opts)
	calls := &sync.Pool{New: func() any { return newUnaryCall(i) }}
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		method := info.FullMethod
		if i.bypasses(ctx, method) {
			return handler(ctx, request)
		}
		if i.propagation {
			ctx = adapter.WatchExhaustion(ctx)
			defer discourageRetry(ctx)
		}
		c := calls.Get().(*unaryCall)
		c.handler, c.request, c.answer.err = handler, request, errPanicked
		jobErr := i.labels(ctx, method, method, request).Do(ctx, e, adapter.Incoming, c.task)
		a := c.answer
		*c = unaryCall{task: c.task}
		calls.Put(c)
		if err := i.override(ctx, method, &a, jobErr); err != nil {
			return nil, err
		}
		return a.response, a.err
	}
}

// A unaryCall is a task that can be used again: the handler never sees it, and the executor is done
// with it when Do returns.
type unaryCall struct {
	task    executor.Task
	handler grpc.UnaryHandler
	request any
	answer  answer
}

func newUnaryCall(i *interceptor) *unaryCall {
	c := new(unaryCall)
	c.task = func(ctx context.Context) error {
		c.answer.response, c.answer.err = c.handler(ctx, c.request)
		return i.result(ctx, &c.answer, !isNil(c.answer.response))
	}
	return c
}

// StreamServerInterceptor is [UnaryServerInterceptor] for streams. A stream holds its Worker until
// its handler returns, so long-lived ones are best given an executor of their own.
//
// The stream's Context is the job's. gRPC's own RecvMsg and SendMsg do not heed it: while blocked,
// they end only with the call itself.
func StreamServerInterceptor(e *executor.Executor, opts ...Option) grpc.StreamServerInterceptor {
	i := newInterceptor(adapter.Server, e, opts)
	return func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		ctx, method := stream.Context(), info.FullMethod
		if i.bypasses(ctx, method) {
			return handler(service, stream)
		}
		if i.propagation {
			ctx = adapter.WatchExhaustion(ctx)
			defer discourageRetry(ctx)
		}
		route := method
		if service == nil { // the UnknownServiceHandler, which takes any method that a client invents
			route = adapter.Unrouted
		}
		s := &serverStream{ServerStream: stream, answer: answer{err: errPanicked}}
		err := i.labels(ctx, method, route, nil).Do(ctx, e, adapter.Incoming, func(ctx context.Context) error {
			s.ctx = ctx
			s.answer.err = handler(service, s)
			return i.result(ctx, &s.answer, s.sent.Load())
		})
		return cmp.Or(i.override(ctx, method, &s.answer, err), s.answer.err)
	}
}

// An answer is what a handler returned.
type answer struct {
	response any
	err      error
	stands   bool // the client gets it even if the job has failed
}

// result is what the chain is told of an answer. It also decides whether the answer stands.
func (i *interceptor) result(ctx context.Context, a *answer, responded bool) error {
	if a.err == nil {
		if a.stands = responded; responded {
			return nil
		}
		a.err = adapter.Interruption(ctx) // being cut short must not pass for an empty success
		return a.err
	}
	st := statusOf(a.err)
	if err := adapter.Interruption(ctx); err != nil {
		// These codes say only that the context ended. The job's error says why.
		a.stands = st.Code() != codes.Canceled && st.Code() != codes.DeadlineExceeded && st.Code() != codes.Unknown &&
			!isInternal(a.err)
		return err
	}
	if isInternal(a.err) {
		return a.err
	}
	if a.stands = true; i.failure(st.Code()) {
		return &statusError{a.err, st}
	}
	return nil
}

// isInternal says whether a handler passed on a nested job's refusal or panic, whose text is not for
// clients.
func isInternal(err error) bool {
	_, panicked := errors.AsType[*executor.PanicError](err)
	return panicked || errors.Is(err, executor.ErrRejected)
}

// override returns the error that the client gets in place of the handler's answer, if any. A layer
// may have swallowed the job's error, but has no response to put in its place.
func (i *interceptor) override(ctx context.Context, method string, a *answer, jobErr error) error {
	err := cmp.Or(jobErr, a.err)
	if err == nil || a.stands {
		return nil
	}
	st := statusFor(adapter.Judge(ctx, err, executor.NotStarted(jobErr)))
	if i.refusal != nil {
		if reply := i.refusal(ctx, method, st, err); reply != nil {
			return reply
		}
	}
	return st.Err()
}

// isNil sees through the typed nil that generated code makes of a handler's "return nil, nil".
func isNil(response any) bool {
	v := reflect.ValueOf(response)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

type serverStream struct {
	grpc.ServerStream
	ctx    context.Context
	sent   atomic.Bool // a proxy may still be sending from another goroutine when its handler returns
	answer answer
}

func (s *serverStream) Context() context.Context { return s.ctx }

func (s *serverStream) SendMsg(m any) error {
	s.sent.Store(true)
	return s.ServerStream.SendMsg(m)
}
