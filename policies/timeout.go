package policies

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// Timeout cancels the task's context when it has run for limit, and waits for it to return. Time in
// the queue does not count, and inside a [Retry] each attempt has the whole limit.
//
// The error of a task that fails after its limit matches [ErrTimeout] as well as the task's own
// error, unless the caller's context has ended too. A task that succeeds late has still succeeded.
func Timeout(limit time.Duration) executor.Middleware {
	const name = "timeout"
	if limit <= 0 {
		return invalid(name, fmt.Errorf("the limit is %v; it must be positive", limit))
	}
	t := &timeout{limit: limit, expired: fmt.Errorf("%w after %v", ErrTimeout, limit)}
	return executor.Middleware{Name: name, Around: t.around, Gauges: t.gauges}
}

type timeout struct {
	limit   time.Duration
	expired error
}

func (t *timeout) around(next executor.Handler) executor.Handler {
	return func(ctx context.Context, job executor.Job) error {
		attempt := &attemptContext{parent: ctx, timeout: t, deadline: time.Now().Add(t.limit)}
		defer attempt.end()
		err := next(attempt, job)
		if err == nil || !attempt.overdue() || ctx.Err() != nil || !outlasts(ctx, 0) {
			return err
		}
		mark(ctx, "timeout", secondsAttr("limit", t.limit))
		if isPanic(err) || errors.Is(err, t.expired) {
			return err
		}
		return fmt.Errorf("%w: %w", t.expired, err)
	}
}

func (t *timeout) gauges() []executor.Gauge {
	return []executor.Gauge{{Name: "timeout.limit_seconds", Value: t.limit.Seconds()}}
}

// An attemptContext is context.WithDeadlineCause, put off until someone waits for it. The timer and
// the link to the parent cost more than all the rest of a short job.
type attemptContext struct {
	parent   context.Context
	timeout  *timeout
	deadline time.Time
	armed    atomic.Pointer[armedContext]
	ended    atomic.Bool
}

type armedContext struct {
	context.Context
	cancel context.CancelFunc
}

func (c *attemptContext) overdue() bool { return time.Until(c.deadline) <= 0 }

func (c *attemptContext) arm() context.Context {
	if c.armed.Load() == nil {
		ctx, cancel := context.WithDeadlineCause(c.parent, c.deadline, c.timeout.expired)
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
	if armed := c.armed.Load(); armed != nil {
		return armed.Value(key) // the context package finds the cause this way
	}
	return c.parent.Value(key)
}

// String keeps fmt from reading the fields while they change.
func (c *attemptContext) String() string { return "policies.Timeout context" }
