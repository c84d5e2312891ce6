package grpcexec

import (
	"cmp"
	"context"
	"reflect"
	"sync"

	"google.golang.org/grpc"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// UnaryServerInterceptor runs each unary handler as a job of e, on the call's own goroutine and with
// the job's context. The job is Sheddable and Once. A panic goes to e's error handler with its stack,
// and the client gets Internal.
//
// The job's result has the type any, and is the response message, or nil if the handler gave none.
// A layer answers the call with executor.Answer[any].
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
		}
		c := calls.Get().(*unaryCall)
		c.handler, c.request, c.caller = handler, request, ctx
		response, err := adapter.Call(ctx, e, i.labels(ctx, method, method, request), adapter.Incoming, c.task)
		if err != nil || isNil(response) {
			response, err = c.response, i.reply(ctx, method, &c.ending, err)
			if !c.stands {
				response = nil
			}
		}
		*c = unaryCall{task: c.task}
		calls.Put(c)
		return response, err
	}
}

// A unaryCall is a task that can be used again: the handler never sees it, and the executor is done
// with it when the job has ended.
type unaryCall struct {
	task              func(context.Context) (any, error)
	handler           grpc.UnaryHandler
	request, response any
	ending
}

func newUnaryCall(i *interceptor) *unaryCall {
	c := new(unaryCall)
	c.task = func(task context.Context) (any, error) {
		c.ran, c.err = true, errPanicked
		defer c.blamePanic()
		c.response, c.err = c.handler(task, c.request)
		c.returned = true
		responded := c.err == nil && !isNil(c.response)
		if err := i.result(task, &c.ending, responded); !responded {
			return nil, c.blame(err)
		}
		return c.response, nil
	}
	return c
}

// reply returns the error for the client: the handler's own, or one in its place.
func (i *interceptor) reply(ctx context.Context, method string, end *ending, jobErr error) error {
	if end.stands {
		if end.err != nil && i.propagation {
			discourageRetry(ctx)
		}
		return end.err
	}
	return i.refuse(ctx, method, cmp.Or(jobErr, end.err, adapter.ErrNoAnswer), executor.NotStarted(jobErr), end.ran)
}

// isNil sees through the typed nil that generated code makes of a handler's "return nil, nil".
func isNil(response any) bool {
	v := reflect.ValueOf(response)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}
