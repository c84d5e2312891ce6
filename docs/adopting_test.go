package docs_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/penstock-go/penstock/debugexec"
	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
)

// This is the first step of adopting.md.
func Example_adopting() {
	mux, admin := http.NewServeMux(), http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /orders", func(http.ResponseWriter, *http.Request) {})

	pool, err := executor.New(executor.WithName("api"))
	if err != nil {
		log.Fatal(err)
	}
	isHealthCheck := func(r *http.Request) bool { return r.URL.Path == "/healthz" }
	handler := httpexec.Middleware(pool, httpexec.WithBypass(isHealthCheck))(mux)
	admin.Handle("/debug/executors/", debugexec.Handler(pool))
	defer pool.Close()

	for _, path := range []string{"/healthz", "/orders"} {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Println(path, reply.Code, "jobs so far:", pool.Stats().Submitted)
	}
	// Output:
	// /healthz 200 jobs so far: 0
	// /orders 200 jobs so far: 1
}
