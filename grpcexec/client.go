package grpcexec

import (
	"context"
	"sync"

	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// UnaryClientInterceptor sends each unary call as a job of e. The job is Once unless its method is
// declared with [WithIdempotent]. Then a retrying layer may repeat it after one of [WithRetryCodes],
// and is told the server's grpc-retry-pushback-ms or RetryInfo. A negative pushback, or a bad
// certificate, ends the retries. A call that gRPC will not send is not held against the server.
//
// The caller gets the server's last answer unchanged. If the call was refused or cut short, the error
// has a gRPC status and also matches its cause, such as executor.ErrRejected. A grpc.OnFinish is
// called once, with that same error.
//
// The job's result is a proto.Message, so a layer such as policies.Fallback can supply the reply. For
// a code that is no failure, such as NotFound, it is the google.rpc.Status. Otherwise it is the
// caller's own reply, or with [WithTaskOptions] a copy, which a layer such as policies.Cache can keep.
//
// It panics if e is nil.
func UnaryClientInterceptor(e *executor.Executor, opts ...Option) grpc.UnaryClientInterceptor {
	i := newInterceptor(adapter.Client, e, opts)
	invocations := &sync.Pool{New: func() any {
		c := new(invocation)
		c.task = c.attempt
		return c
	}}
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, callOpts ...grpc.CallOption) error {
		if i.bypasses(ctx, method) {
			return invoke(ctx, method, request, reply, conn, callOpts...)
		}
		labels := i.labels(ctx, method, method, request)
		c := invocations.Get().(*invocation)
		c.begin(i, method, callOpts)
		c.route, c.request, c.reply, c.conn, c.invoke = labels.Route, request, reply, conn, invoke
		value, err := adapter.Call(ctx, e, labels, c.kind, c.task)
		if err == nil && value != nil && value != c.value {
			err = fill(reply, value)
		} else {
			err = c.conclude(ctx, err)
		}
		clear(c.scratch)
		*c = invocation{task: c.task, scratch: c.scratch[:0]}
		invocations.Put(c)
		finish(callOpts, err)
		return err
	}
}

// An invocation is a unary call. It can be used again: the executor is done with it when Call returns.
type invocation struct {
	call
	task           func(context.Context) (proto.Message, error)
	route          string
	request, reply any
	conn           *grpc.ClientConn
	invoke         grpc.UnaryInvoker

	scratch []grpc.CallOption // what an attempt is sent with
	trailer metadata.MD
	value   proto.Message // the latest attempt's, as the layers see it
}

// attempt is the job's task.
func (c *invocation) attempt(task context.Context) (proto.Message, error) {
	if c.final {
		return c.value, c.result
	}
	ctx := c.start(task)
	var err error
	if reply, ok := c.reply.(proto.Message); ok && c.hedger != nil && c.kind == adapter.Repeatable {
		err = c.hedge(ctx, reply)
	} else {
		c.trailer = nil
		c.scratch = append(withoutOnFinish(c.scratch[:0], c.options), grpc.Trailer(&c.trailer))
		err = c.invoke(ctx, c.method, c.request, c.reply, c.conn, c.scratch...)
	}
	c.record(task, err, c.trailer)
	c.value = c.valueOf(err)
	return c.value, c.result
}

func (c *invocation) valueOf(err error) proto.Message {
	reply, ok := c.reply.(proto.Message)
	switch {
	case c.result != nil:
		return nil
	case err != nil:
		return statusOf(err).Proto()
	case ok && c.taskOptions != nil:
		return proto.Clone(reply)
	}
	return reply
}

// fill gives the caller a layer's answer.
func fill(reply any, answer proto.Message) error {
	if !answer.ProtoReflect().IsValid() {
		return status.Error(codes.Internal, "grpcexec: "+adapter.ErrNoAnswer.Error())
	}
	if message, ok := reply.(proto.Message); ok && message.ProtoReflect().Descriptor() == answer.ProtoReflect().Descriptor() {
		if message != answer {
			proto.Reset(message)
			proto.Merge(message, answer)
		}
		return nil
	}
	if st, ok := answer.(*spb.Status); ok && st.GetCode() != int32(codes.OK) {
		return status.ErrorProto(st)
	}
	return status.Errorf(codes.Internal, "grpcexec: a layer answered with a %T, but the reply is a %T", answer, reply)
}
