package httpexec_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	"github.com/penstock-go/penstock/policies"
)

// show prints what handler answers to a GET.
func show(handler http.Handler, path string) {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	fmt.Println(w.Code, strings.TrimSpace(w.Body.String()))
}

func ExampleMiddleware() {
	pool, err := executor.New(executor.Fixed(64), executor.WithMiddleware(
		policies.CircuitBreaker(gobreaker.Settings{}),
		policies.Timeout(2*time.Second),
	))
	if err != nil {
		log.Fatal(err)
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "order", r.PathValue("id"))
	})
	handler := httpexec.Middleware(pool)(mux)

	show(handler, "/orders/7")
	pool.Close()
	show(handler, "/orders/8")
	// Output:
	// 200 order 7
	// 503 service unavailable
}

func ExampleWithRefusal() {
	pool, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	pool.Close()

	wrap := httpexec.Middleware(pool,
		httpexec.WithBypass(func(r *http.Request) bool { return r.URL.Path == "/healthz" }),
		httpexec.WithTenant(func(r *http.Request) string { return r.Header.Get("X-Tenant") }),
		httpexec.WithRefusal(func(w http.ResponseWriter, _ *http.Request, status int, _ error) {
			w.Header().Set("Content-Type", "application/problem+json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(map[string]int{"status": status})
		}),
	)

	handler := wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }))
	show(handler, "/healthz")
	show(handler, "/orders")
	// Output:
	// 200 ok
	// 503 {"status":503}
}

func ExampleMuxRoute() {
	pool, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, pool.RunningJobs()[0].Name)
	})

	wrap := httpexec.Middleware(pool, httpexec.WithRoute(httpexec.MuxRoute(mux)))
	handler := wrap(http.MaxBytesHandler(mux, 1<<20))

	show(handler, "/orders/7")
	// Output: 200 GET /orders/{id}
}

func ExampleTransport() {
	var attempts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if attempts.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, "attempt ", attempts.Load())
	}))

	outbound, err := executor.New(executor.Fixed(32), executor.WithMiddleware(
		policies.Retry(3),
		policies.CircuitBreaker(gobreaker.Settings{}),
		policies.Timeout(5*time.Second),
	))
	if err != nil {
		log.Fatal(err)
	}
	defer outbound.Close()
	client := &http.Client{Transport: httpexec.Transport(outbound, http.DefaultTransport)}

	defer server.Close()
	response, err := client.Get(server.URL)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	fmt.Println(response.StatusCode, string(body), err)
	// Output: 200 attempt 2 <nil>
}
