package httpexec

import (
	"cmp"
	"context"
	"net/http"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// Middleware runs each request's handler as a job of e, on the request's own goroutine and with the
// job's context. The job is Sheddable and Once.
//
// It is named for its ServeMux pattern, whether the wrapped handler is the mux or is registered
// with one. For other arrangements see [MuxRoute] and [WithRoute].
//
// A handler's panic goes to e's error handler with its stack, and then on to outer middleware as
// its original value. http.ErrAbortHandler is passed on without being reported.
//
// Middleware panics if e or the handler is nil.
func Middleware(e *executor.Executor, opts ...Option) func(http.Handler) http.Handler {
	s := newSettings(adapter.Server, e, opts)
	if s.failure == nil {
		s.failure = isServerError
	}
	return func(next http.Handler) http.Handler {
		if next == nil {
			panic("httpexec: the handler is nil")
		}
		h := &handler{settings: s, executor: e, next: next}
		if h.route == nil {
			h.route = defaultRoute(next)
		}
		return h
	}
}

type handler struct {
	settings
	executor *executor.Executor
	next     http.Handler
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.bypasses(r) {
		h.next.ServeHTTP(w, r)
		return
	}
	ctx, labels := r.Context(), h.labels(r)
	if h.propagation {
		var release context.CancelFunc
		ctx, release = propagated(r)
		defer release()
	}
	x := &exchange{handler: h, outer: r, writer: writer{ResponseWriter: w, body: watchForDisconnect(r)}}
	defer x.writer.body.finish()
	err := labels.Do(ctx, h.executor, adapter.Incoming, x.serve)
	if x.panicked != nil {
		panic(x.panicked)
	}
	if err != nil && x.writer.status == 0 {
		h.refuse(w, r, err)
	}
}

// An exchange is all that one request needs, in one allocation.
type exchange struct {
	handler  *handler
	outer    *http.Request
	inner    http.Request // outer, with the job's context
	writer   writer
	panicked any
}

// serve is the job's task.
func (x *exchange) serve(ctx context.Context) (err error) {
	x.copyRequest(ctx)
	defer func() {
		x.copyBack()
		switch x.panicked = recover(); x.panicked {
		case nil:
		case http.ErrAbortHandler:
			err = cmp.Or(adapter.Interruption(ctx), http.ErrAbortHandler)
		default:
			panic(x.panicked) // for the executor to report, while the handler's frames are on the stack
		}
	}()
	x.handler.next.ServeHTTP(x.writer.expose(ctx), &x.inner)
	return x.result(ctx)
}

func (x *exchange) copyRequest(ctx context.Context) {
	// net/http puts undeclared trailers on the request that it made, unless there is a map to share.
	if x.outer.Trailer == nil && len(x.outer.TransferEncoding) > 0 {
		x.outer.Trailer = http.Header{}
	}
	x.inner = *x.outer.WithContext(ctx)
	if body := x.writer.body; body != nil && !body.stop() {
		x.inner.Body = body
	}
}

// copyBack shows outer middleware the route, and net/http the temporary files that it must remove.
func (x *exchange) copyBack() {
	setPattern(x.outer, x.inner.Pattern)
	if form := x.inner.MultipartForm; form != x.outer.MultipartForm {
		x.outer.MultipartForm = form
	}
}

// result is what the chain is told once the handler has returned.
func (x *exchange) result(ctx context.Context) error {
	status := x.writer.status
	if status == 0 || status >= http.StatusBadRequest {
		if err := adapter.Interruption(ctx); err != nil {
			return err
		}
	}
	if status = cmp.Or(status, http.StatusOK); x.handler.failure(status) {
		return &StatusError{Code: status}
	}
	return nil
}
