package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/panjf2000/ants/v2"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
)

// A limiter is a contender under overload. Each skips the work of a caller who has gone.
type limiter struct {
	name       string
	inProcess  func(*workload) request
	middleware func(*workload) func(http.Handler) http.Handler // nil: a handler calls inProcess
}

func serve(ctx context.Context, work time.Duration) error {
	if ctx.Err() == nil {
		time.Sleep(work)
	}
	return ctx.Err()
}

func withDefaults(w *workload) *executor.Executor {
	e := must(executor.New(executor.Fixed(w.workers)))
	w.onClose(func() { check(e.Close()) })
	return e
}

var limiters = []limiter{
	{
		name: "Penstock",
		inProcess: func(w *workload) request {
			e := withDefaults(w)
			return func(ctx context.Context, work time.Duration) error {
				return e.Do(ctx, func(ctx context.Context) error { return serve(ctx, work) }, executor.Sheddable())
			}
		},
		middleware: func(w *workload) func(http.Handler) http.Handler { return httpexec.Middleware(withDefaults(w)) },
	},
	{name: "pond, queue 1024", inProcess: pondWithQueue(1024)},
	{name: "pond, queue 16", inProcess: pondWithQueue(16)},
	{name: "ants, blocking", inProcess: func(w *workload) request {
		p := must(ants.NewPool(w.workers))
		w.onClose(p.Release)
		return func(ctx context.Context, work time.Duration) error {
			result := make(chan error, 1)
			if err := p.Submit(func() { result <- serve(ctx, work) }); err != nil {
				return err
			}
			return <-result
		}
	}},
	{name: "failsafe-go bulkhead, 200 ms wait", inProcess: func(w *workload) request {
		return throughFailsafe(bulkhead.NewBuilder[any](uint(w.workers)).WithMaxWaitTime(200 * time.Millisecond).Build())
	}},
	{name: "failsafe-go adaptive limiter", inProcess: func(w *workload) request {
		limit := uint(w.workers)
		return throughFailsafe(adaptivelimiter.NewBuilder[any]().WithLimits(limit, limit, limit).
			WithQueueing(2, 3).WithMaxWaitTime(callerDeadline).Build())
	}},
}

var errFull = errors.New("the queue is full")

func pondWithQueue(size int) func(*workload) request {
	return func(w *workload) request {
		w.queue = size
		p := w.pond()
		return func(ctx context.Context, work time.Duration) error {
			task, accepted := p.TrySubmitErr(func() error { return serve(ctx, work) })
			if !accepted {
				return errFull
			}
			return task.Wait()
		}
	}
}

func throughFailsafe(policy failsafe.Policy[any]) request {
	f := failsafe.With(policy)
	return func(ctx context.Context, work time.Duration) error {
		return f.WithContext(ctx).Run(func() error { return serve(ctx, work) })
	}
}

func (l limiter) open(w *workload, overHTTP bool) request {
	if !overHTTP {
		return l.inProcess(w)
	}
	var handler http.Handler
	if l.middleware != nil {
		handler = l.middleware(w)(handlerOf(serve))
	} else {
		handler = handlerOf(l.inProcess(w))
	}
	server, transport := httptest.NewServer(handler), &http.Transport{MaxIdleConnsPerHost: 2048}
	w.onClose(server.Close)
	w.onClose(transport.CloseIdleConnections)
	return func(ctx context.Context, work time.Duration) error {
		return roundTrip(transport, must(http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"/?"+work.String(), nil)))
	}
}

func handlerOf(serve request) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusNoContent
		if work, err := time.ParseDuration(r.URL.RawQuery); err != nil || serve(r.Context(), work) != nil {
			status = http.StatusServiceUnavailable
		}
		w.WriteHeader(status)
	})
}
