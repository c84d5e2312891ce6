package main

import (
	"context"
	"sync/atomic"
	"time"
)

// A scene is a stretch of the shop's life.
type scene struct {
	title, expect string
	rate          int // requests a second
	length        time.Duration
	patience      time.Duration // how long a customer waits for an answer
	fault         func(*backends) *atomic.Bool
	endsEarly     func(*demo) bool
}

var (
	overload = scene{
		title:  "The database fills up",
		expect: "The pool finds a limit. Orders go first, and the excess is refused, so those served barely wait.",
		rate:   3 * capacity, length: 5 * time.Second, patience: time.Second,
	}
	calm = scene{
		title:  "The rush is over",
		expect: "There is room for everyone, and the limit is let go.",
		rate:   capacity / 2, length: 10 * time.Second, patience: time.Second,
		endsEarly: func(d *demo) bool { return len(d.pool.ConcurrencyLimits()) == 0 },
	}
	hang = scene{
		title:  "A route hangs",
		expect: "Reports never answer. The other routes do not notice.",
		rate:   capacity / 2, length: time.Second, patience: time.Second,
		fault: func(b *backends) *atomic.Bool { return &b.reportsHang },
	}
	outage = scene{
		title:  "Payments are down",
		expect: "Their breaker opens, and spares them. Browsing goes on.",
		rate:   capacity / 2, length: 2 * time.Second, patience: time.Second,
		fault: func(b *backends) *atomic.Bool { return &b.paymentsDown },
	}
)

// play returns what the scene's customers saw, once the last has gone.
func (d *demo) play(ctx context.Context, s scene) (*visits, error) {
	if s.fault != nil {
		fault := s.fault(d.shop.backends)
		fault.Store(true)
		defer fault.Store(false)
	}
	return d.sendCustomers(ctx, s)
}
