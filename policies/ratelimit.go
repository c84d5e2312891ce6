package policies

import (
	"context"
	"errors"
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
)

// RateLimit takes one of limiter's tokens for each job, at admission, however many attempts the job
// makes. Without one it refuses the job with [ErrRateLimited]. With [WithMaxWait] the submitter
// waits for a token that is due in time, and before its context's deadline.
//
// With [WithKey], each key has a bucket of its own, which follows limiter's rate and burst.
func RateLimit(limiter *rate.Limiter, opts ...RateOption) executor.Middleware {
	const name = "rate_limit"
	if limiter == nil {
		return invalid(name, errors.New("the limiter is nil"))
	}
	r := &rateLimit{limiter: limiter, buckets: table[*rate.Limiter]{
		keying: keying{maxKeys: manyKeys},
		period: idlePeriod,
		create: func(string) *rate.Limiter { return rate.NewLimiter(limiter.Limit(), limiter.Burst()) },
		atRest: func(bucket *rate.Limiter) bool { return bucket.Tokens() >= float64(bucket.Burst()) },
	}}
	limit, burst := limiter.Limit(), limiter.Burst()
	if err := errors.Join(
		require(limit >= 0, "the limiter's rate is %v; it must be at least 0", limit),
		require(burst > 0 || limit == rate.Inf, "the limiter's burst is %d; no job can pass unless it is at least 1", burst),
		configure(r, opts, RateOption.applyToRate),
	); err != nil {
		return invalid(name, err)
	}
	return r.buckets.serving(executor.Middleware{Name: name, Admit: r.admit, Gauges: r.gauges})
}

type rateLimit struct {
	limiter *rate.Limiter
	maxWait time.Duration
	buckets table[*rate.Limiter] // unused without a key
}

func (r *rateLimit) admit(ctx context.Context, job executor.Job) (context.Context, error) {
	if err := ctx.Err(); err != nil {
		return ctx, err // a caller who has gone spends no token
	}
	if r.buckets.keyOf == nil {
		return ctx, r.take(ctx, r.limiter, "")
	}
	e := r.buckets.acquire(job)
	defer e.release()
	bucket := e.value
	if limit, burst := r.limiter.Limit(), r.limiter.Burst(); limit != bucket.Limit() || burst != bucket.Burst() {
		bucket.SetLimit(limit)
		bucket.SetBurst(burst)
	}
	return ctx, r.take(ctx, bucket, e.key)
}

func (r *rateLimit) take(ctx context.Context, bucket *rate.Limiter, key string) error {
	if bucket.Allow() {
		return nil
	}
	// A cancelled reservation is not always refunded, so none is made for a job that cannot wait.
	delay := untilToken(bucket)
	if !r.canWait(ctx, delay) {
		return rateLimited(ctx, key, delay)
	}
	reservation := bucket.Reserve()
	if delay = reservation.Delay(); !r.canWait(ctx, delay) {
		reservation.Cancel() // other submitters got in between
		return rateLimited(ctx, key, delay)
	}
	mark(ctx, "rate_limit.waiting", keyAttr(key), secondsAttr("delay", delay))
	err := sleep(ctx, delay)
	if err != nil {
		reservation.Cancel()
	}
	return err
}

func (r *rateLimit) canWait(ctx context.Context, delay time.Duration) bool {
	return r.maxWait > 0 && delay <= r.maxWait && delay != rate.InfDuration && outlasts(ctx, delay)
}

// untilToken is how long a job would wait now, or rate.InfDuration if no token will ever come.
func untilToken(bucket *rate.Limiter) time.Duration {
	nanoseconds := math.Ceil(max(0, 1-bucket.Tokens()) * float64(time.Second) / float64(bucket.Limit()))
	if bucket.Burst() > 0 && 0 <= nanoseconds && nanoseconds < float64(rate.InfDuration) {
		return time.Duration(nanoseconds)
	}
	return rate.InfDuration
}

func rateLimited(ctx context.Context, key string, delay time.Duration) error {
	mark(ctx, "rate_limit.refused", keyAttr(key))
	if delay == rate.InfDuration {
		return ErrRateLimited
	}
	return executor.RetryLater(ErrRateLimited, delay)
}

// gauges does not list the keys, which are often callers' addresses or accounts.
func (r *rateLimit) gauges() []executor.Gauge {
	if r.buckets.keyOf != nil {
		return []executor.Gauge{{Name: "rate_limit.keys", Value: float64(r.buckets.len())}}
	}
	return []executor.Gauge{{Name: "rate_limit.tokens", Value: math.Floor(r.limiter.Tokens())}}
}
