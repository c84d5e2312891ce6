package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

// A RejectionPolicy decides what becomes of a job that finds the executor saturated. It runs on
// the submitter, and never after shutdown or a layer's refusal.
//
// If an operation of the Rejection succeeds, the job is settled and what the policy returns is
// ignored. Otherwise the job is refused with the policy's error, or [ErrSaturated] for nil.
type RejectionPolicy func(context.Context, *Rejection) error

// A Rejection is a job that did not fit, and the things that can be done with it. An operation
// that succeeds settles the job; one that fails changes nothing, so another can be tried. Their
// errors are about placement, never the task's.
//
// It is for use by the policy's own goroutine, until the policy returns.
type Rejection struct {
	ctx     submitterContext // the caller's, which the job itself may outlive
	view    Job
	settled bool
}

var (
	errSettled     = errors.New("the rejection is already settled")
	errHasWaiter   = fmt.Errorf("%w; Handled is only for a job that nobody waits for", ErrSaturated)
	errNotInCaller = fmt.Errorf("%w; a job cannot run in its caller while paused or with a serial key", ErrSaturated)
	errHandled     = fmt.Errorf("%w, which has handled it", ErrDiscarded)
)

// reject hands a saturated job to the policy, and refuses it unless the policy settles it.
func (j *job) reject(policy RejectionPolicy) (err error) {
	r := &Rejection{ctx: submitterContext{j.ctx, j}, view: j.view()}
	j.ctx = j.inherited()
	defer func() {
		if r.settled {
			err = nil
			return
		}
		r.settled = true
		j.ctx = r.ctx.Context
		err = j.refuse(cmp.Or(err, j.e.errSaturated))
	}()
	returned := false
	defer func() {
		if !returned {
			// Not j.catch: a settled job may already be running or ending elsewhere.
			p := newPanicError(recover())
			p.jobID, p.executor, err = j.id, j.e, p
			j.e.report(&hookContext{values: &r.ctx, job: j}, r.view, p)
		}
	}()
	err = vetted(policy(&r.ctx, r))
	returned = true
	return err
}

// Job returns the job that did not fit.
func (r *Rejection) Job() Job { return r.view }

// Settled says whether an operation has succeeded.
func (r *Rejection) Settled() bool { return r.settled }

// begin locks the executor for an operation, or says why none is possible.
func (r *Rejection) begin(lock func()) (*Executor, *job, error) {
	j := r.ctx.job
	if r.settled {
		return nil, nil, errSettled
	}
	if err := r.ctx.Err(); err != nil {
		return nil, nil, err
	}
	lock()
	if err := j.e.acceptsLocked(r.ctx.Context, j); err != nil {
		j.e.unlock()
		return nil, nil, j.e.refusalFor(err)
	}
	return j.e, j, nil
}

// RunInCaller runs the job now, on this goroutine. It holds no Worker, but passes through the
// whole chain, is counted, and delays termination. RunInCaller fails if the executor is paused or
// the job has a serial key.
func (r *Rejection) RunInCaller() error {
	e, j, err := r.begin(r.ctx.job.e.lock)
	if err != nil {
		return err
	}
	if e.paused || j.keyed() {
		e.unlock()
		return e.refusalFor(errNotInCaller)
	}
	r.settled = true
	e.hostLocked(j, &hold{caller: j.submitterIn(r.ctx.Context)})
	e.unlock()
	_ = j.run() // the error has gone to the job's waiter or the error handler
	return nil
}

// Wait blocks until the job has a Worker or a place in the queue. It fails if ctx or the caller's
// own context ends first, or at shutdown. Blocked jobs go in the queue's order, and ahead of any
// newcomer.
func (r *Rejection) Wait(ctx context.Context) error {
	if ctx == nil {
		return errNilContext
	}
	e, j, err := r.begin(func() { r.ctx.job.e.lockFor(r.ctx.job) })
	if err != nil {
		return err
	}
	if r.settled = e.placeLocked(j); r.settled {
		e.unlock()
		return nil
	}
	if j.mode != borrowing {
		j.mailbox = e.newMailbox()
		defer j.dropMailbox()
	}
	owner := j.submitterIn(r.ctx.Context)
	if owner != nil {
		if j.waiter == nil {
			j.waiter = new(waiter)
		}
		j.waiter.task = owner
	}
	e.blockLocked(j)
	e.unlock()
	return r.sleep(ctx, owner)
}

func (r *Rejection) sleep(ctx context.Context, owner *job) (err error) {
	j := r.ctx.job
	var v verdict
	interruption := errGoexit // until awaitVerdict returns
	defer func() {
		if interruption != nil {
			v = j.stopBlocking(interruption)
		}
		r.settled, err = v.err == nil, v.err
	}()
	v, interruption = j.awaitVerdict(ctx, r.ctx.Context, owner)
	return nil
}

// stopBlocking takes j back with the given error, unless a verdict got there first.
func (j *job) stopBlocking(err error) verdict {
	j.e.lock()
	defer j.e.unlock()
	if j.position != blocked {
		return <-j.mailbox
	}
	j.e.withdrawLocked(j)
	return verdict{err: err}
}

// refuseBlockedLocked wakes the blocked submitters with err, except those whose jobs are to be kept.
func (e *Executor) refuseBlockedLocked(err error, keep func(*job) bool) {
	for _, j := range e.blocked.jobs() {
		if !keep(j) {
			e.withdrawLocked(j)
			j.mailbox <- verdict{err: err}
		}
	}
}

// EvictOldest drops the job that has been queued longest, with [ErrDiscarded], and gives this one
// its place. It fails with [ErrSaturated] if nothing is queued.
func (r *Rejection) EvictOldest() error {
	e, j, err := r.begin(r.ctx.job.e.lock)
	if err != nil {
		return err
	}
	var victim *job
	if r.settled = e.placeLocked(j); !r.settled {
		victim = e.queue.oldest()
		r.settled = e.replaceLocked(victim, j)
	}
	e.unlock()
	if !r.settled {
		return e.errSaturated
	}
	if victim != nil {
		j.displace(victim, e.refusalFor(ErrDiscarded))
	}
	return nil
}

// Discard drops the job. Its waiter gets [ErrDiscarded]; Execute returns nil, and the error
// handler is told.
func (r *Rejection) Discard() error {
	e, j, err := r.begin(r.ctx.job.e.lock)
	if err != nil {
		return err
	}
	e.unlock()
	r.settled = true
	j.end(Dropped, e.refusalFor(ErrDiscarded))
	return nil
}

// Handled says that the policy has stored the job or sent it elsewhere. It counts as dropped here,
// and is not reported. Handled fails for a job with a waiter, whose [Job.Task] is nil.
func (r *Rejection) Handled() error {
	j := r.ctx.job
	switch {
	case r.settled:
		return errSettled
	case !j.unattended():
		return j.e.refusalFor(errHasWaiter)
	}
	r.settled, j.quiet = true, true
	j.end(Dropped, j.e.refusalFor(errHandled))
	return nil
}

// waitForRoom is the policy of groups.
func waitForRoom(ctx context.Context, r *Rejection) error { return r.Wait(ctx) }
