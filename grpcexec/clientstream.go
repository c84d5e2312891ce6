package grpcexec

import (
	"cmp"
	"context"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// StreamClientInterceptor is [UnaryClientInterceptor] for streams. The job opens the stream, and its
// result is the grpc.ClientStream. Only the opening is ever retried. After it no Worker is held, and
// only the caller's context limits the stream.
//
// Once a method's stream has ended in a failure, its next jobs stay open, parked, for up to a second
// of the stream, and fail if that does. After 20 good streams they end with the opening again.
func StreamClientInterceptor(e *executor.Executor, opts ...Option) grpc.StreamClientInterceptor {
	i, suspects := newInterceptor(adapter.Client, e, opts), new(adapter.Suspects)
	return func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, callOpts ...grpc.CallOption) (grpc.ClientStream, error) {
		if i.bypasses(ctx, method) {
			return open(ctx, desc, conn, method, callOpts...)
		}
		c := &streamCall{caller: ctx, open: func(ctx context.Context, options []grpc.CallOption) (grpc.ClientStream, error) {
			return open(ctx, desc, conn, method, options...)
		}}
		c.begin(i, method, callOpts)
		stream, tail, err := adapter.Open(ctx, e, suspects, i.labels(ctx, method, method, nil), c.kind, c.attempt,
			func(stream grpc.ClientStream) grpc.ClientStream { return stream })
		if err == nil && stream != nil && c.latest != nil && c.latest.stream != nil {
			c.latest.whenEnded(func(err error) {
				tail.End(c.serversFault(err))
				finish(callOpts, err)
			})
			return stream, nil
		}
		if c.latest != nil {
			c.latest.leash.Release()
		}
		if err != nil || stream == nil { // and otherwise a layer has answered
			stream, err = nil, c.conclude(ctx, cmp.Or(err, adapter.ErrNoAnswer))
		}
		finish(callOpts, err)
		return stream, err
	}
}

// A streamCall is the opening of a stream, over all its attempts.
type streamCall struct {
	call
	caller context.Context
	open   func(context.Context, []grpc.CallOption) (grpc.ClientStream, error)
	latest *opening
}

// attempt is the job's task.
func (c *streamCall) attempt(task context.Context) (grpc.ClientStream, error) {
	if c.final {
		return c.latest.stream, c.result
	}
	o := new(opening)
	c.latest = o
	o.leash.Tie(c.caller, c.start(task))
	stream, err := c.open(&o.leash, append(withoutOnFinish(nil, c.options), grpc.Trailer(&o.trailer), grpc.OnFinish(o.end)))
	if !o.leash.Loosen() && err == nil {
		err = task.Err()
	}
	if err == nil {
		o.stream = stream
	} else {
		o.leash.Release()
	}
	c.record(task, err, nil)
	if err != nil && c.result == nil { // there is no stream to succeed with
		c.result = adapter.CallersFault(err)
	}
	return o.stream, c.result
}

// serversFault returns the error that ended an open stream, if the chain should see it as a failure.
func (c *streamCall) serversFault(err error) error {
	st := statusOf(err)
	if err == nil || adapter.Interruption(c.caller) != nil || !c.failure(st.Code()) || isUnsendable(st, c.latest.trailer) {
		return nil
	}
	return &statusError{err, st}
}

// An opening is one attempt. Its stream may end before anybody knows that it is the caller's.
type opening struct {
	leash   adapter.Leash
	stream  grpc.ClientStream
	trailer metadata.MD

	mu     sync.Mutex
	ended  bool
	err    error
	notify func(error)
}

func (o *opening) end(err error) {
	o.leash.Release()
	o.mu.Lock()
	notify := o.notify
	o.ended, o.err, o.notify = true, err, nil
	o.mu.Unlock()
	if notify != nil {
		notify(err)
	}
}

func (o *opening) whenEnded(notify func(error)) {
	o.mu.Lock()
	o.notify = notify
	ended, err := o.ended, o.err
	o.mu.Unlock()
	if ended {
		o.end(err)
	}
}
