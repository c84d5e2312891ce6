package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strconv"
	"sync/atomic"

	"github.com/penstock-go/penstock/executor"
)

// A shop has ordinary handlers. What it calls is in backends.go.
type shop struct {
	*backends
	pool   *executor.Executor
	orders atomic.Int64
}

func newShop(pool *executor.Executor) *shop { return &shop{backends: newBackends(), pool: pool} }

func (s *shop) routes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"GET /products/{id}": s.showProduct,
		"POST /orders":       s.placeOrder,
		"GET /report":        s.showReport,
	}
}

func (s *shop) showProduct(w http.ResponseWriter, r *http.Request) {
	if product, err := strconv.Atoi(r.PathValue("id")); err != nil {
		http.NotFound(w, r)
	} else if err := s.query(r.Context(), "query catalog"); err != nil {
		fail(w, err)
	} else {
		fmt.Fprintf(w, "product %d is in stock\n", product)
	}
}

func (s *shop) showReport(w http.ResponseWriter, r *http.Request) {
	if err := s.buildReport(r.Context()); err != nil {
		fail(w, err)
		return
	}
	fmt.Fprintf(w, "%d orders so far\n", s.orders.Load())
}

func (s *shop) placeOrder(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	r.Body = http.MaxBytesReader(w, r.Body, 4096)
	if err := r.ParseForm(); err != nil {
		http.Error(w, "reading the form: "+err.Error(), http.StatusBadRequest)
		return
	}
	product, err := strconv.Atoi(r.FormValue("product"))
	if err != nil {
		http.Error(w, "product must be a number, such as product=7", http.StatusBadRequest)
		return
	}
	if err = s.query(ctx, "check stock"); err == nil {
		err = s.charge(ctx, r.FormValue("card"))
	}
	if err != nil {
		fail(w, err)
		return
	}
	// The card is charged, so the receipt is due even if the customer has gone. It stays in their trace.
	if err := s.pool.Execute(context.WithoutCancel(ctx), s.sendMail, executor.Named("send receipt")); err != nil {
		log.Print(err)
	}
	fmt.Fprintf(w, "order %d placed for product %d\n", s.orders.Add(1), product)
}

// charge is a job of its own, so that the breaker guards the payment service and not a route.
func (s *shop) charge(ctx context.Context, card string) error {
	return s.pool.Do(ctx, func(ctx context.Context) error {
		err := s.pay(ctx, card)
		if errors.Is(err, errDeclined) {
			return executor.Blame(executor.Caller, err) // one customer's bad card must not open the breaker
		}
		return err
	}, executor.Named("charge card"))
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	switch {
	case errors.Is(err, errDeclined):
		status = http.StatusPaymentRequired
	case errors.Is(err, executor.ErrRejected):
		status = http.StatusServiceUnavailable
	case errors.Is(err, context.DeadlineExceeded):
		status = http.StatusGatewayTimeout
	}
	http.Error(w, err.Error(), status)
}
