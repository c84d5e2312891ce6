package executor

import (
	"context"
	"errors"
	"sync/atomic"
)

// A Group runs related jobs on an executor and waits for them together. The first error cancels
// the rest. It keeps no finished job, so its memory does not grow with their number.
type Group struct {
	e        *Executor
	ctx      context.Context
	cancel   context.CancelCauseFunc
	owner    *job // the task that made the group, if any
	firstErr atomic.Pointer[error]
	started  atomic.Int64
	_        cacheLine

	// Guarded by Executor.mu.
	watch    watch
	ended    int64
	allEnded chan struct{} // closed when every job has ended
	lending  bool          // the owner is waiting for a job to lend its Worker to
}

var errGroupOver = errors.New("the group's Wait has returned")

// NewGroup returns a group whose jobs get ctx's values and end with it. Call [Group.Wait] to
// release it. A task that makes a group with its own context lends its Worker to the group's jobs
// while it waits for them.
func NewGroup(ctx context.Context, e *Executor) *Group {
	if ctx == nil {
		g := NewGroup(context.Background(), e)
		g.fail(e.misuse(errNilContext))
		return g
	}
	g := &Group{e: e, owner: e.ownerOf(ctx)}
	g.ctx, g.cancel = context.WithCancelCause(ctx)
	g.watch.group = g
	g.watch.stop = context.AfterFunc(g.ctx, func() { e.sweep(&g.watch) })
	return g
}

// Go submits t, and waits for room whatever the rejection policy. If t is refused, the error is
// returned and also fails the group.
//
// Go has no context to tell that it was called by one of the group's own tasks, so it cannot lend
// that task's Worker. A task that adds work should make a group of its own, or the queue be Unbounded.
func (g *Group) Go(t Task, opts ...TaskOption) error {
	j, err := g.e.newJob(g.ctx, attached, t, opts)
	if err != nil {
		g.fail(err)
		return err
	}
	return g.submit(j, (*failFast)(g))
}

func (g *Group) submit(j *job, r receiver) error {
	j.waiter.receiver, j.waiter.watch, j.waiter.task = r, &g.watch, g.owner
	g.started.Add(1)
	err := g.e.submit(j, waitForRoom)
	if err == nil && g.ctx.Err() != nil {
		g.e.sweep(&g.watch) // j may have been queued just after the watch fired
	}
	return err
}

// Wait returns the group's first error, once none of its jobs is waiting or running. After that
// the group refuses new jobs.
func (g *Group) Wait() error {
	for allEnded := g.whenEnded(); allEnded != nil; allEnded = g.whenEnded() {
		select {
		case <-allEnded:
		case <-g.lend():
		}
	}
	g.watch.stop()
	g.cancel(errGroupOver)
	if err := g.firstErr.Load(); err != nil {
		return afterStart(*err) // other jobs of the group may have run
	}
	return nil
}

// whenEnded returns a channel to wait on, or nil if every job has ended.
func (g *Group) whenEnded() <-chan struct{} {
	g.e.mu.Lock()
	defer g.e.mu.Unlock()
	if g.ended == g.started.Load() {
		return nil
	}
	if g.allEnded == nil {
		g.allEnded = make(chan struct{})
	}
	return g.allEnded
}

// lend lends the owner's Worker to the group's oldest queued job.
func (g *Group) lend() <-chan struct{} {
	again, err := g.e.lend(g.owner, func() *job {
		g.lending = true
		for j := range g.watch.jobs.all {
			if j.position != reserved {
				return j
			}
		}
		return nil
	})
	if err != nil {
		g.fail(err)
	}
	return again
}

// stirLocked is called when the group's queued jobs have changed.
func (g *Group) stirLocked() {
	if g.lending {
		g.lending = false
		g.e.stirLendersLocked()
	}
}

func (g *Group) fail(err error) {
	if g.firstErr.CompareAndSwap(nil, &err) {
		g.cancel(err)
	}
}

func (g *Group) countEndingLocked() {
	g.ended++
	if g.allEnded != nil && g.ended == g.started.Load() {
		close(g.allEnded)
		g.allEnded = nil
	}
}

// failFast receives the results of the jobs submitted with Go.
type failFast Group

func (f *failFast) settle(_ *job, err error) {
	if err != nil {
		(*Group)(f).fail(err)
	}
}

func (*failFast) releaseLocked() {}
