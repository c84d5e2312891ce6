package executor

import (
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
	if owner, ok := key.(ownerKey); ok {
		if owner.e == j.e {
			return j
		}
		if j.mode == detached {
			return nil // no task of another executor can be waiting for this one
		}
	}
	if s := j.scope.Load(); s != nil && s != endedScope {
		return s.Value(key)
	}
	return j.ctx.Value(key)
}

// String keeps fmt from reading the job's fields without their lock.
func (j *job) String() string { return "executor.Task context" }

// An ownerKey asks a context for the job of e that it belongs to.
type ownerKey struct{ e *Executor }

func (e *Executor) ownerOf(ctx context.Context) *job {
	j, _ := ctx.Value(ownerKey{e}).(*job)
	return j
}

// submitterIn returns the task that is submitting j, if any, given the caller's context.
func (j *job) submitterIn(caller context.Context) *job {
	if owner := j.e.ownerOf(caller); owner != j {
		return owner
	}
	return nil
}

// parent returns the job whose own context j was given, if j may outlive it.
func (j *job) parent() *job {
	if parent, ok := j.ctx.(*job); ok && j.mode == detached {
		return parent
	}
	return nil
}

// inherited is the context that j keeps once it is admitted. It leaves out a parent job, or a task
// that resubmits itself would hold on to all its ancestors.
func (j *job) inherited() context.Context {
	if parent := j.parent(); parent != nil {
		return parent.ctx
	}
	return j.ctx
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
	if owner, ok := key.(ownerKey); ok && owner.e == c.job.e {
		return c.job
	}
	return c.values.Value(key)
}

// A submitterContext is what Admit hooks and rejection policies get. They run within the task that
// is submitting, if there is one. Either way Shutdown must know not to wait for them.
type submitterContext struct {
	context.Context
	job *job
}

func (c *submitterContext) Value(key any) any {
	value := c.Context.Value(key)
	if owner, ok := key.(ownerKey); ok && value == nil && owner.e == c.job.e {
		return c.job
	}
	return value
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
type unownedContext struct{ context.Context }

func (c unownedContext) Value(key any) any {
	if _, ok := key.(ownerKey); ok {
		return nil
	}
	return c.Context.Value(key)
}
