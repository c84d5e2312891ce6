package policies

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/telemetry"
)

// Timeout cancels the task's context when it has run for limit, and waits for it to return. Time in
// the queue does not count, and inside a [Retry] each attempt has the whole limit.
//
// The error of a task that fails after its limit matches [ErrTimeout] as well as the task's own
// error, unless the caller's context has ended too. A task that succeeds late has still succeeded.
//
// A timeout is blamed on the dependency, unless the task blames its client, or spent more than a
// tenth of the limit in [executor.Park].
func Timeout(limit time.Duration) executor.Middleware {
	if limit <= 0 {
		return invalid(timeoutName, fmt.Errorf("the limit is %v; it must be positive", limit))
	}
	layer := TimeoutFunc(func(executor.Job) time.Duration { return limit })
	layer.Gauges = func() []executor.Gauge {
		return []executor.Gauge{{Name: "timeout.limit_seconds", Value: limit.Seconds()}}
	}
	return layer
}

const timeoutName = "timeout"

// TimeoutFunc is [Timeout] with a limit that is asked for at each attempt. Zero or less is no limit.
func TimeoutFunc(limitOf func(executor.Job) time.Duration) executor.Middleware {
	if limitOf == nil {
		return invalid(timeoutName, errNilFunction)
	}
	return executor.Middleware{Name: timeoutName, Around: func(next executor.Handler) executor.Handler {
		return func(ctx context.Context, job executor.Job) error {
			limit := limitOf(job)
			if limit <= 0 {
				return next(ctx, job)
			}
			attempt := &attemptContext{parent: ctx, job: idOf(job), limit: limit, deadline: time.Now().Add(limit), parked: job.Parked()}
			defer attempt.end()
			err := next(attempt, job)
			if err == nil || !attempt.timedOut() {
				return err
			}
			telemetry.Event(ctx, "timeout", secondsAttr("limit_seconds", limit))
			return attempt.explain(job, err)
		}
	}}
}

// An expiry is the cause of a context that a Timeout of this length has ended.
type expiry time.Duration

func (e expiry) Error() string { return fmt.Sprintf("%v after %v", ErrTimeout, time.Duration(e)) }
func (e expiry) Unwrap() error { return ErrTimeout }

// timedOut reports whether the limit has passed while the caller is still waiting.
func (c *attemptContext) timedOut() bool {
	return c.overdue() && c.parent.Err() == nil && outlasts(c.parent, 0)
}

// explain turns the error of an attempt that timed out into one that says so, and whose fault it is.
func (c *attemptContext) explain(job executor.Job, err error) error {
	if isPanic(err) {
		return err
	}
	party, parked := executor.Dependency, job.Parked()-c.parked > c.limit/10
	switch {
	case executor.Blamed(c.parent, err) == executor.Client, parked && job.Once(): // a handler parks for its client
		party = executor.Client
	case parked, executor.NotStarted(err):
		party = executor.Nobody
	}
	if cause := expiry(c.limit); !errors.Is(err, cause) {
		err = fmt.Errorf("%w: %w", cause, err)
	}
	return executor.Blame(party, err)
}

// blamed is executor.Blamed for a layer that may be inside the job's Timeout, which is not its caller.
func blamed(ctx context.Context, job executor.Job, err error) executor.Party {
	party := executor.Blamed(ctx, err)
	if party == executor.Caller {
		if c, ok := ctx.Value(attemptKey{}).(*attemptContext); ok && c.job == idOf(job) && c.timedOut() {
			return executor.Blamed(ctx, c.explain(job, err))
		}
	}
	return party
}

// An attemptContext is context.WithDeadlineCause, put off until someone waits for it. The timer and
// the link to the parent cost more than all the rest of a short job.
type attemptContext struct {
	parent   context.Context
	job      jobID
	limit    time.Duration
	deadline time.Time
	parked   time.Duration // before this attempt
	armed    atomic.Pointer[armedContext]
	ended    atomic.Bool
}

type attemptKey struct{}

type jobID struct {
	executor *executor.Executor
	id       uint64
}

func idOf(job executor.Job) jobID { return jobID{job.Executor(), job.ID} }

type armedContext struct {
	context.Context
	cancel context.CancelFunc
}

func (c *attemptContext) overdue() bool { return time.Until(c.deadline) <= 0 }

func (c *attemptContext) arm() context.Context {
	if c.armed.Load() == nil {
		ctx, cancel := context.WithDeadlineCause(c.parent, c.deadline, expiry(c.limit))
		if !c.armed.CompareAndSwap(nil, &armedContext{ctx, cancel}) {
			cancel()
		}
	}
	armed := c.armed.Load()
	if c.ended.Load() {
		armed.cancel() // end may have come too early to see it
	}
	return armed.Context
}

func (c *attemptContext) end() {
	c.ended.Store(true)
	if armed := c.armed.Load(); armed != nil {
		armed.cancel()
	}
}

func (c *attemptContext) Deadline() (time.Time, bool) {
	if deadline, ok := c.parent.Deadline(); ok && deadline.Before(c.deadline) {
		return deadline, true
	}
	return c.deadline, true
}

func (c *attemptContext) Done() <-chan struct{} { return c.arm().Done() }

func (c *attemptContext) Err() error {
	if c.armed.Load() == nil && !c.ended.Load() && c.parent.Err() == nil && !c.overdue() {
		return nil
	}
	return c.arm().Err()
}

func (c *attemptContext) Value(key any) any {
	if key == (attemptKey{}) {
		return c
	}
	if armed := c.armed.Load(); armed != nil {
		return armed.Value(key) // the context package finds the cause this way
	}
	return c.parent.Value(key)
}

// String keeps fmt from reading the fields while they change.
func (c *attemptContext) String() string { return "policies.Timeout context" }
