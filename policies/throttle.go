package policies

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/telemetry"
)

// Throttle is client-side adaptive throttling. When a dependency turns away more than half of a job
// name's attempts, it sends about twice as many as were accepted in the last second, and refuses the
// rest with [ErrThrottled], lowest priority first. It stops two seconds after the last was turned
// away, and spares a tenant that has had none turned away in that time.
//
// By default an attempt was turned away if it is blamed on the dependency and is not
// [executor.Permanent], or if its task returned a refusal. Put Throttle inside [Retry].
func Throttle(opts ...ThrottleOption) executor.Middleware {
	const name = "throttle"
	t := &throttle{
		overloaded: func(error) bool { return true },
		loads: table[*load]{
			keying: keying{ByName, manyKeys},
			period: idlePeriod,
			create: func(string) *load { return newLoad() },
			atRest: func(l *load) bool { return l.refusedShare() == 0 },
		},
	}
	if err := configure(t, opts, ThrottleOption.applyToThrottle); err != nil {
		return invalid(name, err)
	}
	return t.loads.serving(executor.Middleware{Name: name, Around: t.around, Gauges: t.gauges})
}

// WithThrottleIf narrows the errors that show overload to those that overloaded accepts. The others,
// such as "not found", show that the dependency took the call.
func WithThrottleIf(overloaded func(error) bool) ThrottleOption {
	return throttleOption(func(t *throttle) error {
		t.overloaded = overloaded
		return require(overloaded != nil, "the overload predicate is nil")
	})
}

type throttleOption func(*throttle) error

func (o throttleOption) applyToThrottle(t *throttle) error { return o(t) }

type throttle struct {
	overloaded func(error) bool
	loads      table[*load]
}

func (t *throttle) around(next executor.Handler) executor.Handler {
	return func(ctx context.Context, job executor.Job) error {
		e := t.loads.acquireOwn(t.loads.keyOf(job))
		if e == nil {
			return next(ctx, job)
		}
		defer e.release()
		if e.value.strained.Load() && e.value.refuses(job.Priority, job.Tenant, rand.Float64()) {
			telemetry.Event(ctx, "throttle.refused", keyAttr(e.key))
			return ErrThrottled
		}
		err := next(ctx, job)
		switch t.judge(ctx, job, err) {
		case success:
			e.value.accept(job.Priority)
		case failure:
			e.value.turnAway(job.Priority, job.Tenant)
		}
		return err
	}
}

func (t *throttle) judge(ctx context.Context, job executor.Job, err error) evidence {
	if err == nil {
		return success
	}
	refusedThere := errors.Is(err, executor.ErrRejected) && !executor.NotStarted(err)
	switch {
	case isPanic(err), !refusedThere && blamed(ctx, job, err) != executor.Dependency:
		return inconclusive
	case executor.IsPermanent(err) || !t.overloaded(err):
		return success
	}
	return failure
}

func (t *throttle) gauges() (gauges []executor.Gauge) {
	for _, e := range t.loads.all() {
		if share := e.value.refusedShare(); share > 0 {
			gauges = append(gauges, executor.Gauge{Name: "throttle.refused_ratio", Key: e.key, Value: share})
		}
	}
	return gauges
}
