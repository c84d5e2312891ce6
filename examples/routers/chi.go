package main

import (
	"cmp"
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
)

// chiRoute looks the route up, because middleware given to Use runs before chi has routed.
func chiRoute(r *http.Request) string {
	router := chi.RouteContext(r.Context()).Routes
	pattern := router.Find(chi.NewRouteContext(), r.Method, cmp.Or(r.URL.RawPath, r.URL.Path))
	if pattern == "" {
		return ""
	}
	return r.Method + " " + pattern // chi finds nothing for a method that it does not know
}

func chiWithUse(pool *executor.Executor, order orderFunc) http.Handler {
	router := chi.NewRouter()
	router.Use(httpexec.Middleware(pool, httpexec.WithRoute(chiRoute)))
	router.Route("/api", func(api chi.Router) {
		api.Get("/orders/{id}", order.ServeHTTP)
	})
	return router
}

// chiWithWith needs no option: middleware given to With, or inside a Group, runs after chi has set
// the request's Pattern. That pattern has no method.
func chiWithWith(pool *executor.Executor, order orderFunc) http.Handler {
	router := chi.NewRouter()
	router.Route("/api", func(api chi.Router) {
		api.With(httpexec.Middleware(pool)).Get("/orders/{id}", order.ServeHTTP)
	})
	return router
}
