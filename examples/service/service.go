package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/sony/gobreaker/v2"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"

	"github.com/penstock-go/penstock/debugexec"
	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/hooks"
	"github.com/penstock-go/penstock/httpexec"
	"github.com/penstock-go/penstock/otelexec"
	"github.com/penstock-go/penstock/otelexec/otelsetup"
	"github.com/penstock-go/penstock/policies"
)

const workers = 8

type service struct {
	url       string
	api, mail *executor.Executor
	shop      *shop
	telemetry *telemetry
	server    *http.Server
	serveErr  chan error
}

// start serves the shop on listener, until stop is called.
func start(ctx context.Context, listener net.Listener, out io.Writer, opts ...otelsetup.Option) (*service, error) {
	telemetry, err := startTelemetry(ctx, opts)
	if err != nil {
		return nil, err
	}
	farewell := hooks.Terminated(func(_ context.Context, e *executor.Executor) error {
		_, err := fmt.Fprintln(out, summary(e))
		return err
	})

	// Requests run here. Each route gets its own span name, metrics and breaker.
	api, apiErr := executor.New(
		executor.WithName("api"),
		executor.Fixed(workers),
		executor.WithQueueCapacity(64),
		executor.WithMiddleware(
			otelexec.New(),
			policies.CircuitBreaker(gobreaker.Settings{Timeout: time.Second}),
			policies.Timeout(2*time.Second),
			farewell,
		),
	)
	// Receipts are sent here, after the customer has been answered.
	mail, mailErr := executor.New(
		executor.WithName("mail"),
		executor.Cached(16),
		executor.WithRejection(policies.CallerRuns()),
		executor.WithMiddleware(
			otelexec.New(),
			policies.Retry(5, policies.WithBackoff(20*time.Millisecond, time.Second)),
			farewell,
		),
	)
	if err := errors.Join(apiErr, mailErr); err != nil {
		return nil, errors.Join(err, telemetry.Close())
	}

	s := &service{
		url: "http://" + listener.Addr().String(),
		api: api, mail: mail, shop: &shop{mail: mail}, telemetry: telemetry,
		serveErr: make(chan error, 1),
	}
	s.server = &http.Server{Handler: s.routes(), ReadTimeout: 5 * time.Second, WriteTimeout: 15 * time.Second, IdleTimeout: time.Minute}
	go func() { s.serveErr <- s.server.Serve(listener) }()
	fmt.Fprintf(out, "The shop is open at %[1]s\n  live page  %[1]s/debug/executors/\n  metrics    %[1]s/metrics\n", s.url)
	return s, nil
}

func (s *service) routes() http.Handler {
	onWorker := httpexec.Middleware(s.api, httpexec.WithPriority(ordersFirst))
	traced := otelhttp.NewMiddleware("shop")

	mux := http.NewServeMux()
	mux.Handle("GET /products/{id}", traced(onWorker(http.HandlerFunc(s.shop.showProduct))))
	mux.Handle("POST /orders", traced(readForm(onWorker(http.HandlerFunc(s.shop.placeOrder)))))

	// These need no Worker, so they answer under any load. In production, give them a private port.
	mux.Handle("GET /debug/executors/", debugexec.Handler(s.api, s.mail))
	mux.Handle("GET /metrics", s.telemetry.metrics)
	return mux
}

func ordersFirst(r *http.Request) int {
	if r.Method == http.MethodPost {
		return 1
	}
	return 0
}

// readForm reads the body before the request takes a Worker, so that a slow client holds none.
func readForm(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, 4096)
		if err := r.ParseForm(); err != nil {
			http.Error(w, "reading the form: "+err.Error(), http.StatusBadRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// stop works from the outside in, so that every request is answered, every receipt sent and every
// span exported.
func (s *service) stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), 25*time.Second)
	defer cancel()
	err := errors.Join(s.server.Shutdown(ctx), s.api.Shutdown(ctx), s.mail.Shutdown(ctx))
	if lost := s.telemetry.Close(); lost != nil {
		log.Print(lost) // worth knowing, but the shop has done its job
	}
	return err
}

func summary(e *executor.Executor) string {
	s := e.Stats()
	return fmt.Sprintf("  %-4s stopped after %d jobs: %d succeeded, %d failed, %d rejected, %d shed, %d canceled",
		e.Name(), s.Submitted, s.Succeeded, s.Failed+s.Panicked, s.Rejected, s.Dropped, s.Canceled)
}
