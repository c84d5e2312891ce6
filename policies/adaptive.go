package policies

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/penstock-go/penstock/executor"
)

// AdaptiveLimit moves the number of Workers between minWorkers and maxWorkers, so that tasks take
// about one and a half times as long as they would without load: enough to keep what they call
// busy, and too few to queue much there. It owns the executor's core and max, and starts them at
// minWorkers.
//
// It learns the unloaded latency by briefly halving the pool, now and then and whenever latency
// doubles. Quick failures are not measured. Timeouts and slow failures count as time spent for
// nothing, and when they are most of the attempts the pool shrinks.
//
// It suits an executor whose jobs share one bottleneck. It can serve one executor at a time.
func AdaptiveLimit(minWorkers, maxWorkers int) executor.Middleware {
	const name = "adaptive_limit"
	if minWorkers < 1 || maxWorkers < minWorkers {
		return invalid(name, fmt.Errorf("the bounds are %d and %d; the first must be from 1 to the second", minWorkers, maxWorkers))
	}
	var attached atomic.Pointer[adaptive]
	return executor.Middleware{
		Name: name,
		Attach: func(e *executor.Executor) error {
			a := &adaptive{executor: e, sizer: sizer{floor: minWorkers, ceiling: maxWorkers, limit: minWorkers}}
			if err := a.setWorkers(maxWorkers); err != nil { // the executor says whether it is too many
				return err
			}
			if !attached.CompareAndSwap(nil, a) {
				return errors.New("it already sizes an executor; call AdaptiveLimit once for each")
			}
			a.resize()
			return nil
		},
		Around: func(next executor.Handler) executor.Handler { return attached.Load().around(next) },
		Gauges: func() []executor.Gauge { return attached.Load().gauges() },
		Terminated: func(context.Context, *executor.Executor) error {
			attached.Store(nil)
			return nil
		},
	}
}

type adaptive struct {
	executor *executor.Executor
	inFlight atomic.Int64

	mu    sync.Mutex
	sizer sizer
}

func (a *adaptive) around(next executor.Handler) executor.Handler {
	return func(ctx context.Context, job executor.Job) error {
		a.inFlight.Add(1)
		defer a.inFlight.Add(-1)
		start := time.Now()
		err := next(ctx, job)
		if executor.NotStarted(err) {
			return err
		}
		s := sample{end: time.Now(), inFlight: int(a.inFlight.Load()), failed: err != nil}
		s.took = s.end.Sub(start)
		s.timedOut = s.failed && (errors.Is(err, context.DeadlineExceeded) || !outlasts(ctx, 0))
		if from, to := a.observe(s); from != to {
			a.resize()
			mark(ctx, "adaptive_limit.resized", attribute.Int("from", from), attribute.Int("to", to))
		}
		return err
	}
}

func (a *adaptive) observe(s sample) (from, to int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	from = a.sizer.limit
	a.sizer.observe(s)
	return from, a.sizer.limit
}

func (a *adaptive) read() (limit int, unloaded float64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.sizer.limit, a.sizer.unloaded
}

// resize holds no lock, since SetLimits may run hooks. If two calls race, the last one looks again.
func (a *adaptive) resize() {
	for applied := 0; ; {
		limit, _ := a.read()
		if limit == applied {
			return
		}
		_ = a.setWorkers(limit) // Attach has shown that the executor accepts it
		applied = limit
	}
}

func (a *adaptive) setWorkers(n int) error {
	limits := a.executor.Limits()
	limits.Core, limits.Max = n, n
	return a.executor.SetLimits(limits)
}

func (a *adaptive) gauges() []executor.Gauge {
	if a == nil {
		return nil // the executor has terminated
	}
	limit, unloaded := a.read()
	return []executor.Gauge{
		{Name: "adaptive_limit.workers", Value: float64(limit)},
		{Name: "adaptive_limit.unloaded_seconds", Value: unloaded},
	}
}
