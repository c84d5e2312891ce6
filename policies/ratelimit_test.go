package policies_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

func TestRateLimitRefusesAndSaysWhenToRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.RateLimit(rate.NewLimiter(3, 2)))
		wantIs(t, r.Do(within(t, 0), succeed), context.DeadlineExceeded)
		wantEqual(t, "tokens", r.gauge("rate_limit.tokens"), 2)
		_, _ = r.expect(nil, succeed), r.expect(nil, succeed)
		var err error
		for range 100 { // refusals cost no tokens
			err = r.expect(policies.ErrRateLimited, succeed)
		}
		wantEqual(t, "retry after", retryAfter(err), time.Second/3+1)
		time.Sleep(retryAfter(err))
		_ = r.expect(nil, succeed)
	})
}

func TestRateLimitOfZeroNeverWaitsOrPromisesAToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.RateLimit(rate.NewLimiter(0, 1), policies.WithMaxWait(rate.InfDuration)))
		_ = r.expect(nil, succeed)
		_, promised := executor.RetryAfter(r.expect(policies.ErrRateLimited, succeed))
		wantEqual(t, "has a RetryAfter", promised, false)
	})
}

func TestRateLimitWaitsWithoutAWorkerAndOnlyWhenItCanHelp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.RateLimit(rate.NewLimiter(1, 1), policies.WithMaxWait(2*time.Second)))
		_ = r.expect(nil, succeed)
		r.begin(t.Context(), succeed)
		wantIs(t, r.Do(within(t, time.Second), succeed), policies.ErrRateLimited)
		last := r.begin(t.Context(), succeed)
		wantEqual(t, "jobs in the pool", r.Stats().Active+r.Stats().Queued, 0)
		wantEqual(t, "retry after", retryAfter(r.expect(policies.ErrRateLimited, succeed)), 3*time.Second)
		wantEqual(t, "wait", timed(func() { wantIs(t, <-last, nil) }), 2*time.Second)
	})
}

func TestRateLimitRefundsACallerWhoGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.RateLimit(rate.NewLimiter(1, 1), policies.WithMaxWait(time.Hour)))
		_ = r.expect(nil, succeed)
		wantIs(t, r.Do(cancelledAfter(t, time.Second/2), succeed), context.Canceled)
		wantEqual(t, "cancelled", r.Stats().Canceled, 1)
		events := eventsOf(t, func(ctx context.Context) {
			wantEqual(t, "wait", timed(func() { wantIs(t, r.Do(ctx, succeed), nil) }), time.Second/2)
		})
		wantSlice(t, "events", events, "rate_limit.waiting")
	})
}

func TestRateLimitGivesEachKeyABucketThatFollowsTheLimiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, a := rate.NewLimiter(1, 1), executor.Tenant("a")
		r := with(t, policies.RateLimit(limiter, policies.WithKey(policies.ByTenant)))
		_ = r.expect(nil, succeed, a)
		_ = r.expect(nil, succeed, executor.Tenant("b"))
		wantEqual(t, "retry after", retryAfter(r.expect(policies.ErrRateLimited, succeed, a)), time.Second)
		limiter.SetLimit(10)
		wantEqual(t, "retry after", retryAfter(r.expect(policies.ErrRateLimited, succeed, a)), time.Second/10)
		wantEqual(t, "keys", r.gauge("rate_limit.keys"), 2)
	})
}

// starts notes when each attempt starts.
type starts struct {
	mu    sync.Mutex
	times []time.Time
}

func (s *starts) noting(task executor.Task) executor.Task {
	return func(ctx context.Context) error {
		s.mu.Lock()
		s.times = append(s.times, time.Now())
		s.mu.Unlock()
		return task(ctx)
	}
}

func (s *starts) mostInASecond() (most int) {
	for i, first := range s.times {
		n, _ := slices.BinarySearchFunc(s.times[i:], first.Add(time.Second), time.Time.Compare)
		most = max(most, n)
	}
	return most
}

func TestAttemptsStartNoFasterThanTheRateAndBurst(t *testing.T) {
	for name, key := range map[string][]policies.RateOption{"one rate": nil, "keyed": {policies.WithKey(policies.ByName)}} {
		offer := func(r rig, seconds int, task executor.Task) (accepted int) {
			for range 50 * seconds {
				if r.Execute(r.t.Context(), task) == nil {
					accepted++
				}
				time.Sleep(20 * time.Millisecond)
			}
			return accepted
		}
		t.Run(name+" inside Retry", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var s starts
				r := with(t, policies.Retry(3), policies.RateLimit(rate.NewLimiter(10, 2), append(key, policies.WithMaxWait(time.Second))...))
				offer(r, 5, s.noting(fail))
				wantIs(t, r.Close(), nil)
				wantEqual(t, "within the rate", s.mostInASecond() <= 12, true)
			})
		})
		t.Run(name+" after a stall", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var s starts
				r := with(t, policies.RateLimit(rate.NewLimiter(10, 2), key...))
				r.Pause()
				accepted := offer(r, 10, s.noting(succeed))
				r.Resume()
				accepted += offer(r, 15, s.noting(succeed))
				wantEqual(t, "the backlog has cleared", timed(func() { wantIs(t, r.Close(), nil) }) <= 200*time.Millisecond, true)
				wantEqual(t, "jobs run", len(s.times), accepted)
				wantEqual(t, "the rate is used", accepted >= 145, true)
				wantEqual(t, "within the rate", s.mostInASecond() <= 12, true)
			})
		})
	}
}
