package httpexec_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	"github.com/penstock-go/penstock/policies"
)

func ExampleMiddleware() {
	pool, err := executor.New(executor.WithMiddleware(policies.Timeout(2 * time.Second)))
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "order", r.PathValue("id"))
	})
	handler := httpexec.Middleware(pool)(mux)

	for range 2 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/orders/7", nil))
		fmt.Print(w.Code, " ", w.Body)
		pool.Close()
	}
	// Output:
	// 200 order 7
	// 503 service unavailable
}

func ExampleMiddleware_fallback() {
	pool, err := executor.New(executor.WithMiddleware(
		policies.Fallback(func(context.Context, executor.Job, error) (http.Handler, error) {
			return http.RedirectHandler("/sorry.html", http.StatusSeeOther), nil
		}),
	))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	handler := httpexec.Middleware(pool)(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "the database is down", http.StatusInternalServerError)
	}))

	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	fmt.Println(w.Code, w.Header().Get("Location"))
	// Output: 303 /sorry.html
}

func ExampleWithRefusal() {
	pool, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	pool.Close()
	wrap := httpexec.Middleware(pool, httpexec.WithRefusal(func(w http.ResponseWriter, _ *http.Request, status int, _ error) {
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(map[string]int{"status": status})
	}))

	w := httptest.NewRecorder()
	wrap(http.NewServeMux()).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/orders", nil))
	fmt.Print(w.Body)
	// Output: {"status":503}
}

func ExampleMuxRoute() {
	pool, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(_ http.ResponseWriter, r *http.Request) {
		job, _ := executor.JobOf(r.Context())
		fmt.Println(job.Name)
	})

	wrap := httpexec.Middleware(pool, httpexec.WithRoute(httpexec.MuxRoute(mux)))
	handler := wrap(http.MaxBytesHandler(mux, 1<<20))

	handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/orders/7", nil))
	// Output: GET /orders/{id}
}

func ExampleGraceful_Serve() {
	pool, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()

	listener, err := net.Listen("tcp", "localhost:8080")
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Handler: httpexec.Middleware(pool)(mux), ReadHeaderTimeout: 10 * time.Second}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills the process
	graceful := httpexec.Graceful{ReadyPath: "/readyz"}
	if err := graceful.Serve(ctx, server, listener, pool); err != nil {
		log.Fatal(err)
	}
}
