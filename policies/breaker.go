package policies

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/penstock-go/penstock/executor"
)

const (
	defaultOpenTime   = time.Minute // as in gobreaker
	defaultFailures   = 6           // likewise
	defaultRateWindow = time.Minute
	maxBuckets        = 10_000
)

// CircuitBreaker keeps a gobreaker for each job name. While one is open its jobs are refused with
// [ErrCircuitOpen]: at admission, and again before each attempt. With zero settings it opens at the
// sixth failure in a row, stays open for a minute, and closes when one probe succeeds.
//
// A nil error is a success and a panic is a failure. Refusals and cancellations count neither way.
// Any other error, a timeout or the caller's expired deadline included, is a failure unless the
// settings' IsExcluded or IsSuccessful accepts it.
//
// It differs from a bare gobreaker in these ways:
//   - An attempt is counted when it ends, so Counts.Requests is successes plus failures.
//   - A probe that has run for the settings' Timeout no longer keeps other probes out.
//   - OnStateChange, IsExcluded and IsSuccessful run outside any lock, and may use the executor.
//     The name that OnStateChange gets is the key, after the settings' Name and a slash if it has one.
func CircuitBreaker(settings gobreaker.Settings, opts ...BreakerOption) executor.Middleware {
	const name = "breaker"
	b := &breaker{settings: settings}
	b.settings.Timeout = cmp.Or(settings.Timeout, defaultOpenTime)
	b.settings.MaxRequests = max(settings.MaxRequests, 1)
	b.circuits = table[*circuit]{
		keying: keying{ByName, fewKeys},
		period: max(idlePeriod, settings.Interval, settings.Timeout),
		create: func(key string) *circuit { return newCircuit(key, &b.settings) },
		atRest: func(c *circuit) bool { return c.remaining() == 0 },
	}
	if err := errors.Join(validateBreaker(settings), configure(b, opts, BreakerOption.applyToBreaker)); err != nil {
		return invalid(name, err)
	}
	if b.settings.ReadyToTrip == nil {
		b.settings.ReadyToTrip = func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= defaultFailures }
	}
	return b.circuits.serving(executor.Middleware{Name: name, Admit: b.admit, Around: b.around, Gauges: b.gauges})
}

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
		s := &b.settings
		if s.Interval == 0 {
			s.Interval, s.BucketPeriod = defaultRateWindow, defaultRateWindow/10
		}
		other := s.ReadyToTrip
		s.ReadyToTrip = func(c gobreaker.Counts) bool {
			calls := float64(c.TotalSuccesses) + float64(c.TotalFailures)
			return calls >= float64(minCalls) && float64(c.TotalFailures)/calls >= rate || other != nil && other(c)
		}
		return errors.Join(
			require(0 < rate && rate <= 1, "the failure rate is %v; it must be above 0 and at most 1 (0.5 is half)", rate),
			require(minCalls > 0, "the minimum number of calls is %d; it must be at least 1", minCalls),
		)
	})
}

// WithSlowCalls counts a success that took longer than threshold as a failure. Its caller still
// gets the task's own result.
func WithSlowCalls(threshold time.Duration) BreakerOption {
	return breakerOption(func(b *breaker) error {
		b.slow = threshold
		return require(threshold > 0, "the slow-call threshold is %v; it must be positive", threshold)
	})
}

type breakerOption func(*breaker) error

func (o breakerOption) applyToBreaker(b *breaker) error { return o(b) }

type breaker struct {
	settings gobreaker.Settings
	slow     time.Duration // 0: no call is too slow
	circuits table[*circuit]
}

// admit takes no permit, since the job may wait long or never run.
func (b *breaker) admit(ctx context.Context, job executor.Job) (context.Context, error) {
	if e := b.circuits.peek(job); e != nil {
		if wait := e.value.remaining(); wait > 0 {
			return ctx, e.value.refuse(ctx, wait)
		}
	}
	return ctx, nil
}

func (b *breaker) around(next executor.Handler) executor.Handler {
	return func(ctx context.Context, job executor.Job) error {
		e := b.circuits.acquire(job)
		defer e.release()
		pass, err := e.value.enter(ctx)
		if err != nil {
			return err
		}
		outcome := failure // if the goroutine exits
		defer func() { e.value.leave(ctx, pass, outcome) }()
		var start time.Time
		if b.slow > 0 {
			start = time.Now()
		}
		err = next(ctx, job)
		if outcome = b.judge(ctx, err); outcome == success && b.slow > 0 && time.Since(start) > b.slow {
			mark(ctx, "breaker.slow_call", keyAttr(e.key), secondsAttr("threshold", b.slow))
			outcome = failure
		}
		return err
	}
}

func (b *breaker) judge(ctx context.Context, err error) verdict {
	switch v := verdictOf(ctx, err); {
	case v != failure || isPanic(err):
		return v
	case b.settings.IsExcluded != nil && b.settings.IsExcluded(err):
		return inconclusive
	case b.settings.IsSuccessful != nil && b.settings.IsSuccessful(err):
		return success
	}
	return failure
}

func (b *breaker) gauges() []executor.Gauge {
	var gauges []executor.Gauge
	for _, e := range b.circuits.all() {
		state := e.value.state()
		gauges = append(gauges, executor.Gauge{Name: "breaker.state", Key: e.key, Value: float64(state), Text: state.String()})
	}
	return gauges
}
