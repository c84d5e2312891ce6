package httpexec_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	"github.com/penstock-go/penstock/policies"
)

func ExampleTransport() {
	var attempts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if attempts.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, "attempt ", attempts.Load())
	}))

	outbound, err := executor.New(executor.WithMiddleware(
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

func ExampleWithHedge() {
	outbound, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer outbound.Close()
	var copies atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if copies.Add(1) == 1 {
			<-r.Context().Done() // the first copy is never answered
		}
	}))
	defer server.Close()

	transport := httpexec.Transport(outbound, nil, httpexec.WithHedge(50*time.Millisecond))

	response, err := (&http.Client{Transport: transport}).Get(server.URL)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer response.Body.Close()
	fmt.Println(response.Status, "after", copies.Load(), "copies")
	// Output: 200 OK after 2 copies
}

func ExampleWithPropagation() {
	pool, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", func(_ http.ResponseWriter, r *http.Request) {
		job, _ := executor.JobOf(r.Context())
		fmt.Println("priority", job.Priority, "for", job.Tenant)
	})

	transport := httpexec.Transport(pool, nil, httpexec.WithPropagation()) // in the calling service
	handler := httpexec.Middleware(pool, httpexec.WithPropagation())(mux)  // in the called one

	server := httptest.NewServer(handler)
	defer server.Close()
	err = pool.Do(context.Background(), func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
		if err != nil {
			return err
		}
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}, executor.Priority(1), executor.Tenant("acme"))
	fmt.Println(err)
	// Output:
	// priority 1 for acme
	// <nil>
}
