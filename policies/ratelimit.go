package policies

import (
	"context"
	"errors"
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/telemetry"
)

const rateLimitName = "rate_limit"

// RateLimit takes one of limiter's tokens for each job, at admission. Without one it refuses the job
// with [ErrRateLimited]. With [WithMaxWait] the submitter waits for a token that is due in time, and
// before its context's deadline. Inside a [Retry], each further attempt needs a token too.
//
// Jobs also start no faster than the rate and burst. Those that a stall has bunched up in the queue
// are parked until their turn, and new jobs are refused meanwhile.
//
// With [WithKey], each key has a bucket of its own, which follows limiter's rate and burst.
func RateLimit(limiter *rate.Limiter, opts ...RateOption) executor.Middleware {
	if limiter == nil {
		return invalid(rateLimitName, errors.New("the limiter is nil"))
	}
	limit, burst := limiter.Limit(), limiter.Burst()
	if err := errors.Join(
		require(limit >= 0, "the limiter's rate is %v; it must be at least 0", limit),
		require(burst > 0 || limit == rate.Inf, "the limiter's burst is %d; no job can pass unless it is at least 1", burst),
	); err != nil {
		return invalid(rateLimitName, err)
	}
	r := &rateLimit{
		rateOf: func(executor.Job) (rate.Limit, int) { return limiter.Limit(), limiter.Burst() },
		shared: newBucket(limiter),
	}
	return r.layer(nil, opts)
}

// RateLimitFunc is [RateLimit] with a rate and burst that are asked for at each job. Jobs of one key
// must get one answer, and the default key is [ByName]. [rate.Inf] is no limit. A key keeps its
// tokens when its rate changes.
func RateLimitFunc(rateOf func(executor.Job) (limit rate.Limit, burst int), opts ...RateOption) executor.Middleware {
	if rateOf == nil {
		return invalid(rateLimitName, errNilFunction)
	}
	return (&rateLimit{rateOf: rateOf}).layer(ByName, opts)
}

type rateLimit struct {
	rateOf  func(executor.Job) (rate.Limit, int)
	maxWait time.Duration
	shared  *bucket        // without a key
	buckets table[*bucket] // with one
}

func (r *rateLimit) layer(keyOf func(executor.Job) string, opts []RateOption) executor.Middleware {
	r.buckets = table[*bucket]{
		keying: keying{keyOf, manyKeys},
		period: idlePeriod,
		create: func(string) *bucket { return newBucket(unlimited()) },
		atRest: (*bucket).full,
	}
	if err := configure(r, opts, RateOption.applyToRate); err != nil {
		return invalid(rateLimitName, err)
	}
	return r.buckets.serving(executor.Middleware{Name: rateLimitName, Admit: r.admit, Around: r.around, Gauges: r.gauges})
}

func (r *rateLimit) admit(ctx context.Context, job executor.Job) (context.Context, error) {
	if err := ctx.Err(); err != nil {
		return ctx, err // a caller who has gone spends no token
	}
	return ctx, r.pay(ctx, job, true)
}

func (r *rateLimit) around(next executor.Handler) executor.Handler {
	return func(ctx context.Context, job executor.Job) error {
		if job.Attempt > 1 {
			if err := r.pay(ctx, job, false); err != nil {
				return err
			}
		}
		if err := r.pace(ctx, job); err != nil {
			return err
		}
		return next(ctx, job)
	}
}

// pay takes a token for a job or a retry.
func (r *rateLimit) pay(ctx context.Context, job executor.Job, admitting bool) error {
	limit, burst := r.rateOf(job)
	b, key := r.shared, ""
	if r.buckets.keyOf != nil {
		if key = r.buckets.keyOf(job); limit == rate.Inf && r.buckets.find(key) == nil {
			return nil // and a key with no limit takes no room
		}
		e := r.buckets.acquire(key)
		defer e.release()
		b = e.value
	}
	now := time.Now()
	b.follow(limit, burst, b != r.shared, now)
	if b.heldBack.Load() > 1 { // or the backlog of a stall would never clear
		if wait := untilToken(b.starts, now); wait > r.maxWait {
			return rateLimited(ctx, key, wait)
		}
	}
	if b.tokens.AllowN(now, 1) {
		return nil
	}
	var shutdown <-chan struct{}
	if admitting && r.maxWait > 0 {
		shutdown = shutdownOf(ctx, job)
	}
	return awaitToken(ctx, b.tokens, key, r.maxWait, shutdown)
}

// pace waits for the turn of an attempt that is paid for.
func (r *rateLimit) pace(ctx context.Context, job executor.Job) error {
	b, key := r.shared, ""
	if r.buckets.keyOf != nil {
		key = r.buckets.keyOf(job)
		e := r.buckets.find(key)
		if e == nil {
			if limit, _ := r.rateOf(job); limit == rate.Inf {
				return nil
			}
		}
		e = r.buckets.acquire(key)
		defer e.release()
		b = e.value
	}
	if b.starts.Allow() {
		return nil
	}
	b.heldBack.Add(1)
	defer b.heldBack.Add(-1)
	return awaitToken(ctx, b.starts, key, rate.InfDuration, nil)
}

func awaitToken(ctx context.Context, l *rate.Limiter, key string, maxWait time.Duration, shutdown <-chan struct{}) error {
	canWait := func(d time.Duration) bool {
		return maxWait > 0 && d <= maxWait && d != rate.InfDuration && outlasts(ctx, d)
	}
	// A cancelled reservation is not always refunded, so none is made for a job that cannot wait.
	wait := untilToken(l, time.Now())
	if !canWait(wait) {
		return rateLimited(ctx, key, wait)
	}
	reservation := l.Reserve()
	if wait = reservation.Delay(); !canWait(wait) {
		reservation.Cancel() // other submitters got in between
		return rateLimited(ctx, key, wait)
	}
	telemetry.Event(ctx, "rate_limit.waiting", keyAttr(key), secondsAttr("delay_seconds", wait))
	err := sleep(ctx, wait, shutdown)
	if err != nil {
		reservation.Cancel()
	}
	return err
}

func rateLimited(ctx context.Context, key string, wait time.Duration) error {
	telemetry.Event(ctx, "rate_limit.refused", keyAttr(key))
	if wait == rate.InfDuration {
		return ErrRateLimited
	}
	return executor.RetryLater(ErrRateLimited, wait)
}

// gauges does not list the keys, which are often callers' addresses or accounts.
func (r *rateLimit) gauges() []executor.Gauge {
	if r.buckets.keyOf != nil {
		return []executor.Gauge{{Name: "rate_limit.keys", Value: float64(r.buckets.len())}}
	}
	return []executor.Gauge{{Name: "rate_limit.tokens", Value: math.Floor(r.shared.tokens.Tokens())}}
}
