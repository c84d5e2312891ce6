package policies

import (
	"errors"
	"sync/atomic"

	"github.com/sony/gobreaker/v2"
)

var errFailedAttempt = errors.New("failed attempt")

// A tally counts the attempts of a closed breaker, until its gobreaker trips. That is told of an
// attempt only at its end: it would forget one that outlasts an Interval, as a hung one does.
type tally struct {
	counter *gobreaker.CircuitBreaker[struct{}]
	timed   bool

	// Without an Interval, successes matter only at the next failure. Until then they are just
	// counted here, which takes no lock and no clock.
	untold atomic.Uint64

	// Guarded by circuit.mu.
	tripped  bool
	skipped  uint32                  // successes that the counter lacks
	failures int                     // ever
	tenants  [defaultFailures]string // of the latest failures
}

func newTally(s gobreaker.Settings, readyToTrip func(gobreaker.Counts) bool) *tally {
	t := &tally{timed: s.Interval > 0}
	t.counter = gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Interval:     s.Interval,
		BucketPeriod: s.BucketPeriod,
		ReadyToTrip: func(counts gobreaker.Counts) bool {
			counts.Requests += t.skipped
			counts.TotalSuccesses += t.skipped
			t.tripped = readyToTrip(counts)
			return t.tripped
		},
	})
	return t
}

func (t *tally) count(result error) {
	_, _ = t.counter.Execute(func() (struct{}, error) { return struct{}{}, result })
}

func (t *tally) succeed() {
	if t.timed {
		t.count(nil)
	} else {
		t.untold.Add(1)
	}
}

// fail reports whether the breaker should open.
func (t *tally) fail(tenant string) bool {
	if untold := t.untold.Swap(0); untold > 0 {
		t.count(nil) // one is enough to end a run of failures
		t.skipped += uint32(untold - 1)
	}
	t.tenants[t.failures%len(t.tenants)] = tenant
	t.failures++
	t.count(errFailedAttempt)
	return t.tripped
}

// suspect returns the tenant that had most of the latest failures, if one did.
func (t *tally) suspect() (string, bool) {
	latest := t.tenants[:min(t.failures, len(t.tenants))]
	shares := make(map[string]int)
	for _, tenant := range latest {
		if shares[tenant]++; shares[tenant] > len(latest)/2 {
			return tenant, true
		}
	}
	return "", false
}
