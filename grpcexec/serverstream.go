package grpcexec

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// StreamServerInterceptor is [UnaryServerInterceptor] for streams. Each job is a stream in the sense
// of executor.BeginStream, and no layer can answer it.
//
// The stream's Context is the job's, and the job is parked during RecvMsg and SendMsg. If one of
// them is still blocked a tenth of a second after that context has ended, the call is ended.
func StreamServerInterceptor(e *executor.Executor, opts ...Option) grpc.StreamServerInterceptor {
	i := newInterceptor(adapter.Server, e, opts)
	return func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		ctx, method := stream.Context(), info.FullMethod
		s := &serverStream{ServerStream: stream, interceptor: i, method: method, ending: ending{caller: ctx}}
		if streamsEnd := adapter.StreamsEnd(e); streamsEnd != nil {
			defer context.AfterFunc(streamsEnd, func() { s.abort(errStreamStopped, true) })()
		}
		if i.bypasses(ctx, method) {
			defer s.close()
			return handler(service, stream)
		}
		if i.propagation {
			ctx = adapter.WatchExhaustion(ctx)
		}
		route := method
		if service == nil { // the UnknownServiceHandler, which takes any method that a client invents
			route = adapter.Unrouted
		}
		_, err := adapter.Call(ctx, e, i.labels(ctx, method, route, nil), adapter.Incoming, func(task context.Context) (messages, error) {
			return messages{}, s.run(task, service, handler)
		})
		if s.close(); s.abortedWith != nil {
			return s.abortedWith
		}
		return i.reply(ctx, method, &s.ending, err)
	}
}

// messages is the result of a stream's job. No layer can name it, and so none can pass off a stream
// that never ran as an empty one.
type messages struct{}

var errStreamStopped = executor.Blame(executor.Nobody, executor.ErrStopped)

type serverStream struct {
	grpc.ServerStream
	interceptor *interceptor
	method      string
	task        context.Context
	link        *adapter.Link
	ending

	// A proxy may still be using the stream from another goroutine when its handler returns.
	sent, drained atomic.Bool

	mu                     sync.Mutex
	closed                 bool
	abortedBy, abortedWith error // the cause, and what the client was told
}

func (s *serverStream) run(task context.Context, service any, handler grpc.StreamHandler) error {
	executor.BeginStream(task)
	s.task, s.link = task, adapter.NewLink(task, s.caller, s.abort)
	s.ran, s.err = true, errPanicked
	defer s.link.Close()
	defer s.blamePanic()
	s.err = handler(service, s)
	s.returned = true
	if stall := s.link.Close(); stall != nil {
		return stall
	}
	if s.close(); s.abortedBy != nil {
		return s.abortedBy
	}
	endedEarly := s.drained.Load() && errors.Is(s.err, io.EOF)
	keptOpen := s.sent.Load() && errors.Is(task.Err(), context.DeadlineExceeded)
	err := s.blame(s.interceptor.result(task, &s.ending, s.sent.Load()))
	if endedEarly || keptOpen {
		return executor.Blame(executor.Client, err)
	}
	return err
}

// A statusWriter is grpc-go's transport stream. Its status is all that ends a call, and so wakes RecvMsg
// and SendMsg, before the handler returns. Leaving them blocked on another goroutine instead would
// let them touch a message that the handler has taken back.
type statusWriter interface{ WriteStatus(*status.Status) error }

// abort ends the call under its handler.
func (s *serverStream) abort(cause error, _ bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	transport, ok := grpc.ServerTransportStreamFromContext(s.caller).(statusWriter)
	if !ok || s.closed || s.abortedBy != nil {
		return
	}
	s.abortedBy, s.abortedWith = cause, s.interceptor.refuse(s.caller, s.method, cause, false, true)
	_ = transport.WriteStatus(statusOf(s.abortedWith)) // fails only if the call is over
}

// close makes it too late to abort.
func (s *serverStream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}

func (s *serverStream) Context() context.Context { return s.task }

func (s *serverStream) RecvMsg(m any) (err error) {
	s.link.Wait(adapter.Read, func() { err = s.ServerStream.RecvMsg(m) })
	if errors.Is(err, io.EOF) {
		s.drained.Store(true)
	}
	return err
}

func (s *serverStream) SendMsg(m any) (err error) {
	s.sent.Store(true)
	s.link.Wait(adapter.Write, func() { err = s.ServerStream.SendMsg(m) })
	return err
}
