package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"

	"github.com/penstock-go/penstock/executor"
)

// serviceTime is how long either handler waits for its dependencies.
const serviceTime = 40 * time.Millisecond

// A shop has ordinary handlers, which know nothing of the Workers that they run on.
type shop struct {
	mail           *executor.Executor
	paymentsDown   atomic.Bool
	orders, emails atomic.Int64
}

func (s *shop) showProduct(w http.ResponseWriter, r *http.Request) {
	product, err := strconv.Atoi(r.PathValue("id"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	if err := call(r.Context(), "query catalog", serviceTime, false); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	fmt.Fprintf(w, "product %d is in stock\n", product)
}

func (s *shop) placeOrder(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	product, err := strconv.Atoi(r.FormValue("product"))
	if err != nil {
		http.Error(w, "product must be a number, such as product=7", http.StatusBadRequest)
		return
	}
	if err = call(ctx, "check stock", serviceTime/4, false); err == nil {
		err = call(ctx, "charge card", serviceTime*3/4, s.paymentsDown.Load())
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	// The card is charged, so the receipt is due even if the customer has gone. It stays in their trace.
	if err := s.mail.Execute(context.WithoutCancel(ctx), s.sendReceipt, executor.Named("send receipt")); err != nil {
		log.Print(err)
	}
	fmt.Fprintf(w, "order %d placed for product %d\n", s.orders.Add(1), product)
}

// sendReceipt uses a mail server that loses one message in twenty.
func (s *shop) sendReceipt(ctx context.Context) error {
	return call(ctx, "call mail server", 15*time.Millisecond, s.emails.Add(1)%20 == 0)
}

// call stands in for a call to a database or another service.
func call(ctx context.Context, name string, latency time.Duration, fails bool) error {
	_, span := otel.Tracer("shop").Start(ctx, name)
	defer span.End()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(latency):
	}
	if fails {
		span.SetStatus(codes.Error, "unavailable")
		return errors.New(name + ": unavailable")
	}
	return nil
}
