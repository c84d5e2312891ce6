package executor

import (
	"context"
	"errors"
	"sync/atomic"
)

// A job is the executor's record of one submission. It is also the task's context (see
// context.go), which keeps a plain job to one small allocation. What only some jobs need hangs
// off it.
type job struct {
	// Set by the submitter before anyone else can see the job.
	*traits
	ctx     context.Context // the caller's cancellation, with the Admit hooks' values
	id      uint64
	task    Task         // cleared under Executor.mu at the end
	waiter  *waiter      // for an attached job, and for any that a task waits for
	mailbox chan verdict // while its submitter sleeps in Do or in Rejection.Wait

	scope atomic.Pointer[scope]
	late  bool // came after the executor was sealed, and skips the chain
	quiet bool // its error has been dealt with; set by whoever ends the job

	// Guarded by Executor.mu.
	position position
	draining bool   // accepted from a running task during shutdown
	slot     uint32 // in a line of the queue
	hold     *hold  // while reserved or running
}

// traits are fixed once a job is admitted. Jobs without options or middleware share their
// executor's; the others have a copy, in their details or their trail.
type traits struct {
	e       *Executor
	details *details // nil without task options
	trail   *trail   // nil without middleware
	mode    mode
	ranked  bool // has an option that bears on its place in the queue
}

// A mode is where a job runs and whether its caller can cancel it.
type mode uint8

const (
	detached  mode = iota // on a Worker's goroutine; outlives its caller's context
	attached              // on a Worker's goroutine
	borrowing             // on its caller's goroutine
)

// A position is how far a job has come. Whoever moves a job out of blocked, queued or reserved,
// under Executor.mu, must run it or end it: that is why it ends exactly once.
type position uint8

const (
	unplaced position = iota // with its submitter, in the intake, or on its way to an ending
	blocked                  // its submitter waits for room
	queued
	reserved // for a Worker whose factory is still setting up
	running
	ended
)

type details struct {
	traits traits
	taskOptions
	seat seat
}

// A waiter ties a job to whoever waits for it. Once the job is placed, the fields that change are
// guarded by Executor.mu.
type waiter struct {
	receiver receiver
	task     *job       // the task that submitted the job and waits for it, if any
	inWait   *list[job] // the tasks in its Future's Wait
	watch    *watch     // while queued or reserved; always, for the job of a group
	node     node[job]  // in watch
}

// A receiver takes the result of a job that runs on a Worker's goroutine.
type receiver interface {
	// settle is told the result first, outside the lock, before the Done hooks.
	settle(j *job, err error)
	// releaseLocked lets waiters go on, once the job is counted and its Worker is free.
	releaseLocked()
}

var errUnderConstruction = errors.New("jobs cannot be submitted before New has returned")

func (e *Executor) newJob(ctx context.Context, m mode, t Task, opts []TaskOption) (*job, error) {
	switch {
	case t == nil:
		return nil, e.misuse(errNilTask)
	case ctx == nil:
		return nil, e.misuse(errNilContext)
	case !e.built.Load():
		return nil, e.misuse(errUnderConstruction)
	}
	var caller *job
	if m == borrowing {
		caller = e.ownerOf(ctx)
	}
	j := allocateJob(m == attached || caller != nil, len(opts) > 0)
	j.ctx, j.task = ctx, t
	if caller != nil {
		j.waiter.task = caller
	}
	if len(opts) == 0 {
		j.traits = &e.plainTraits[m]
		return j, nil
	}
	d := j.details
	if err := d.apply(opts); err != nil {
		return nil, e.misuse(err)
	}
	j.e, j.mode, j.ranked = e, m, d.priority != 0 || d.tenant != "" || d.key != "" || d.sheddable
	return j, nil
}

// allocateJob makes a job and the parts it needs in one allocation.
func allocateJob(withWaiter, withDetails bool) *job {
	switch {
	case withWaiter && withDetails:
		all := new(struct {
			j job
			w waiter
			d details
		})
		all.j.waiter, all.j.traits, all.d.traits.details = &all.w, &all.d.traits, &all.d
		return &all.j
	case withWaiter:
		all := new(struct {
			j job
			w waiter
		})
		all.j.waiter = &all.w
		return &all.j
	case withDetails:
		all := new(struct {
			j job
			d details
		})
		all.j.traits, all.d.traits.details = &all.d.traits, &all.d
		return &all.j
	}
	return new(job)
}

// view is the job as users see it.
func (j *job) view() Job {
	v := Job{ID: j.id, Attempt: 1, record: j}
	if d := j.details; d != nil {
		v.Name, v.Tenant, v.SerialKey, v.Priority, v.Payload = d.name, d.tenant, d.key, d.priority, d.payload
	}
	if j.trail != nil {
		v.Attempt = max(1, int(j.trail.runs.Load()))
	}
	if j.unattended() {
		v.task = j.task
	}
	return v
}

func (j *job) once() bool      { return j.details != nil && j.details.once }
func (j *job) sheddable() bool { return j.ranked && j.details.sheddable }
func (j *job) keyed() bool     { return j.ranked && j.details.key != "" }
func (j *job) waiting() bool   { return j.position == blocked || j.position == queued }

func (j *job) priority() int {
	if !j.ranked {
		return 0
	}
	return j.details.priority
}

func (j *job) tenant() string {
	if !j.ranked {
		return ""
	}
	return j.details.tenant
}

// unattended says that nobody waits for the result, so errors are reported.
func (j *job) unattended() bool {
	if j.mode != attached {
		return j.mode == detached
	}
	_, scheduled := j.waiter.receiver.(*Schedule)
	return scheduled
}

// awaitedBy returns the task that submitted j and waits for it, if any.
func (j *job) awaitedBy() *job {
	if j.waiter == nil {
		return nil
	}
	return j.waiter.task
}

// group returns the job's Group, if it has one.
func (j *job) group() *Group {
	if j.mode != attached || j.waiter.watch == nil {
		return nil
	}
	return j.waiter.watch.group
}

// older returns the earlier of two jobs, either of which may be nil.
func older(a, b *job) *job {
	if a == nil || b != nil && b.id < a.id {
		return b
	}
	return a
}
