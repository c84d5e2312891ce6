package httpexec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// Graceful says how to stop a server without losing a request. The zero value is ready to use.
type Graceful struct {
	// ReadyPath, such as "/readyz", is answered ahead of the server's handler: with 200, and with 503
	// from the moment that stopping begins.
	ReadyPath string
	// Delay is how long the server then still takes requests, so that a load balancer can notice.
	Delay time.Duration
	// Grace is how long requests and other jobs have to finish after that. The default is 20 s.
	Grace time.Duration
	// StreamGrace is the same for streams, which may never finish. The default is half a second.
	StreamGrace time.Duration
}

// Serve runs server on listener, with TLS if it has a TLSConfig, until ctx ends. Then it stops the
// server and, in the order given, the executors: first those of [Middleware], then those that their
// tasks submit to. It does the same if the server fails, and returns that error.
//
// After StreamGrace, a stream's context ends with the cause executor.ErrStopped, and a hijacked
// connection is closed. An event stream ends cleanly; any other is broken off, so that its client
// knows it to be incomplete. Only Middleware knows a stream, so a bypassed one counts as a request.
//
// After Grace, the executors get ShutdownNow. A second later the remaining connections are closed.
// A job that still runs 5 s after Grace makes Serve return an error.
func (g Graceful) Serve(ctx context.Context, server *http.Server, listener net.Listener, pools ...*executor.Executor) error {
	if server == nil || listener == nil {
		return errors.New("httpexec: the server or the listener is nil")
	}
	if g.ReadyPath != "" && g.ReadyPath[0] != '/' {
		return fmt.Errorf("httpexec: the ReadyPath %q does not start with a slash", g.ReadyPath)
	}
	ready := &readiness{path: g.ReadyPath, next: cmp.Or[http.Handler](server.Handler, http.DefaultServeMux)}
	if g.ReadyPath != "" {
		server.Handler = ready
	}
	fresh, served := watchNewConns(server), make(chan struct{})
	err := adapter.Graceful{
		Delay: g.Delay, Grace: g.Grace, StreamGrace: g.StreamGrace,
		Serve: func() error {
			defer close(served)
			if server.TLSConfig != nil {
				return server.ServeTLS(listener, "", "")
			}
			return server.Serve(listener)
		},
		Unready: func() { ready.stopping.Store(true) },
		Drain: func(ctx context.Context) {
			_ = listener.Close()
			<-served
			fresh.settle()
			_ = server.Shutdown(ctx) // its errors are ctx's, and that of the closed listener
		},
		Close: func() { _ = server.Close() },
	}.Run(ctx, pools)
	_ = listener.Close() // in case the server never took it over
	if err != nil {
		return fmt.Errorf("httpexec: %w", err)
	}
	return nil
}

// readiness stands outside the executor, so that overload never takes a server out of service.
type readiness struct {
	path     string
	next     http.Handler
	stopping atomic.Bool
}

func (h *readiness) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path != h.path:
		h.next.ServeHTTP(w, r)
	case h.stopping.Load():
		writeText(w, http.StatusServiceUnavailable, "stopping")
	default:
		writeText(w, http.StatusOK, "ready")
	}
}
