package policies_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

func TestBulkheadKeepsASlowNameFromTakingThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, slow := newRig(t, executor.Fixed(3), executor.WithMiddleware(policies.Bulkhead(2))), executor.Named("slow")
		for range 10 {
			r.begin(t.Context(), working(time.Minute), slow)
		}
		wantEqual(t, "in flight", r.gauges("bulkhead.in_flight")["slow"].Value, 2)
		err := r.expect(policies.ErrBulkheadFull, succeed, slow, executor.Tenant("slow"))
		wantEqual(t, "is the tenant's quota", errors.Is(err, executor.ErrOverQuota), false)
		wantEqual(t, "time for another name", timed(func() { _ = r.expect(nil, succeed) }), 0)
		time.Sleep(2 * time.Minute)
		_ = r.expect(nil, succeed, slow)
	})
}

func TestBulkheadCountsATenantsQueuedJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Bulkhead(1, policies.WithKey(policies.ByTenant)))
		r.Pause()
		wantIs(t, r.Execute(t.Context(), succeed, executor.Tenant("a")), nil)
		wantIs(t, r.Execute(t.Context(), succeed, executor.Tenant("a"), executor.Named("other")), policies.ErrBulkheadFull, executor.ErrOverQuota)
		wantIs(t, r.Execute(t.Context(), succeed, executor.Tenant("b")), nil)
	})
}

func TestBulkheadWaitsWithoutAWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Bulkhead(1, policies.WithMaxWait(time.Minute)))
		r.begin(t.Context(), working(100*time.Second))
		wantIs(t, r.Do(cancelledAfter(t, time.Second), succeed), context.Canceled)
		events := eventsOf(t, func(ctx context.Context) {
			wantEqual(t, "wait", timed(func() { wantIs(t, r.Do(ctx, succeed), policies.ErrBulkheadFull) }), time.Minute)
		})
		wantSlice(t, "events", events, "bulkhead.waiting", "bulkhead.refused")
		waiting := r.begin(t.Context(), succeed)
		wantEqual(t, "jobs in the pool", r.Stats().Active+r.Stats().Queued, 1)
		wantIs(t, <-waiting, nil)
	})
}

func TestBulkheadLendsToOneAwaitedChildAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Bulkhead(1))
		_ = r.expect(nil, func(ctx context.Context) error {
			wantIs(t, r.Execute(ctx, succeed), policies.ErrBulkheadFull)
			child := r.begin(ctx, working(time.Second))
			wantIs(t, r.Do(ctx, succeed), policies.ErrBulkheadFull)
			wantIs(t, <-child, nil)
			return r.Do(ctx, succeed)
		})
		wantEqual(t, "keys in flight", len(r.gauges("bulkhead.in_flight")), 0)
	})
}

func TestBulkheadKeepsALentPlaceUntilTheChildEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Bulkhead(1))
		var orphaned context.Context
		var child <-chan error
		_ = r.expect(nil, func(ctx context.Context) error {
			orphaned = context.WithoutCancel(ctx)
			child = r.begin(orphaned, working(time.Second))
			return nil
		})
		_ = r.expect(policies.ErrBulkheadFull, succeed)
		wantIs(t, <-child, nil)
		r.begin(t.Context(), working(time.Second))
		wantIs(t, r.Do(orphaned, succeed), policies.ErrBulkheadFull) // the loan is void
	})
}
