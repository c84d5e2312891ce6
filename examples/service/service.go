package main

import (
	"context"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"

	"github.com/penstock-go/penstock/config"
	"github.com/penstock-go/penstock/debugexec"
	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	"github.com/penstock-go/penstock/otelexec"
)

type service struct {
	pool *config.Pool
	shop *shop
	mux  *http.ServeMux
}

// newService sets up the one pool on which requests, payments and receipts all run.
func newService(path string, metrics http.Handler) (*service, error) {
	settings, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	pool, err := config.New(settings, executor.WithMiddleware(otelexec.New()))
	if err != nil {
		return nil, err
	}
	protect := httpexec.Middleware(pool.Executor, httpexec.WithTenant(tenantOf))

	shop, mux, trace := newShop(pool.Executor), http.NewServeMux(), otelhttp.NewMiddleware("shop")
	for route, handler := range shop.routes() {
		mux.Handle(route, trace(protect(handler)))
	}
	// These are not jobs, so they answer under any load. In production, give them a private port.
	mux.Handle("GET /debug/executors/", debugexec.Handler(pool.Executor))
	mux.Handle("GET /metrics", metrics)
	return &service{pool, shop, mux}, nil
}

// tenantOf believes a header. A real service takes the tenant from its authentication.
func tenantOf(r *http.Request) string { return r.Header.Get("X-Tenant") }

func reloadOnHangup(pool *config.Pool, path string) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for range hangups {
			if err := pool.Reload(path); err != nil {
				log.Print(err) // the old settings still hold
			}
		}
	}()
}

// serve returns when ctx has ended, every request is answered and every receipt is sent.
func (s *service) serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s.mux, ReadTimeout: 5 * time.Second, IdleTimeout: time.Minute}
	return httpexec.Graceful{ReadyPath: "/readyz"}.Serve(ctx, server, listener, s.pool.Executor)
}
