package policies

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/telemetry"
)

const (
	defaultOpenTime = time.Minute // as in gobreaker
	defaultFailures = 6           // likewise
	maxClosedGauges = 1_000
)

// CircuitBreaker keeps a breaker for each job name. While one is open its jobs are refused with
// [ErrCircuitOpen]: at admission, and again before each attempt. With zero settings it opens at the
// sixth failure in a row, stays open for a minute, and closes when one probe succeeds.
//
// A failure is an attempt that [executor.Blamed] holds against the dependency, unless the settings'
// IsExcluded or IsSuccessful accepts its error. What the caller, the client or the executor did counts
// neither way. But the expiry of the caller's deadline is a failure when the dependency seems to hang:
//   - not counting time parked, the attempt ran as long as the slowest recent success, and for at
//     least 50 ms (500 ms if there has been none); and
//   - no attempt has succeeded since it began, and attempts have gone unanswered for 500 ms.
//
// If most of the last six failures were one tenant's, it opens for that tenant alone, and counts
// afresh for the others. The third time in one outage, it opens for all. The gauge and OnStateChange
// say "open" from the first time.
//
// It differs from a bare gobreaker in these ways:
//   - An attempt is counted when it ends, so Counts.Requests is successes plus failures.
//   - A probe that has run for the settings' Timeout, or been parked for a second, no longer keeps
//     other probes out.
//   - OnStateChange, IsExcluded and IsSuccessful run outside any lock, and may use the executor.
//     The name that OnStateChange gets is the key, after the settings' Name and a slash if it has one.
func CircuitBreaker(settings gobreaker.Settings, opts ...BreakerOption) executor.Middleware {
	const name = "breaker"
	b := &breaker{settings: settings}
	b.settings.Timeout = cmp.Or(settings.Timeout, defaultOpenTime)
	b.settings.MaxRequests = max(settings.MaxRequests, 1)
	b.keys = table[*dependency]{
		keying: keying{ByName, manyKeys},
		period: max(idlePeriod, settings.Interval, settings.Timeout),
		create: func(key string) *dependency { return &dependency{circuit: newCircuit(b, key, 0)} },
		atRest: func(d *dependency) bool { return d.remaining(d.phase.Load()) == 0 },
	}
	if err := errors.Join(validateBreaker(settings), configure(b, opts, BreakerOption.applyToBreaker)); err != nil {
		return invalid(name, err)
	}
	if b.failureRate != nil && settings.Interval == 0 {
		b.settings.Interval, b.settings.BucketPeriod = defaultRateWindow, defaultRateWindow/10
	}
	if b.failureRate == nil && settings.ReadyToTrip == nil {
		b.settings.ReadyToTrip = func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= defaultFailures }
	}
	return b.keys.serving(executor.Middleware{Name: name, Admit: b.admit, Around: b.around, Gauges: b.gauges})
}

type breaker struct {
	settings    gobreaker.Settings
	failureRate func(key string) (float64, int) // may be nil
	force       func(key string) Force          // may be nil
	slow        time.Duration                   // 0: no call is too slow
	keys        table[*dependency]
}

// A dependency is what a breaker knows of one key.
type dependency struct {
	*circuit
	hangs hangDetector
}

// Evidence is what an attempt says about the dependency.
type evidence int

const (
	failure evidence = iota
	success
	inconclusive
)

// An attempt is how things stood when one began.
type attempt struct {
	successes uint64
	start     time.Time // zero if it is not timed
	parked    time.Duration
}

func (b *breaker) tripsFor(key string) func(gobreaker.Counts) bool {
	return func(c gobreaker.Counts) bool {
		if b.failureRate != nil {
			rate, minCalls := b.failureRate(key)
			calls := float64(c.TotalSuccesses) + float64(c.TotalFailures)
			if rate > 0 && calls >= float64(minCalls) && float64(c.TotalFailures)/calls >= rate {
				return true
			}
		}
		return b.settings.ReadyToTrip != nil && b.settings.ReadyToTrip(c)
	}
}

