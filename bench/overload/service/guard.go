package service

import (
	"context"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A Wrapper is a contender's place in front of the handlers.
type Wrapper struct {
	HTTP func(http.Handler) http.Handler
	GRPC grpc.UnaryServerInterceptor
}

// An Outcome is how an admitted request ended.
type Outcome int

// The outcomes.
const (
	Succeeded Outcome = iota
	Failed
	Abandoned // its client left
)

func outcomeOf(ctx context.Context, failed bool) Outcome {
	switch {
	case ctx.Err() != nil:
		return Abandoned
	case failed:
		return Failed
	}
	return Succeeded
}

// A Guard is a peer's limiter. It admits a request, perhaps after a wait, or returns nil.
type Guard func(ctx context.Context, route string) (done func(Outcome))

// Wrapper puts g in front of handlers.
func (g Guard) Wrapper() Wrapper { return Wrapper{g.middleware, g.intercept} }

func (g Guard) middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		done := g(r.Context(), r.URL.Path)
		if done == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		watched := &statusWriter{ResponseWriter: w}
		next.ServeHTTP(watched, r)
		done(outcomeOf(r.Context(), watched.status >= http.StatusInternalServerError))
	})
}

var errRefused = status.Error(codes.Unavailable, "overloaded")

func (g Guard) intercept(ctx context.Context, in any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	done := g(ctx, info.FullMethod)
	if done == nil {
		return nil, errRefused
	}
	out, err := next(ctx, in)
	done(outcomeOf(ctx, err != nil))
	return out, err
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
