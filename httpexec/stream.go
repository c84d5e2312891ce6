package httpexec

import (
	"bufio"
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// A response that is no event stream becomes a stream when it has flushed this often, over this long.
// A proxy flushes every piece of a short response, and a page may flush its head and its end.
const (
	streamFlushes = 3
	streamAge     = 250 * time.Millisecond
)

// A stream is a response that has flushed or was hijacked, and so may prove long-lived.
type stream struct {
	since   time.Time
	flushes int
	begun   bool
	endless bool          // it has no end that its client could take for completion
	watches []func() bool // each stops a context.AfterFunc
}

func (w *writer) flushed() {
	if w.stream == nil {
		w.stream = &stream{since: time.Now()}
		if strings.HasPrefix(strings.ToLower(w.ResponseWriter.Header().Get("Content-Type")), "text/event-stream") {
			w.stream.endless = true
			w.beginStream()
		}
	}
	if s := w.stream; !s.begun {
		if s.flushes++; s.flushes >= streamFlushes && time.Since(s.since) >= streamAge {
			w.beginStream()
		}
	}
}

func (w *writer) beginStream() {
	w.stream.begun = true
	executor.BeginStream(w.task)
	if task, ok := w.task.(*stoppableContext); ok {
		w.stream.after(task.streamsEnd, task.stop)
	}
}

func (s *stream) after(ctx context.Context, f func()) {
	s.watches = append(s.watches, context.AfterFunc(ctx, f))
}

// closeStream breaks off a response that was stopped, or its client would take half of it for the whole.
func (w *writer) closeStream() {
	for _, stop := range w.stream.watches {
		stop()
	}
	if w.stream.begun && !w.stream.endless && errors.Is(context.Cause(w.task), executor.ErrStopped) {
		_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(longAgo)
	}
}

type hijackable struct{ *writer }

// Hijack hands over the connection itself, whose waits are not parked. A Timeout leaves it alone, but
// it is closed if the handler is still running just after a stop.
func (w hijackable) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.release()
	if w.body != nil {
		if ahead, ok := w.body.source.(*readAhead); ok {
			w.link.Wait(adapter.Read, func() { <-ahead.filling })
		}
	}
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	w.begin(http.StatusSwitchingProtocols)
	if w.stream == nil {
		w.stream = new(stream)
	}
	w.stream.endless = true
	w.beginStream()
	hangUp := func() { time.AfterFunc(adapter.LastChance, func() { _ = conn.Close() }) }
	w.stream.after(w.task, func() {
		if errors.Is(context.Cause(w.task), executor.ErrStopped) {
			hangUp()
		}
	})
	if task, ok := w.task.(*stoppableContext); ok { // a Timeout may have ended the task's context first
		w.stream.after(task.streamsEnd, hangUp)
	}
	return conn, buffered, nil
}

// A stoppableContext is a task's context that can also be ended by [Graceful.Serve]. Any request may
// become a stream and few do, so its cancellable part is made only when something waits for it.
type stoppableContext struct {
	context.Context
	streamsEnd context.Context
	scope      atomic.Pointer[cancelScope]
}

type cancelScope struct {
	context.Context
	cancel context.CancelCauseFunc
}

func (c *stoppableContext) open() *cancelScope {
	if c.scope.Load() == nil {
		ctx, cancel := context.WithCancelCause(c.Context) // released when the job ends
		if !c.scope.CompareAndSwap(nil, &cancelScope{ctx, cancel}) {
			cancel(nil)
		}
	}
	return c.scope.Load()
}

func (c *stoppableContext) current() context.Context {
	if scope := c.scope.Load(); scope != nil {
		return scope.Context
	}
	return c.Context
}

func (c *stoppableContext) stop()                 { c.open().cancel(executor.ErrStopped) }
func (c *stoppableContext) Done() <-chan struct{} { return c.open().Done() }
func (c *stoppableContext) Err() error            { return c.current().Err() }
func (c *stoppableContext) Value(key any) any     { return c.current().Value(key) }

// String keeps fmt from reading the scope while it changes.
func (c *stoppableContext) String() string { return "httpexec.Middleware context" }