// admit takes no pass, since the job may wait long or never run.
func (b *breaker) admit(ctx context.Context, job executor.Job) (context.Context, error) {
	key := b.keys.keyOf(job)
	if b.force != nil && b.obey(ctx, job, key) == ForcedOpen {
		return ctx, circuitOpen(ctx, key, probeWait)
	}
	if e := b.keys.find(key); e != nil {
		if wait := e.value.shutFor(job.Tenant); wait > 0 {
			return ctx, circuitOpen(ctx, key, wait)
		}
	}
	return ctx, nil
}

// obey returns the force on key, and passes it on to its circuit.
func (b *breaker) obey(ctx context.Context, job executor.Job, key string) Force {
	force := b.force(key)
	if e := b.keys.acquireOwn(key); e != nil {
		defer e.release()
		e.value.obey(ctx, job, force)
	}
	return force
}

func (b *breaker) around(next executor.Handler) executor.Handler {
	return func(ctx context.Context, job executor.Job) error {
		key := b.keys.keyOf(job)
		if b.force != nil && b.obey(ctx, job, key) == ForcedOpen {
			return circuitOpen(ctx, key, probeWait)
		}
		e := b.keys.acquireOwn(key)
		if e == nil {
			return next(ctx, job) // a shared breaker would refuse it for the failures of others
		}
		defer e.release()
		ticket, wait := e.value.enter(ctx, job)
		if wait > 0 {
			return circuitOpen(ctx, key, wait)
		}
		found := failure // if the goroutine exits
		defer func() { ticket.leave(ctx, job, found) }()
		a := attempt{successes: e.value.hangs.successes.Load()}
		if _, hasDeadline := ctx.Deadline(); hasDeadline || b.slow > 0 || wantsSample(a.successes) {
			a.start, a.parked = time.Now(), job.Parked()
		}
		err := next(ctx, job)
		found = b.judge(ctx, job, e.value, a, err)
		return err
	}
}

func (b *breaker) judge(ctx context.Context, job executor.Job, d *dependency, a attempt, err error) evidence {
	var took time.Duration
	if !a.start.IsZero() {
		took = time.Since(a.start) - (job.Parked() - a.parked)
	}
	if err != nil {
		party := blamed(ctx, job, err)
		expired := party == executor.Caller && !job.Streaming() && (errors.Is(err, context.DeadlineExceeded) || !outlasts(ctx, 0))
		switch {
		case party != executor.Dependency && (!expired || !d.hangs.hung(a, took)):
			return inconclusive
		case isPanic(err):
			return failure
		case b.settings.IsExcluded != nil && b.settings.IsExcluded(err):
			return inconclusive
		case b.settings.IsSuccessful == nil || !b.settings.IsSuccessful(err):
			return failure
		}
	}
	if d.hangs.successes.Add(1); !a.start.IsZero() {
		d.hangs.learn(took)
	}
	if b.slow > 0 && took > b.slow {
		telemetry.Event(ctx, "breaker.slow_call", keyAttr(d.key), secondsAttr("threshold_seconds", b.slow))
		return failure
	}
	return success
}

func circuitOpen(ctx context.Context, key string, wait time.Duration) error {
	telemetry.Event(ctx, "breaker.refused", keyAttr(key), secondsAttr("retry_after_seconds", wait))
	return executor.RetryLater(ErrCircuitOpen, wait)
}

func (b *breaker) gauges() (gauges []executor.Gauge) {
	closed := 0
	for _, e := range b.keys.all() {
		force := NotForced
		if b.force != nil {
			force = b.force(e.key)
		}
		state := e.value.state(force)
		if state == gobreaker.StateClosed {
			if closed++; closed > maxClosedGauges {
				continue
			}
		}
		gauges = append(gauges, executor.Gauge{Name: "breaker.state", Key: e.key, Value: float64(state), Text: state.String()})
	}
	return gauges
}
