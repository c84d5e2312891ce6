package policies_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/simload"
	"github.com/penstock-go/penstock/policies"
)

func TestAdaptiveLimitKeepsGoodputAndLatencyAsCapacityChanges(t *testing.T) {
	shapes := []string{"queue", "shared", "slower", "failing", "outage"}
	for _, s := range simload.Scenarios(16, 20*time.Millisecond, 30*time.Second) {
		if !slices.Contains(shapes, s.Name) {
			continue
		}
		t.Run(s.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, executor.WithQueueCapacity(0), executor.WithMiddleware(policies.AdaptiveLimit(1, 200)))
				got := s.Run(func(ctx context.Context, call func(context.Context) error) error { return r.Do(ctx, call) }, 1)
				t.Logf("%+v", got)
				if got.Goodput < 0.9 || got.P99 > 3 {
					t.Error("want 90% of the possible goodput, with a p99 within 3x")
				}
			})
		})
	}
}

// load has 40 callers repeat a task for d, and returns the pool's size at the end.
func (r rig) load(d time.Duration, task executor.Task) int {
	var callers sync.WaitGroup
	end := time.Now().Add(d)
	for range 40 {
		callers.Go(func() {
			for time.Now().Before(end) {
				_ = r.Do(r.t.Context(), task)
			}
		})
	}
	callers.Wait()
	wantEqual(r.t, "gauge", r.gauge("adaptive_limit.workers"), float64(r.Limits().Max))
	return r.Limits().Max
}

func TestAdaptiveLimitIsNotFooledByFastFailuresOrConstantTimeouts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.AdaptiveLimit(2, 30), policies.Timeout(time.Second))
		healthy, hanging := working(100*time.Millisecond), working(time.Hour)
		failing := func(context.Context) error { time.Sleep(5 * time.Millisecond); return errBoom }

		wantEqual(t, "after fast failures", r.load(time.Second, failing), 2)
		wantEqual(t, "after timeouts", r.load(time.Minute, hanging), 2)
		wantEqual(t, "when healthy", r.load(15*time.Second, healthy), 30)
		wantEqual(t, "after more fast failures", r.load(time.Second, failing), 30)
		if unloaded := r.gauge("adaptive_limit.unloaded_seconds"); unloaded < 0.09 || unloaded > 0.11 {
			t.Errorf("it takes the unloaded latency for %v s", unloaded)
		}
		wantEqual(t, "after more timeouts", r.load(time.Minute, hanging), 2)
		wantEqual(t, "when healthy again", r.load(15*time.Second, healthy), 30)
		wantEqual(t, "largest pool", r.Stats().LargestWorkers, 30)
	})
}

func TestAdaptiveLimitLeavesAQuietPoolAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.AdaptiveLimit(1, 100))
		events := eventsOf(t, func(ctx context.Context) {
			for i := range 1000 {
				wantIs(t, r.Do(ctx, working(time.Duration(1+i/100%2*50)*time.Millisecond)), nil)
			}
		})
		wantSlice(t, "events", events)
		wantEqual(t, "limits", r.Limits(), executor.Limits{Core: 1, Max: 1, Queue: 1024, KeepAlive: time.Minute})
	})
}

func TestAdaptiveLimitServesOneExecutorAtATime(t *testing.T) {
	layer := policies.AdaptiveLimit(3, 8)
	first := with(t, layer)
	if _, err := executor.New(executor.WithMiddleware(layer)); err == nil || !strings.Contains(err.Error(), "already sizes") {
		t.Errorf("got %v", err)
	}
	wantIs(t, first.Close(), nil)
	wantEqual(t, "gauges after termination", len(first.Gauges()), 0)
	wantEqual(t, "the next one's Workers", with(t, layer).Limits().Max, 3)
}

func TestSetLimitsGivesAdaptiveLimitANewUpperBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, healthy := with(t, policies.AdaptiveLimit(2, 30)), working(100*time.Millisecond)
		wantEqual(t, "at first", r.load(10*time.Second, healthy), 30)
		for _, bound := range []int{10, 35} {
			limits := r.Limits()
			limits.Core, limits.Max = bound, bound
			wantIs(t, r.SetLimits(limits), nil)
			wantEqual(t, "gauge", r.gauge("adaptive_limit.workers"), float64(bound))
			wantEqual(t, "later", r.load(10*time.Second, healthy), bound)
		}
	})
}
