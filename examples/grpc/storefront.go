package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/sony/gobreaker/v2"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
	"github.com/penstock-go/penstock/httpexec"
	"github.com/penstock-go/penstock/policies"
)

// serveStorefront starts the HTTP front. Its handlers and its calls to the warehouse have an
// executor each, so that the breaker guards only the calls.
func serveStorefront(s *service, warehouseAddress string) error {
	calls, err := s.newExecutor("warehouse-calls", executor.WithMiddleware(
		policies.CircuitBreaker(gobreaker.Settings{}),
		policies.Timeout(10*time.Second),
	))
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient(warehouseAddress,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStatsHandler(otelgrpc.NewClientHandler(
			otelgrpc.WithTracerProvider(s.TracerProvider), otelgrpc.WithMeterProvider(s.MeterProvider))),
		grpc.WithUnaryInterceptor(grpcexec.UnaryClientInterceptor(calls, grpcexec.WithPropagation())))
	if err != nil {
		return err
	}
	s.onClose(conn.Close)

	requests, err := s.newExecutor("requests")
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders/{item}", func(w http.ResponseWriter, r *http.Request) {
		reservation, err := reserve(r.Context(), conn, r.PathValue("item"))
		if err != nil {
			http.Error(w, "the warehouse is not available", http.StatusBadGateway)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintln(w, reservation)
	})
	// Calls inherit the request's priority, and take it to the warehouse.
	ordersFirst := httpexec.WithPriority(func(r *http.Request) int {
		if r.Method == http.MethodPost {
			return 1
		}
		return 0
	})
	server := &http.Server{
		ReadHeaderTimeout: 10 * time.Second,
		Handler: otelhttp.NewHandler(httpexec.Middleware(requests, ordersFirst)(mux), "storefront",
			otelhttp.WithTracerProvider(s.TracerProvider), otelhttp.WithMeterProvider(s.MeterProvider)),
	}
	s.serve(server.Serve, func() error { return server.Shutdown(context.Background()) })
	return nil
}
