package policies

import (
	"errors"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// A BreakerOption is a setting for [CircuitBreaker].
type BreakerOption interface{ applyToBreaker(*breaker) error }

// A RetryOption is a setting for [Retry].
type RetryOption interface{ applyToRetry(*retrier) error }

// A RateOption is a setting for [RateLimit].
type RateOption interface{ applyToRate(*rateLimit) error }

// A BulkheadOption is a setting for [Bulkhead].
type BulkheadOption interface{ applyToBulkhead(*bulkhead) error }

// A ThrottleOption is a setting for [Throttle].
type ThrottleOption interface{ applyToThrottle(*throttle) error }

// A KeyOption is a setting for any layer that keeps state for each key.
type KeyOption interface {
	BreakerOption
	RetryOption
	RateOption
	BulkheadOption
	ThrottleOption
}

// A WaitOption is a setting for any layer that can wait.
type WaitOption interface {
	RetryOption
	RateOption
	BulkheadOption
}

// WithKey chooses the key by which jobs share a breaker, a bulkhead, a rate, a throttle or a retry
// budget. It may be called more than once for a job, and must give the same answer. The default is
// [ByName], except that a [RateLimit] has one rate for all jobs.
func WithKey(key func(executor.Job) string) KeyOption {
	return keyOption(func(k *keying) error {
		k.keyOf = key
		return require(key != nil, "the key function is nil")
	})
}

// ByName is the key of a job's [executor.Named] option.
func ByName(job executor.Job) string { return job.Name }

// ByTenant is the key of a job's [executor.Tenant] option.
func ByTenant(job executor.Job) string { return job.Tenant }

// WithMaxKeys caps how many keys a layer remembers. The default is 10,000, or 1,000 for [Retry], which
// remembers only keys that have retried lately. A key is forgotten after five to ten
// idle minutes; a breaker's, after one to two times its Interval or Timeout if that is longer.
//
// At the cap, a new key replaces one at rest: never an open breaker, a bucket that is refilling or
// a key with jobs in flight. If none is found at once, or the key is longer than
// [executor.MaxLabelLength], a breaker or a throttle lets the job through, and the other layers count
// it under the shared key "(overflow)".
func WithMaxKeys(n int) KeyOption {
	return keyOption(func(k *keying) error {
		k.maxKeys = n
		return require(n > 0, "max keys is %d; it must be at least 1", n)
	})
}

type keyOption func(*keying) error

func (o keyOption) applyToBreaker(b *breaker) error   { return o(&b.keys.keying) }
func (o keyOption) applyToThrottle(t *throttle) error { return o(&t.loads.keying) }
func (o keyOption) applyToRetry(r *retrier) error     { return o(&r.budgets.keying) }
func (o keyOption) applyToRate(r *rateLimit) error    { return o(&r.buckets.keying) }
func (o keyOption) applyToBulkhead(b *bulkhead) error { return o(&b.compartments.keying) }

// WithMaxWait makes a [RateLimit] or a [Bulkhead] wait up to limit before it refuses a job. The
// submitter waits, and the job holds no Worker or queue slot meanwhile. A task that submits is parked;
// any other submitter gets [executor.ErrShutdown] when shutdown begins. By default they do not wait.
//
// For [Retry] it is the longest [executor.RetryAfter] that is worth waiting for, 30 s by default.
func WithMaxWait(limit time.Duration) WaitOption { return waitOption(limit) }

type waitOption time.Duration

func (o waitOption) applyToRetry(r *retrier) error     { return o.set(&r.maxWait) }
func (o waitOption) applyToRate(r *rateLimit) error    { return o.set(&r.maxWait) }
func (o waitOption) applyToBulkhead(b *bulkhead) error { return o.set(&b.maxWait) }

func (o waitOption) set(maxWait *time.Duration) error {
	*maxWait = time.Duration(o)
	return require(o >= 0, "max wait is %v; it cannot be negative", *maxWait)
}

// configure applies the options to a layer, and returns everything that is wrong with them.
func configure[Layer, Option any](layer Layer, opts []Option, apply func(Option, Layer) error) (err error) {
	for i, opt := range opts {
		if any(opt) == nil {
			return fmt.Errorf("option %d is nil", i+1)
		}
		err = errors.Join(err, apply(opt, layer))
	}
	return err
}

var errNilFunction = errors.New("the function is nil")

func require(ok bool, complaint string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(complaint, args...)
}

// invalid is a layer that makes executor.New fail with err.
func invalid(name string, err error) executor.Middleware {
	return executor.Middleware{Name: name, Attach: func(*executor.Executor) error { return err }}
}
