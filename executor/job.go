package executor

import (
	"context"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/container"
	"github.com/penstock-go/penstock/internal/queue"
)

// A job is one submission. It is also the task's context (see context.go), which keeps a plain job
// to one small allocation. What only some jobs need hangs off it.
type job struct {
	// Set by the submitter before anyone else can see the job.
	*details
	trail  *trail          // nil without middleware or observers
	waiter *waiter         // for an attached or a typed job
	ctx    context.Context // the caller's cancellation, with the Admit hooks' values
	id     uint64
	task   Task // nil for a typed job; cleared under the scheduler's lock at the end

	scope      atomic.Pointer[scope]
	generation uint8 // see lineage.go
	marks      marks // belong to whoever has the job: its submitter, then whoever runs or ends it

	// Guarded by the scheduler's lock.
	position position
	draining bool // accepted from a running task during shutdown
	slot     container.Slot
	record   *record
}

// details are fixed once a job is admitted. Jobs without options share their executor's.
type details struct {
	e       *Executor
	mode    mode
	ranked  bool // its ticket is not empty
	once    bool
	name    string
	payload any
	ticket  queue.Ticket[*job]
}

// A mode is where a job runs and whether its caller can cancel it.
type mode uint8

const (
	detached mode = iota // on a Worker's goroutine; outlives its caller's context
	attached             // on a Worker's goroutine
	inCaller             // on its caller's goroutine
)

type marks uint8

const (
	late    marks = 1 << iota // came after the executor was sealed, and skips the chain
	quiet                     // its error has been dealt with
	handled                   // by the rejection policy
)

// A position is how far a job has come. Whoever moves a job out of blocked or queued, under the
// scheduler's lock, must run it or end it: that is why it ends exactly once.
type position uint8

const (
	unplaced position = iota // with its submitter
	deferred                 // a layer's Admit is waiting
	blocked                  // its submitter waits for room
	queued
	running
	ending // taken out of the queue, never to run
	ended
)

// A waiter ties a job to whoever waits for it.
type waiter struct {
	function function // for a typed job
	receiver receiver // for an attached job

	// Guarded by the scheduler's lock, once the job is placed.
	watch *watch // while queued; always, for the job of a group
	slot  container.Slot

	member bool // it came from Group.Go
}

// A receiver takes the result of a job that runs on a Worker's goroutine.
type receiver interface {
	// settle is told the result first, outside the lock, before the Done hooks.
	settle(j *job, err error)
	// release lets waiters go on, under the lock, once the job is counted and its Worker is free.
	release(*scheduler)
}

// A bundle is a job and the parts that it needs, in one allocation. A part that it lacks is a none.
type bundle[X, Details, Trail, Stages any] struct {
	x       X
	details Details
	trail   Trail
	stages  Stages
	job     job
}

type none = struct{}

// allocate makes a job and an X. Stages imply a trail.
func allocate[X any](withDetails, withTrail, withStages bool) (*job, *X) {
	switch {
	case !withTrail && !withDetails:
		b := new(bundle[X, none, none, none])
		return &b.job, &b.x
	case !withTrail:
		b := new(bundle[X, details, none, none])
		b.job.details = &b.details
		return &b.job, &b.x
	case !withStages && !withDetails:
		b := new(bundle[X, none, trail, none])
		b.job.trail = &b.trail
		return &b.job, &b.x
	case !withStages:
		b := new(bundle[X, details, trail, none])
		b.job.details, b.job.trail = &b.details, &b.trail
		return &b.job, &b.x
	case !withDetails:
		b := new(bundle[X, none, trail, stages])
		b.job.trail, b.trail.stages = &b.trail, &b.stages
		return &b.job, &b.x
	}
	b := new(bundle[X, details, trail, stages])
	b.job.details, b.job.trail, b.trail.stages = &b.details, &b.trail, &b.stages
	return &b.job, &b.x
}

// ID, Slot and Ticket make a job a queue.Item.

func (j *job) ID() uint64            { return j.id }
func (j *job) Slot() *container.Slot { return &j.slot }

func (j *job) Ticket() *queue.Ticket[*job] {
	if !j.ranked {
		return nil
	}
	return &j.ticket
}

// view is the job as users see it.
func (j *job) view() (v Job) {
	j.describeTo(&v)
	return v
}

// describeTo fills in a view, which is too large to copy lightly.
func (j *job) describeTo(v *Job) {
	if j.labelsTo(v); j.mode != inCaller && j.unattended() {
		v.task = j.task
	}
}

// labelsTo leaves out the task, which is cleared while a context may still be in use.
func (j *job) labelsTo(v *Job) {
	d := j.details
	v.ID, v.Name, v.Payload, v.Attempt, v.job = j.id, d.name, d.payload, 1, j
	if v.Tenant, v.SerialKey, v.Priority = d.ticket.Tenant, d.ticket.Key, d.ticket.Priority; j.trail != nil {
		v.Attempt = max(1, int(j.trail.runs.Load()))
	}
}

// call calls the user's function.
func (j *job) call(ctx context.Context) error {
	if j.task != nil {
		return j.task(ctx)
	}
	return j.waiter.function.call(ctx)
}

func (j *job) member() bool  { return j.waiter != nil && j.waiter.member }
func (j *job) keyed() bool   { return j.ticket.Key != "" }
func (j *job) typed() bool   { return j.waiter != nil && j.waiter.function != nil }
func (j *job) waiting() bool { return j.position == blocked || j.position == queued }

// unattended says that nobody waits for the result, so errors are reported.
func (j *job) unattended() bool { return j.mode == detached || j.schedule() != nil }

// schedule returns the Schedule that the job is a run of, if any.
func (j *job) schedule() *Schedule {
	if j.mode != attached {
		return nil
	}
	s, _ := j.waiter.receiver.(*Schedule)
	return s
}

// group returns the job's Group, if it has one. It needs the lock, unless the job is unplaced.
func (j *job) group() *Group {
	if j.mode != attached || j.waiter.watch == nil {
		return nil
	}
	return j.waiter.watch.group
}
