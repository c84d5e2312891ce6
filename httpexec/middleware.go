package httpexec

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// Middleware runs each request's handler as a job of e, on the request's own goroutine and with the
// job's context. The job is Sheddable and Once.
//
// It is named for its ServeMux pattern, whether the wrapped handler is the mux or is registered
// with one. For other arrangements see [MuxRoute] and [WithRoute].
//
// The job's result is an http.Handler, which is nil unless a layer gives one to executor.Answer.
// That handler then writes the reply, in place of a refusal, a timeout, a panic or a failing status.
// It is ignored if the response has begun: with another status, a Flush, or more than 2 KiB.
//
// A handler's panic goes to e's error handler with its stack, and then on to outer middleware as
// its original value. http.ErrAbortHandler is passed on without being reported.
//
// Middleware panics if e or the handler is nil.
func Middleware(e *executor.Executor, opts ...Option) func(http.Handler) http.Handler {
	shared := &service{settings: newSettings(adapter.Server, e, opts), executor: e}
	if shared.failure == nil {
		shared.failure = isServerError
	}
	shared.guessesRoute = shared.route == nil
	if shared.guessesRoute {
		shared.route = func(r *http.Request) string { return r.Pattern }
	}
	return func(next http.Handler) http.Handler {
		if next == nil {
			panic("httpexec: the handler is nil")
		}
		h := &handler{service: shared, next: next}
		if shared.guessesRoute {
			h.mux, _ = next.(muxer)
		}
		return h
	}
}

// A service is what the handlers of one Middleware share.
type service struct {
	settings
	executor     *executor.Executor
	guessesRoute bool // it was not given WithRoute
	routeHint    routeHint
	readAhead    atomic.Int64 // the bytes held for queued requests
}

type handler struct {
	*service
	next http.Handler
	mux  muxer // next, if it is the mux that names the jobs
}

// An incoming is a request's task. It can be used again: the handler never sees it, and the executor is
// done with it when the job has ended.
type incoming struct {
	task func(context.Context) (http.Handler, error)

	*handler
	target http.Handler
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context // the request's, with the deadline that its client sent
	ahead  *readAhead      // may be nil

	exchange *exchange // nil until the handler runs
	result   error
	panicked any
}

var incomings = sync.Pool{New: func() any {
	c := new(incoming)
	c.task = c.run
	return c
}}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.bypasses(r) {
		h.next.ServeHTTP(w, r)
		return
	}
	c := incomings.Get().(*incoming)
	c.handler, c.w, c.r, c.ctx = h, w, r, r.Context()
	labels := c.label()
	if h.propagation {
		var release context.CancelFunc
		c.ctx, release = propagated(r)
		defer release()
	}
	if c.ahead = startReadAhead(w, r, &h.readAhead); c.ahead != nil {
		defer c.ahead.finish()
	}
	c.reply(adapter.Call(c.ctx, h.executor, labels, adapter.Incoming, c.task))
	*c = incoming{task: c.task}
	incomings.Put(c)
}

// label describes the job, and finds the handler that it will run.
func (c *incoming) label() adapter.Labels {
	if c.mux == nil {
		c.target = c.next
		return c.labels(c.r)
	}
	var route string
	route, c.target = dispatch(c.mux, c.r)
	labels := c.labels(c.r)
	labels.Route = route
	return labels
}

func (c *incoming) run(task context.Context) (_ http.Handler, err error) {
	x := c.newExchange(task)
	c.exchange = x
	defer func() {
		stall := x.writer.close()
		if c.guessesRoute && c.mux == nil {
			c.routeHint.check(c.executor, c.r, x.request.Pattern, x.writer.status)
		}
		x.copyBack(c.r)
		switch c.panicked = recover(); {
		case c.panicked == nil:
			err = cmp.Or(stall, c.blame(x.failure()))
		case c.panicked == http.ErrAbortHandler: //nolint:errorlint // net/http knows only the value itself
			err = cmp.Or(stall, c.blame(cmp.Or(adapter.Interruption(x.writer.task), http.ErrAbortHandler)))
		// The executor reports the rest, while the handler's frames are on the stack.
		case stall != nil || c.clientAtFault():
			panic(adapter.ClientsPanic(c.panicked))
		default:
			panic(c.panicked)
		}
		c.result = err
	}()
	c.target.ServeHTTP(x.writer.expose(), &x.request)
	return nil, nil
}

// reply sends what the handler did not: a layer's answer, a held-back failure, or a refusal.
func (c *incoming) reply(answer http.Handler, err error) {
	if x := c.exchange; x != nil {
		answered := answer != nil && err == nil && !x.writer.begun()
		if !answered {
			x.writer.release()
			if c.panicked != nil {
				panic(c.panicked)
			}
			if err = cmp.Or(err, c.result); err == nil || x.writer.status != 0 {
				return
			}
		}
		x.writer.restoreHeader()
	}
	if answer == nil || err != nil {
		c.refuse(c.w, c.r, cmp.Or(err, adapter.ErrNoAnswer))
		return
	}
	r := c.r
	if c.ahead != nil && c.ahead.stop() {
		r = r.WithContext(r.Context())
		r.Body = c.ahead
	}
	answer.ServeHTTP(c.w, r)
}
