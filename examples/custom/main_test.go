package main

import (
	"context"
	"errors"
	"testing"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/middlewaretest"
)

func Example() {
	main()
	// Output:
	// refused legal@acme.example: executor "mail": tenant "acme" is over quota
	// 3 queued, 1 in the outbox
	// sent sales@acme.example
	// sent support@globex.example
	// sent billing@acme.example
	// sent press@globex.example
	// quoted 1.08 for 100 jobs, with 7 calls to the bank
}

func TestLastKnownIsBalanced(t *testing.T) {
	middlewaretest.Check(t, lastKnown[float64], middlewaretest.WithResult(1.08))
}

func TestTenantQuotaIsBalanced(t *testing.T) {
	middlewaretest.Check(t, func() executor.Middleware { return tenantQuota(3) },
		middlewaretest.WithTaskOptions(executor.Tenant("acme")))
}

func TestOverflowIsRefusedWhenItCannotBeStored(t *testing.T) {
	outbox := make(chan email, 1)
	e, err := executor.New(executor.WithQueueCapacity(0), executor.WithRejection(storeOverflow(outbox)))
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	e.Pause()
	ctx, mail := context.Background(), email{"acme", "sales"}

	if err := e.Do(ctx, mail.send, executor.Payload(mail)); !errors.Is(err, executor.ErrSaturated) || len(outbox) != 0 {
		t.Errorf("a job with a waiter: %v, with %d stored", err, len(outbox))
	}
	if err := e.Execute(ctx, mail.send, executor.Payload(mail)); err != nil {
		t.Errorf("with room in the outbox: %v", err)
	}
	if err := e.Execute(ctx, mail.send, executor.Payload(mail)); !errors.Is(err, executor.ErrSaturated) {
		t.Errorf("with the outbox full: %v", err)
	}
}
