package executor

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// A scope is the cancellable part of a task's context. Most tasks never ask for Done, so it is
// only made when one does, or when the job is cancelled.
type scope struct {
	context.Context
	cancel context.CancelCauseFunc
}

// endedScope stands for the scope of every job that ended without one.
var endedScope = func() *scope {
	ctx, cancel := context.WithCancelCause(context.Background())
	cancel(nil)
	return &scope{ctx, cancel}
}()

func (j *job) openScope() *scope {
	if s := j.scope.Load(); s != nil {
		return s
	}
	parent := j.ctx
	if j.mode == detached {
		parent = context.WithoutCancel(parent)
	}
	ctx, cancel := context.WithCancelCause(parent)
	if !j.scope.CompareAndSwap(nil, &scope{ctx, cancel}) {
		cancel(nil)
	}
	return j.scope.Load()
}

// closeScope cancels the task's context, which also makes its parent forget it.
func (j *job) closeScope() {
	if !j.scope.CompareAndSwap(nil, endedScope) {
		j.scope.Load().cancel(nil)
	}
}

func (j *job) cancel(cause error) { j.openScope().cancel(cause) }

// abandoned says whether the job's caller has given it up. ShutdownNow does not count: a job that
// it did not return must still run.
func (j *job) abandoned() bool {
	if j.mode == detached {
		return false
	}
	if j.ctx.Err() != nil {
		return true
	}
	s := j.scope.Load()
	return s != nil && s.Err() != nil && !errors.Is(context.Cause(s), ErrStopped)
}

func (j *job) Deadline() (time.Time, bool) {
	if j.mode == detached {
		return time.Time{}, false
	}
	return j.ctx.Deadline()
}

func (j *job) Done() <-chan struct{} { return j.openScope().Done() }

func (j *job) Err() error {
	if j.scope.Load() == nil && (j.mode == detached || j.ctx.Err() == nil) {
		return nil
	}
	// context.Cause calls Err before Value, so the scope is there to answer it.
	return j.openScope().Err()
}

func (j *job) Value(key any) any {
	switch key := key.(type) {
	case jobKey:
		return j
	case ownerKey:
		if key.e == j.e {
			return j
		}
		if j.mode == detached {
			return nil // no task of another executor can be waiting for this one
		}
	case memberKey:
		if j.member() {
			return j
		}
		if j.mode != inCaller {
			return nil
		}
	}
	if s := j.scope.Load(); s != nil && s != endedScope {
		return s.Value(key)
	}
	return j.ctx.Value(key)
}

// String keeps fmt from reading the job's fields without their lock.
func (j *job) String() string { return "executor.Task context" }

// These keys ask a context for a job that it came from.
type (
	jobKey    struct{}              // the innermost; a nil *job if there is only one that is being submitted
	ownerKey  struct{ e *Executor } // the innermost of e that could be waiting for the context's holder
	memberKey struct{}              // one of Group.Go that is on the holder's goroutine
)

// JobOf returns the job of a task's context: the innermost, on whichever executor.
func JobOf(ctx context.Context) (job Job, ok bool) {
	j := taskOf(ctx)
	if j != nil {
		j.labelsTo(&job)
	}
	return job, j != nil
}

func taskOf(ctx context.Context) *job {
	if ctx == nil {
		return nil
	}
	j, _ := ctx.Value(jobKey{}).(*job)
	return j
}

func (e *Executor) ownerOf(ctx context.Context) *job {
	j, _ := ctx.Value(ownerKey{e}).(*job)
	return j
}

// A hookContext is what Done hooks and the error handler get: values, and no cancellation.
type hookContext struct {
	values context.Context
	job    *job
}

func (*hookContext) Deadline() (time.Time, bool) { return time.Time{}, false }
func (*hookContext) Done() <-chan struct{}       { return nil }
func (*hookContext) Err() error                  { return nil }

func (c *hookContext) Value(key any) any {
	switch key := key.(type) {
	case jobKey:
		if c.job.id == 0 {
			return (*job)(nil)
		}
		return c.job
	case ownerKey:
		if key.e != c.job.e {
			break
		}
		if t := c.job.trail; t != nil {
			return cmp.Or(t.host.Load(), c.job)
		}
		return c.job
	}
	return c.values.Value(key)
}

// A recoveryContext is what Recover hooks get: a hookContext that ends with the job's caller.
type recoveryContext struct{ job *job }

func (c *recoveryContext) caller() context.Context {
	if c.job.mode == detached {
		return context.Background()
	}
	return c.job.ctx
}

func (c *recoveryContext) Deadline() (time.Time, bool) { return c.caller().Deadline() }
func (c *recoveryContext) Done() <-chan struct{}       { return c.caller().Done() }
func (c *recoveryContext) Err() error                  { return c.caller().Err() }
func (c *recoveryContext) Value(key any) any           { return (&hookContext{c.job.ctx, c.job}).Value(key) }

// A submitterContext is what Admit hooks and rejection policies get. They run within the task that
// is submitting, if there is one. Either way Shutdown must know not to wait for them.
type submitterContext struct {
	context.Context
	e   *Executor
	job *job
}

func (c *submitterContext) Value(key any) any {
	value := c.Context.Value(key)
	if value != nil {
		return value
	}
	switch key := key.(type) {
	case jobKey:
		return (*job)(nil)
	case ownerKey:
		if key.e == c.e {
			return c.job
		}
	}
	return nil
}

// A graftedContext has one context's cancellation and another's values.
type graftedContext struct {
	context.Context
	values context.Context
}

func graft(cancellation, values context.Context) context.Context {
	return &graftedContext{cancellation, context.WithoutCancel(values)}
}

func (c *graftedContext) Value(key any) any {
	if value := c.values.Value(key); value != nil {
		return value
	}
	return c.Context.Value(key) // the context package finds the cause this way
}

// An unownedContext hides the task that a context came from.
type unownedContext struct {
	context.Context
	only *Executor // if not nil, other executors' tasks may still be waiting for the holder
}

func (c unownedContext) Value(key any) any {
	switch key := key.(type) {
	case jobKey, memberKey:
		return nil
	case ownerKey:
		if c.only == nil || c.only == key.e {
			return nil
		}
	}
	return c.Context.Value(key)
}
