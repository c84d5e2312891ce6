package main

import (
	"net/http"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
)

func aroundServeMux(pool *executor.Executor, order orderFunc) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /api/orders/{id}", order)
	return httpexec.Middleware(pool)(mux)
}

func insideServeMux(pool *executor.Executor, order orderFunc) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /api/orders/{id}", httpexec.Middleware(pool)(order))
	return mux
}

// ServeHTTP suits the routers that set path values: ServeMux and chi.
func (order orderFunc) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	order(w, r, r.PathValue("id"))
}
