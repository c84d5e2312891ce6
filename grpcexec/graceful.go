package grpcexec

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// Graceful says how to stop a server without losing a call. The zero value is ready to use.
type Graceful struct {
	// Health, usually a *health.Server, is shut down first, and so answers NOT_SERVING.
	Health interface{ Shutdown() }
	// Delay is how long the server then still takes calls, so that a load balancer can notice.
	Delay time.Duration
	// Grace is how long calls and other jobs have to finish after that. The default is 20 s.
	Grace time.Duration
	// StreamGrace is the same for streams, which may never finish. The default is half a second.
	StreamGrace time.Duration
}

// Serve runs server on listener until ctx ends. Then it stops the server and, in the order given, the
// executors: first those of the interceptors, then those that their tasks submit to. It does the
// same if the server fails, and returns that error.
//
// After StreamGrace, the streams that pass through [StreamServerInterceptor] end with Unavailable,
// even bypassed ones such as a health Watch.
//
// After Grace, the executors get ShutdownNow. A second later the remaining connections are closed.
// A job that still runs 5 s after Grace makes Serve return an error.
func (g Graceful) Serve(ctx context.Context, server *grpc.Server, listener net.Listener, pools ...*executor.Executor) error {
	if server == nil || listener == nil {
		return errors.New("grpcexec: the server or the listener is nil")
	}
	err := adapter.Graceful{
		Delay: g.Delay, Grace: g.Grace, StreamGrace: g.StreamGrace,
		Serve: func() error { return server.Serve(listener) },
		Unready: func() {
			if g.Health != nil {
				g.Health.Shutdown()
			}
		},
		Drain: func(ctx context.Context) { within(ctx, server.GracefulStop) },
		Close: func() { go server.Stop() }, // with grpc.WaitForHandlers it may never return
	}.Run(ctx, pools)
	_ = listener.Close() // in case the server never took it over
	if err != nil {
		return fmt.Errorf("grpcexec: %w", err)
	}
	return nil
}

// within calls f, and waits for it until ctx ends.
func within(ctx context.Context, f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}
