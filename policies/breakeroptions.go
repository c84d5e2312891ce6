package policies

import (
	"errors"
	"time"

	"github.com/sony/gobreaker/v2"
)

const (
	defaultRateWindow = time.Minute
	maxBuckets        = 10_000
)

func validateBreaker(s gobreaker.Settings) error {
	return errors.Join(
		require(s.Timeout >= 0, "Timeout is %v; it cannot be negative", s.Timeout),
		require(s.Interval >= 0, "Interval is %v; it cannot be negative", s.Interval),
		require(s.BucketPeriod >= 0, "BucketPeriod is %v; it cannot be negative", s.BucketPeriod),
		require(s.BucketPeriod <= 0 || s.Interval > 0, "BucketPeriod is %v; it needs an Interval", s.BucketPeriod),
		require(s.BucketPeriod <= 0 || s.Interval/s.BucketPeriod <= maxBuckets,
			"BucketPeriod is %v; the Interval, %v, can have at most %d buckets", s.BucketPeriod, s.Interval, maxBuckets),
	)
}

// WithFailureRate opens the breaker at a failure, if at least minCalls attempts have been counted
// and the share that failed is at least rate, from above 0 to 1. They are counted over the settings'
// Interval, or else over a rolling minute. A ReadyToTrip in the settings can still open it too.
func WithFailureRate(rate float64, minCalls int) BreakerOption {
	return breakerOption(func(b *breaker) error {
		b.failureRate = func(string) (float64, int) { return rate, minCalls }
		return errors.Join(
			require(0 < rate && rate <= 1, "the failure rate is %v; it must be above 0 and at most 1 (0.5 is half)", rate),
			require(minCalls > 0, "the minimum number of calls is %d; it must be at least 1", minCalls),
		)
	})
}

// WithFailureRateFunc is [WithFailureRate] with numbers that are asked for at each failure, by the
// breaker's key. A rate of zero or less never opens it. Like ReadyToTrip, f runs under a lock.
func WithFailureRateFunc(f func(key string) (rate float64, minCalls int)) BreakerOption {
	return breakerOption(func(b *breaker) error {
		b.failureRate = f
		return require(f != nil, "the failure rate function is nil")
	})
}

// WithSlowCalls counts a success that took longer than threshold, not counting time parked, as a
// failure. Its caller still gets the task's own result.
func WithSlowCalls(threshold time.Duration) BreakerOption {
	return breakerOption(func(b *breaker) error {
		b.slow = threshold
		return require(threshold > 0, "the slow-call threshold is %v; it must be positive", threshold)
	})
}

// A Force is an operator's ruling on a breaker.
type Force int

// The rulings.
const (
	NotForced    Force = iota // the breaker decides
	ForcedOpen                // every job is refused
	ForcedClosed              // every job passes, and none is counted
)

// WithForce lets f overrule each key's breaker while jobs run. It is asked for each job, and must be
// quick. When a force is lifted, the breaker is closed and has counted nothing.
func WithForce(f func(key string) Force) BreakerOption {
	return breakerOption(func(b *breaker) error {
		b.force = f
		return require(f != nil, "the force function is nil")
	})
}

type breakerOption func(*breaker) error

func (o breakerOption) applyToBreaker(b *breaker) error { return o(b) }
