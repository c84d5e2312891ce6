package policies_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

func TestTimeoutAndRetryFollowTheirFunctions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limit time.Duration
		attempts, runs := 0, 0
		r := with(t, policies.RetryFunc(func(executor.Job) int { return attempts }),
			policies.TimeoutFunc(func(executor.Job) time.Duration { return limit }))
		_ = r.expect(nil, working(time.Hour))
		limit = time.Second
		_ = r.expect(policies.ErrTimeout, counting(&runs, working(time.Hour)))
		attempts = 3
		_ = r.expect(policies.ErrTimeout, counting(&runs, working(time.Hour)))
		wantEqual(t, "runs", runs, 1+3)
	})
}

func TestAChangedBulkheadCountsTheJobsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limit atomic.Int64
		r := with(t, policies.BulkheadFunc(func(executor.Job) int { return int(limit.Load()) }))
		var running []<-chan error
		for i := range 4 {
			running = append(running, r.begin(t.Context(), working(time.Duration(i+1)*time.Second)))
		}
		wantEqual(t, "running with no limit", r.Stats().Active, 4)
		limit.Store(2)
		for _, job := range running[:3] {
			_ = r.expect(policies.ErrBulkheadFull, succeed)
			wantIs(t, <-job, nil)
		}
		r.begin(t.Context(), working(time.Hour))
		_ = r.expect(policies.ErrBulkheadFull, succeed)
		limit.Store(3)
		_ = r.expect(nil, succeed)
		wantEqual(t, "gauge", r.gauge("bulkhead.limit"), 3)
	})
}

func TestAShrunkBulkheadHoldsItsWaitersBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limit atomic.Int64
		limit.Store(2)
		r := with(t, policies.BulkheadFunc(func(executor.Job) int { return int(limit.Load()) }, policies.WithMaxWait(time.Hour)))
		r.begin(t.Context(), working(time.Second))
		r.begin(t.Context(), working(time.Minute))
		waiting := r.begin(t.Context(), succeed)
		limit.Store(1)
		wantEqual(t, "wait", timed(func() { wantIs(t, <-waiting, nil) }), time.Minute)
	})
}

// admitted submits n jobs at once, and returns how many were let in.
func (r rig) admitted(n int, opts ...executor.TaskOption) (count int) {
	for range n {
		if r.Do(r.t.Context(), succeed, opts...) == nil {
			count++
		}
	}
	return count
}

func TestAChangedRateKeepsItsTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, burst := rate.Inf, 0
		r := with(t, policies.RateLimitFunc(func(executor.Job) (rate.Limit, int) { return limit, burst }))
		wantEqual(t, "with no limit", r.admitted(100), 100)
		limit, burst = 10, 5
		wantEqual(t, "when limited", r.admitted(100), 5)
		limit, burst = 20, 50
		wantEqual(t, "just after a rise", r.admitted(100), 0)
		time.Sleep(time.Second)
		wantEqual(t, "a second later", r.admitted(100), 20)
		time.Sleep(time.Minute)
		limit, burst = 1, 2
		wantEqual(t, "after a cut", r.admitted(100), 2)
		limit = rate.Inf
		wantEqual(t, "with the limit lifted", r.admitted(100), 100)
	})
}

func TestAKeyThatRanDryFeelsARiseAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := rate.NewLimiter(rate.Every(time.Hour), 1)
		r := with(t, policies.RateLimit(limiter, policies.WithKey(policies.ByTenant)))
		wantEqual(t, "before", r.admitted(10), 1)
		limiter.SetLimit(100)
		limiter.SetBurst(5)
		time.Sleep(time.Second)
		wantEqual(t, "after", r.admitted(10), 5)
	})
}

func TestABreakerCanBeForcedEitherWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		forced := map[string]policies.Force{"": policies.ForcedOpen}
		r := with(t, policies.CircuitBreaker(tripsAt(1), policies.WithForce(func(key string) policies.Force { return forced[key] })))
		for range 3 {
			_ = r.expect(policies.ErrCircuitOpen, succeed)
			r.wantState("open")
			time.Sleep(time.Minute)
		}
		_ = r.expect(nil, succeed, executor.Named("other"))
		forced[""] = policies.NotForced
		r.wantState("closed")
		_ = r.trip()
		forced[""] = policies.ForcedClosed
		r.wantState("closed")
		for range 10 {
			_ = r.expect(errBoom, fail)
		}
		forced[""] = policies.NotForced
		_ = r.expect(nil, succeed)
		_ = r.trip()
	})
}

func TestAChangedFailureRateJudgesTheCallsSoFar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		threshold := 0.0
		r := with(t, policies.CircuitBreaker(gobreaker.Settings{},
			policies.WithFailureRateFunc(func(string) (float64, int) { return threshold, 20 })))
		for range 20 {
			_ = r.expect(errBoom, fail)
		}
		threshold = 0.5
		_ = r.trip()
	})
}
