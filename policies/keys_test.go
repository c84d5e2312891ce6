package policies_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

func TestAFloodOfKeysIsBoundedAndEvictsNoOpenBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.CircuitBreaker(tripsAt(1), policies.WithMaxKeys(500)))
		_ = r.trip()
		for i := range 5000 {
			_ = r.expect(nil, succeed, executor.Named(fmt.Sprint(i)))
		}
		wantEqual(t, "keys", len(r.gauges("breaker.state")), 500)
		r.wantState("open")
	})
}

func TestThousandsOfDeadHostsAreSparedAndAHealthyOneIsServed(t *testing.T) {
	for maxKeys, opts := range map[int][]policies.BreakerOption{10_000: nil, 1000: {policies.WithMaxKeys(1000)}} {
		synctest.Test(t, func(t *testing.T) {
			r, runs := with(t, policies.CircuitBreaker(tripsAt(2), opts...)), 0
			for i := range 3 * 5000 {
				host := i % 5000
				if maxKeys < 5000 {
					host = i / 3
				}
				_ = r.Do(t.Context(), counting(&runs, fail), executor.Named(fmt.Sprint(host)))
			}
			wantEqual(t, "calls spared", 3*5000-runs, min(5000, maxKeys))
			_ = r.expect(nil, succeed, executor.Named("healthy"))
		})
	}
}

func TestKeysBeyondTheCapShareOneBucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.RateLimit(rate.NewLimiter(1, 1), policies.WithKey(policies.ByName), policies.WithMaxKeys(10)))
		for i := range 1000 {
			_ = r.Do(t.Context(), succeed, executor.Named(fmt.Sprint(i%100)))
		}
		wantEqual(t, "jobs let through", r.Stats().Succeeded, 11)
		wantEqual(t, "keys", r.gauge("rate_limit.keys"), 10)
	})
}

func TestAnOverlongKeyIsNotKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		long := func(executor.Job) string { return strings.Repeat("k", executor.MaxLabelLength+1) }
		r := with(t, policies.Bulkhead(2, policies.WithKey(long)), policies.CircuitBreaker(tripsAt(1), policies.WithKey(long)))
		_ = r.expect(errBoom, fail)
		r.begin(t.Context(), working(time.Second))
		wantEqual(t, "breakers", len(r.gauges("breaker.state")), 0)
		wantEqual(t, "in flight", r.gauges("bulkhead.in_flight")["(overflow)"].Value, 1)
	})
}

func TestOnlyIdleKeysAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.CircuitBreaker(tripsAt(1)))
		_ = r.expect(nil, succeed, executor.Named("idle"))
		r.begin(t.Context(), working(time.Hour), executor.Named("running"))
		for range 11 {
			_ = r.expect(nil, succeed, executor.Named("regular"))
			time.Sleep(time.Minute)
		}
		known := r.gauges("breaker.state")
		if _, kept := known["idle"]; kept || len(known) != 2 {
			t.Errorf("it knows %v", known)
		}
	})
}

func TestABulkheadHoldsWhileItsKeysAreEvicted(t *testing.T) {
	// Four submitters keep at most four keys busy, so one of five can always be evicted.
	r := with(t, policies.Bulkhead(1, policies.WithMaxKeys(5)))
	var running [8]atomic.Int32
	var submitters sync.WaitGroup
	for s := range 4 {
		submitters.Go(func() {
			for i := range 3000 {
				key := (i*(s+1) + i/8) % len(running)
				_ = r.Do(t.Context(), func(context.Context) error {
					defer running[key].Add(-1)
					if running[key].Add(1) > 1 {
						t.Error("two jobs of one key ran at once")
					}
					runtime.Gosched()
					return nil
				}, executor.Named(fmt.Sprint(key)))
			}
		})
	}
	submitters.Wait()
	wantEqual(t, "keys in flight", len(r.gauges("bulkhead.in_flight")), 0)
}
