package policies_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

// A farSide serves so many calls a second, and turns the rest away.
type farSide struct {
	capacity     *rate.Limiter
	sent, served int
}

func (f *farSide) call(context.Context) error {
	if f.sent++; !f.capacity.Allow() {
		return errBoom
	}
	f.served++
	return nil
}

// offer makes 1,000 calls a second, a tenth of them at high priority, and counts those throttled.
func (r rig) offer(d time.Duration, task executor.Task) (high, low int) {
	for i := range int(d / time.Millisecond) {
		priority, count := 0, &low
		if i%10 == 0 {
			priority, count = 1, &high
		}
		if errors.Is(r.Do(r.t.Context(), task, executor.Priority(priority)), policies.ErrThrottled) {
			*count++
		}
		time.Sleep(time.Millisecond)
	}
	return high, low
}

func TestThrottleKeepsStepWithTheFarSideAndSparesHighPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, far := with(t, policies.Throttle()), &farSide{capacity: rate.NewLimiter(100, 10)}
		r.offer(2*time.Second, far.call)
		far.sent, far.served = 0, 0
		high, _ := r.offer(10*time.Second, far.call)
		if share := r.gauge("throttle.refused_ratio"); far.sent > 2400 || far.served < 950 || high > 0 || share < 0.7 {
			t.Errorf("sent %d, served %d of a possible 1000, throttled %d at high priority, gauge %v", far.sent, far.served, high, share)
		}
	})
}

func TestThrottleLetsGoSoonAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, sent := with(t, policies.Throttle()), 0
		r.offer(10*time.Second, counting(&sent, returning(executor.ErrSaturated)))
		wantEqual(t, "few were sent", sent < 250, true)
		_ = r.expect(nil, succeed, executor.Named("other"))
		r.offer(2*time.Second, succeed)
		high, low := r.offer(time.Second, succeed)
		wantEqual(t, "throttled", high+low, 0)
		wantEqual(t, "gauges", len(r.Gauges()), 0)
	})
}

func TestThrottleRefusesNothingWithoutOverload(t *testing.T) {
	errNotFound, calls := errors.New("not found"), 0
	for name, task := range map[string]executor.Task{
		"permanent errors":   returning(executor.Permanent(errBoom)),
		"the caller's fault": returning(executor.Blame(executor.Caller, errBoom)),
		"errors ruled out":   returning(errNotFound),
		"a brief fault":      flaky(200, errBoom),
		"a third failing": func(context.Context) error {
			if calls++; calls%3 == 0 {
				return errBoom
			}
			return nil
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := with(t, policies.Throttle(policies.WithThrottleIf(func(err error) bool { return !errors.Is(err, errNotFound) })))
			r.offer(2*time.Second, succeed)
			high, low := r.offer(3*time.Second, task)
			wantEqual(t, "throttled for "+name, high+low, 0)
		})
	}
}

func TestOneTenantsFailuresThrottleNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Throttle())
		for range 1000 {
			_ = r.Do(t.Context(), fail, executor.Tenant("a"))
		}
		wantEqual(t, "most were throttled", r.Stats().Rejected > 800, true)
		wantEqual(t, "another tenant's jobs", r.admitted(100, executor.Tenant("b")), 100)
	})
}
