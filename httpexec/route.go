package httpexec

import (
	"net/http"
	"reflect"
)

// A muxer is an *http.ServeMux, or a type that embeds one.
type muxer interface {
	Handler(*http.Request) (http.Handler, string)
}

// MuxRoute names a request by the pattern of mux that will serve it. Give it to [WithRoute] when
// other middleware stands between [Middleware] and the mux.
//
// Like the mux, it sets the request's Pattern, so that outer middleware learns the route even if the
// request is refused.
func MuxRoute(mux *http.ServeMux) func(*http.Request) string { return routeIn(mux) }

func routeIn(mux muxer) func(*http.Request) string {
	redirect := reflect.TypeOf(http.RedirectHandler("/", http.StatusFound))
	return func(r *http.Request) string {
		h, pattern := mux.Handler(r)
		// When it redirects a CONNECT, the mux gives the client's own path for a pattern.
		if r.Method == http.MethodConnect && reflect.TypeOf(h) == redirect {
			return ""
		}
		setPattern(r, pattern)
		return pattern
	}
}

func defaultRoute(next http.Handler) func(*http.Request) string {
	if mux, ok := next.(muxer); ok {
		return routeIn(mux)
	}
	return func(r *http.Request) string { return r.Pattern }
}

func setPattern(r *http.Request, pattern string) {
	if pattern != "" && pattern != r.Pattern {
		r.Pattern = pattern
	}
}
