package httpexec

import (
	"cmp"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// A muxer is an *http.ServeMux, or a type that embeds one.
type muxer interface {
	http.Handler
	Handler(*http.Request) (http.Handler, string)
}

// MuxRoute names a request by the pattern of mux that will serve it. Give it to [WithRoute] when
// other middleware stands between [Middleware] and the mux.
//
// Like the mux, it sets the request's Pattern, so that outer middleware learns the route even if the
// request is refused.
func MuxRoute(mux *http.ServeMux) func(*http.Request) string {
	return func(r *http.Request) string {
		route, _ := lookUp(mux, r)
		return route
	}
}

var redirectHandler = reflect.TypeOf(http.RedirectHandler("/", http.StatusFound))

func lookUp(mux muxer, r *http.Request) (route string, h http.Handler) {
	h, route = mux.Handler(r)
	// When it redirects a CONNECT, the mux gives the client's own path for a pattern.
	if r.Method == http.MethodConnect && reflect.TypeOf(h) == redirectHandler {
		return "", h
	}
	setPattern(r, route)
	return route, h
}

// dispatch returns r's route and the handler to give r to. That is the mux, for a second look-up, only
// where it does more than call the route's handler: nothing else can set or clear path values.
func dispatch(mux muxer, r *http.Request) (route string, h http.Handler) {
	_, plain := mux.(*http.ServeMux)
	plain = plain && r.Pattern == "" && r.RequestURI != "*"
	if route, h = lookUp(mux, r); !plain || strings.Contains(route, "{") {
		return route, mux
	}
	return route, h
}

// A routeHint says once that routes share a job name because the wrapper cannot see their router.
type routeHint struct {
	given     atomic.Bool
	firstPath atomic.Pointer[string]
}

// check is told the pattern that r had when its handler returned. Middleware that copies the request
// hides that too, and then two paths that are both served are the only sign.
func (h *routeHint) check(e *executor.Executor, r *http.Request, pattern string, status int) {
	if h.given.Load() {
		return
	}
	if pattern == r.Pattern {
		if pattern != "" || status >= http.StatusMultipleChoices {
			return
		}
		if h.firstPath.Load() == nil {
			h.firstPath.CompareAndSwap(nil, new(r.URL.Path))
		}
		if *h.firstPath.Load() == r.URL.Path {
			return
		}
	}
	if !h.given.Swap(true) {
		slog.Warn("penstock: all HTTP routes share one job name, and so one limit and one breaker. "+
			"Give httpexec.Middleware the option WithRoute(httpexec.MuxRoute(mux)), or WithRoute for another router",
			"executor", e.Name(), "job", cmp.Or(r.Pattern, adapter.Unrouted))
	}
}

func setPattern(r *http.Request, pattern string) {
	if pattern != "" && pattern != r.Pattern {
		r.Pattern = pattern
	}
}
