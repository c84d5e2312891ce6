package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"
	"golang.org/x/sync/semaphore"
)

// The database's size, which the pool is never told.
const (
	connections = 8
	queryTime   = 40 * time.Millisecond
	capacity    = int(connections * time.Second / queryTime) // queries a second
)

var (
	errDeclined    = errors.New("the card was declined")
	errUnavailable = errors.New("unavailable")
)

// backends stand in for a database and three other services.
type backends struct {
	database                  *semaphore.Weighted
	paymentsDown, reportsHang atomic.Bool
	emails                    atomic.Int64
}

func newBackends() *backends { return &backends{database: semaphore.NewWeighted(connections)} }

// query waits for a free connection, as database/sql does.
func (b *backends) query(ctx context.Context, name string) error {
	return traced(ctx, name, func() error {
		if err := b.database.Acquire(ctx, 1); err != nil {
			return err
		}
		defer b.database.Release(1)
		return sleep(ctx, queryTime)
	})
}

func (b *backends) pay(ctx context.Context, card string) error {
	switch {
	case b.paymentsDown.Load():
		return errUnavailable
	case card == "expired":
		return errDeclined
	}
	return sleep(ctx, 20*time.Millisecond)
}

func (b *backends) buildReport(ctx context.Context) error {
	for {
		if err := sleep(ctx, 30*time.Millisecond); err != nil || !b.reportsHang.Load() {
			return err
		}
	}
}

// sendMail uses a mail server that loses one message in twenty.
func (b *backends) sendMail(ctx context.Context) error {
	return traced(ctx, "call mail server", func() error {
		if err := sleep(ctx, 15*time.Millisecond); err != nil || b.emails.Add(1)%20 != 0 {
			return err
		}
		return errUnavailable
	})
}

func traced(ctx context.Context, name string, call func() error) error {
	_, span := otel.Tracer("shop").Start(ctx, name)
	defer span.End()
	err := call()
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
