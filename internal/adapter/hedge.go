package adapter

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// Each call earns a credit and a hedge costs hedgePrice. A balance of 0 still buys one, so that the
// first slow call is hedged.
const (
	hedgePrice  = 12
	mostCredits = 9 * hedgePrice
)

var errHedgeLost = errors.New("another copy of the call was answered first")

// A Hedger sends a second copy of a call that is slow. Its budget holds for all calls together, and
// for each route, so that calls to a healthy host do not pay for hedges to an overloaded one.
type Hedger struct {
	after  time.Duration
	all    atomic.Int32
	routes byRoute
}

// NewHedger panics unless after is positive.
func NewHedger(after time.Duration, pkg string) *Hedger {
	if after <= 0 {
		panic(fmt.Sprintf("%s: the delay of WithHedge is %v; it must be positive", pkg, after))
	}
	return &Hedger{after: after}
}

func (h *Hedger) earn(route *atomic.Int32) {
	addWithin(route, 1, -hedgePrice, mostCredits)
	addWithin(&h.all, 1, -hedgePrice, mostCredits)
}

func (h *Hedger) spend(route *atomic.Int32) bool {
	return addWithin(route, -hedgePrice, -hedgePrice, mostCredits) && addWithin(&h.all, -hedgePrice, -hedgePrice, mostCredits)
}

// A Copy is one sending of a call.
type Copy interface {
	// Send reports whether it got an answer that is no failure. Its context ends when it returns.
	Send(context.Context) bool
	// Discard releases what Send got, if anything.
	Discard()
}

// Hedge sends first and, if that is slow and the budget allows, also a copy made by another. The
// first good answer cancels the other copy. Hedge returns the copy that has it, or else first, once
// both have ended. It discards the second copy if that lost, and first if the second won.
func Hedge[C Copy](task context.Context, h *Hedger, route string, first C, another func() C) C {
	credits := h.routes.of(route)
	h.earn(credits)
	ctx, cancel := context.WithCancelCause(task)
	defer cancel(nil)

	var second struct {
		copy      C
		made, won bool
		panicked  any
	}
	ended := make(chan struct{})
	timer := time.AfterFunc(h.after, func() {
		defer close(ended)
		defer func() { second.panicked = recover() }()
		if ctx.Err() == nil && h.spend(credits) {
			second.copy, second.made = another(), true
			if second.won = second.copy.Send(ctx); second.won {
				cancel(errHedgeLost)
			}
		}
	})
	func() {
		failed := false // as opposed to answered, or panicked
		defer func() {
			if !failed {
				cancel(errHedgeLost)
			}
			if !timer.Stop() {
				<-ended
			}
			if second.won = second.won && failed; second.made && !second.won {
				second.copy.Discard()
			}
		}()
		failed = !first.Send(ctx)
	}()

	if second.panicked != nil {
		panic(second.panicked) // on the job's goroutine, for the executor to report
	}
	if !second.won {
		return first
	}
	first.Discard()
	return second.copy
}
