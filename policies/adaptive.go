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
	"github.com/penstock-go/penstock/internal/limit"
	"github.com/penstock-go/penstock/internal/telemetry"
)

// AdaptiveLimit moves the number of Workers between minWorkers and maxWorkers, to a little more than
// what the tasks call can really do at once: enough to keep that busy, and too few to queue much
// there. It is the law by which a pool with no size limits a job name, applied to all the jobs of
// one executor, those of Execute and Submit too. So it suits jobs that share one bottleneck.
//
// It owns the executor's core and max, and starts them at minWorkers. A SetLimits that changes max
// sets a new maxWorkers, and the pool goes on from there. It can serve one executor at a time.
func AdaptiveLimit(minWorkers, maxWorkers int) executor.Middleware {
	const name = "adaptive_limit"
	if minWorkers < 1 || maxWorkers < minWorkers {
		return invalid(name, fmt.Errorf("the bounds are %d and %d; the first must be from 1 to the second", minWorkers, maxWorkers))
	}
	var attached atomic.Pointer[adaptive]
	return executor.Middleware{
		Name: name,
		Attach: func(e *executor.Executor) error {
			a := &adaptive{executor: e, epoch: time.Now(), floor: minWorkers, law: limit.Between(minWorkers, maxWorkers)}
			if err := a.setWorkers(e.Limits(), maxWorkers); err != nil { // the executor says whether it is too many
				return err
			}
			if !attached.CompareAndSwap(nil, a) {
				return errors.New("it already sizes an executor; call AdaptiveLimit once for each")
			}
			e.SetSized(true)
			return a.setWorkers(e.Limits(), minWorkers)
		},
		Around: func(next executor.Handler) executor.Handler { return attached.Load().around(next) },
		Gauges: func() []executor.Gauge { return attached.Load().gauges() },
		Terminated: func(context.Context, *executor.Executor) error {
			attached.Store(nil)
			return nil
		},
	}
}

// adaptiveTick is how often the law is asked, by whichever job ends then.
const adaptiveTick = 20 * time.Millisecond

type adaptive struct {
	executor *executor.Executor
	epoch    time.Time
	floor    int

	resizing sync.Mutex // held by the one job that asks the law; taken before mu
	refused  uint64     // by the executor, until then
	applied  int        // the executor's max, as this layer last set it

	mu       sync.Mutex
	law      limit.Law
	inFlight int
	askedAt  time.Duration
	watched  bool // a timer will ask the law, in case no job ends
}

func (a *adaptive) around(next executor.Handler) executor.Handler {
	return func(ctx context.Context, job executor.Job) (err error) {
		a.mu.Lock()
		a.inFlight++
		sample := a.law.Start(a.inFlight, job.Tenant)
		a.watch()
		a.mu.Unlock()
		var start time.Duration
		if sample.Timed() {
			start = time.Since(a.epoch) - job.Parked()
		}
		defer func() {
			var now, took time.Duration
			if sample.Timed() {
				now = time.Since(a.epoch)
				took = now - job.Parked() - start
			}
			if a.end(sample, now, took, endingOf(ctx, err)) {
				a.resize(ctx, now)
			}
		}()
		return next(ctx, job)
	}
}

// watch is called with mu held.
func (a *adaptive) watch() {
	if a.watched || a.inFlight == 0 {
		return
	}
	a.watched = true
	time.AfterFunc(5*adaptiveTick, func() {
		a.resize(context.Background(), time.Since(a.epoch))
		a.mu.Lock()
		defer a.mu.Unlock()
		a.watched = false
		a.watch()
	})
}

func endingOf(ctx context.Context, err error) limit.Ending {
	if err == nil {
		return limit.Completed
	}
	party := executor.Blamed(ctx, err)
	return limit.EndingOf(ctx, err, party == executor.Dependency, party == executor.Nobody)
}

// end counts a job's ending, and reports whether it is time to ask the law.
func (a *adaptive) end(sample limit.Sample, now, took time.Duration, how limit.Ending) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inFlight--
	if a.law.End(sample, took, how); now-a.askedAt < adaptiveTick {
		return false
	}
	a.askedAt = now
	return true
}

func (a *adaptive) resize(ctx context.Context, now time.Duration) {
	if !a.resizing.TryLock() {
		return
	}
	defer a.resizing.Unlock()
	limits, stats := a.executor.Limits(), a.executor.Stats()
	a.mu.Lock()
	if limits.Max != a.applied {
		a.law.Bound(min(a.floor, limits.Max), limits.Max)
	}
	// With no queue, refusals are the only sign that more jobs would run.
	refused := stats.Rejected + stats.Dropped
	waiting := stats.Queued + stats.Blocked + int(refused-a.refused)
	a.refused = refused
	a.law.Tick(time.Duration(a.epoch.UnixNano())+now, limit.Load{Working: a.inFlight, Waiting: waiting})
	workers := a.law.Limit()
	a.mu.Unlock()
	if a.applied = limits.Max; workers != limits.Max {
		_ = a.setWorkers(limits, workers) // Attach has shown that the executor accepts it
		telemetry.Event(ctx, "adaptive_limit.resized", attribute.Int("from", limits.Max), attribute.Int("to", workers))
	}
}

func (a *adaptive) setWorkers(limits executor.Limits, n int) error {
	limits.Core, limits.Max, a.applied = n, n, n
	return a.executor.SetLimits(limits)
}

func (a *adaptive) gauges() []executor.Gauge {
	if a == nil {
		return nil // the executor has terminated
	}
	workers := a.executor.Limits().Max
	a.mu.Lock()
	defer a.mu.Unlock()
	return []executor.Gauge{
		{Name: "adaptive_limit.workers", Value: float64(workers)},
		{Name: "adaptive_limit.unloaded_seconds", Value: a.law.Unloaded().Seconds()},
	}
}
