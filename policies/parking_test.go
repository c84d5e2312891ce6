package policies_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

// stalled waits for a client for d, and then goes on with task.
func stalled(d time.Duration, task executor.Task) executor.Task {
	return func(ctx context.Context) (err error) {
		if executor.Park(ctx, func() { err = working(d)(ctx) }); err != nil {
			return err
		}
		return task(ctx)
	}
}

// waitingLayers each let one job of a name in, and make the next wait an hour.
func waitingLayers(t *testing.T, test func(*testing.T, executor.Middleware)) {
	wait, byName := policies.WithMaxWait(2*time.Hour), policies.WithKey(policies.ByName)
	for name, build := range map[string]func() executor.Middleware{
		"Bulkhead": func() executor.Middleware { return policies.Bulkhead(1, wait) },
		"RateLimit": func() executor.Middleware {
			return policies.RateLimit(rate.NewLimiter(rate.Every(time.Hour), 1), wait, byName)
		},
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, build()) }) })
	}
}

func TestABackoffHoldsNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, executor.Fixed(2), executor.WithMiddleware(policies.Retry(2)))
		var retried []<-chan error
		for range 10 {
			retried = append(retried, r.begin(t.Context(), flaky(1, executor.RetryLater(errBoom, 10*time.Second))))
		}
		wantEqual(t, "a healthy call's time", timed(func() { _ = r.expect(nil, succeed) }), 0)
		for _, result := range retried {
			wantIs(t, <-result, nil)
		}
	})
}

func TestATaskThatWaitsToSubmitHoldsNoWorkerAndOutlastsShutdown(t *testing.T) {
	waitingLayers(t, func(t *testing.T, layer executor.Middleware) {
		r := newRig(t, executor.Fixed(2), executor.WithMiddleware(layer))
		r.begin(t.Context(), working(time.Hour))
		task := r.begin(t.Context(), func(ctx context.Context) error { return r.Do(ctx, succeed, executor.Named("")) }, executor.Named("parent"))
		wantEqual(t, "another job's time", timed(func() { _ = r.expect(nil, succeed, executor.Named("other")) }), 0)
		wantIs(t, r.Close(), nil)
		wantIs(t, <-task, nil)
	})
}

func TestShutdownWakesAWaitingSubmitter(t *testing.T) {
	waitingLayers(t, func(t *testing.T, layer executor.Middleware) {
		r := with(t, layer)
		r.begin(t.Context(), working(time.Hour))
		waiting := r.begin(t.Context(), succeed)
		go r.Close()
		wantEqual(t, "time", timed(func() { wantIs(t, <-waiting, executor.ErrShutdown) }), 0)
	})
}

func TestStalledClientsDoNotOpenABreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.CircuitBreaker(tripsAt(1), policies.WithSlowCalls(time.Second)), policies.Timeout(time.Minute))
		_ = r.expect(nil, stalled(30*time.Second, working(time.Second)))
		for _, stall := range []time.Duration{time.Hour, 59500 * time.Millisecond} {
			err := r.expect(policies.ErrTimeout, stalled(stall, working(time.Second)), executor.Once())
			wantEqual(t, "blamed", executor.Blamed(t.Context(), err), executor.Client)
		}
		wantIs(t, r.Do(within(t, 30*time.Second), stalled(time.Hour, succeed)), context.DeadlineExceeded)
		r.wantState("closed")
		_ = r.expect(policies.ErrTimeout, stalled(time.Second, working(time.Hour))) // a hang after a read
		r.wantState("open")
	})
}

func TestAStalledProbeDoesNotKeepABreakerHalfOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := halfOpen(t, tripsAt(1))
		r.begin(t.Context(), stalled(time.Hour, succeed))
		time.Sleep(time.Second)
		_ = r.expect(nil, succeed)
		r.wantState("closed")
	})
}

func TestABreakerAnnouncesItsChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		force := policies.NotForced
		r := with(t, policies.CircuitBreaker(tripsAt(1), policies.WithForce(func(string) policies.Force { return force })))
		var heard []string
		defer r.Observe(executor.Observer{Event: func(e executor.Event) { heard = append(heard, e.Name+" "+e.Key+": "+e.Text) }})()
		_ = r.expect(errBoom, fail, executor.Named("db"), executor.Tenant("acme"))
		time.Sleep(10 * time.Second)
		_ = r.expect(nil, succeed, executor.Named("db"))
		force = policies.ForcedOpen
		_ = r.expect(policies.ErrCircuitOpen, succeed, executor.Named("db"))
		wantSlice(t, "events", heard,
			`breaker.opened db: The breaker opened for tenant "acme", and refuses jobs for 10s.`,
			"breaker.half_open db: The breaker lets a trial job through.",
			"breaker.closed db: The breaker closed.",
			"breaker.opened db: The breaker was forced open.")
	})
}

func TestTwoBulkheadsBothShow(t *testing.T) {
	r, limits := with(t, policies.Bulkhead(8), policies.Bulkhead(2, policies.WithKey(policies.ByTenant))), make(map[executor.Gauge]bool)
	for _, g := range r.Gauges() {
		g.Value = 0
		limits[g] = true
	}
	wantEqual(t, "series", len(limits), 2)
}

func TestATaskThatResubmitsItselfUnderTheLayersKeepsMemoryFlat(t *testing.T) {
	const rounds = 20_000
	r := with(t, policies.Bulkhead(4), policies.Timeout(time.Hour))
	var heap []int64
	var over sync.WaitGroup
	var round func(n int) executor.Task
	round = func(n int) executor.Task {
		return func(ctx context.Context) error {
			if n == 100 || n == rounds {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				heap = append(heap, int64(stats.HeapAlloc))
			}
			if n == rounds {
				over.Done()
				return nil
			}
			for r.Execute(ctx, round(n+1)) != nil { // earlier rounds are still ending
				runtime.Gosched()
			}
			return nil
		}
	}
	over.Add(1)
	wantIs(t, r.Execute(t.Context(), round(0)), nil)
	if over.Wait(); heap[1]-heap[0] > 16*rounds {
		t.Errorf("it keeps %d bytes a round", (heap[1]-heap[0])/rounds)
	}
}
