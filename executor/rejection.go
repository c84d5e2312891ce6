package executor

import (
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
	s       submission
	ctx     submitterContext // the caller's, which the job itself may outlive
	view    Job
	settled bool
	result  error // for a caller of Do, if the job has ended
}

var (
	errSettled     = errors.New("the rejection is already settled")
	errHasWaiter   = fmt.Errorf("%w; Handled is only for a job that nobody waits for", ErrSaturated)
	errNotInCaller = fmt.Errorf("%w; a job cannot run in its caller while paused or with a serial key", ErrSaturated)
	errHandled     = fmt.Errorf("%w, which has handled it", ErrDiscarded)
)

// reject hands a saturated job to the policy, and refuses it unless the policy settles it.
func (s *submission) reject() (err error) {
	j := s.job
	r := &Rejection{s: *s, ctx: submitterContext{j.ctx, j.e, j}, view: j.view()}
	defer func() {
		switch s.ended = r.s.ended; {
		case !r.settled:
			r.settled = true
			err = s.refuse(err)
		case j.mode == inCaller:
			err = r.result
		default:
			err = nil
		}
	}()
	returned := false
	defer func() {
		if !returned {
			// Not j.catch: a settled job may already be running or ending elsewhere.
			p := newPanicError(recover())
			p.jobID, p.executor, err = j.id, j.e, p
			j.e.report(context.WithoutCancel(&r.ctx), r.view, p)
		}
	}()
	err = vetted(s.policy(&r.ctx, r))
	returned = true
	return err
}

// Job returns the job that did not fit.
func (r *Rejection) Job() Job { return r.view }

// Settled says whether an operation has succeeded.
func (r *Rejection) Settled() bool { return r.settled }

// begin locks the scheduler for an operation, or says why none is possible.
func (r *Rejection) begin() (*scheduler, *job, error) {
	j := r.s.job
	if r.settled {
		return nil, nil, errSettled
	}
	if err := r.s.caller.Err(); err != nil {
		return nil, nil, err
	}
	s := j.e.lockToPlace(j)
	if err := s.accepts(&r.s); err != nil {
		s.unlock()
		return nil, nil, j.e.refusalFor(err)
	}
	return s, j, nil
}

// waitOfTask returns the wait of the task that is submitting, unless Do has made one already.
func (r *Rejection) waitOfTask(s *scheduler, forRoom bool) *wait {
	if r.s.task == nil || r.s.background || r.s.job.mode == inCaller {
		return nil
	}
	w := newWait(r.s.task, r.s.job, nil)
	w.forRoom = forRoom
	s.loans.begin(w)
	return w
}

// RunInCaller runs the job now, on this goroutine. It holds no Worker, but passes through the
// whole chain, is counted, and delays termination. RunInCaller fails if the executor is paused or
// the job has a serial key.
func (r *Rejection) RunInCaller() error {
	s, j, err := r.begin()
	if err != nil {
		return err
	}
	if s.paused || j.keyed() {
		s.unlock()
		return j.e.refusalFor(errNotInCaller)
	}
	if r.settled, r.s.ended = true, true; j.trail != nil {
		j.trail.ranInCaller = true
	}
	var p permit
	if j.record != nil && j.record.route != nil {
		p = j.record.route.issue() // it counts against its name like any other
	}
	s.claim(j, p).byPolicy = true
	r.waitOfTask(s, false) // ends with the job
	s.unlock()
	r.result = j.runUnlessAbandoned()
	return nil
}

// Wait blocks until the job has a Worker or a place in the queue. It fails if ctx or the caller's
// own context ends first, or at shutdown. Blocked jobs go in the queue's order, and ahead of any
// newcomer.
func (r *Rejection) Wait(ctx context.Context) error {
	if ctx == nil {
		return errNilContext
	}
	s, j, err := r.begin()
	if err != nil {
		return err
	}
	g := s.gateOf(j)
	if r.settled = g.issuer.offer(j); r.settled {
		s.unlock()
		return nil
	}
	if group := j.group(); group != nil {
		if r.settled = group.overdraws(j); r.settled {
			g.enqueue(j)
			s.unlock()
			return nil
		}
	}
	if j.mode != inCaller {
		r.s.prepareToSleep(s)
		r.s.wait = r.waitOfTask(s, true)
	}
	g.block(j)
	s.unlock()
	return r.sleep(ctx)
}

func (r *Rejection) sleep(ctx context.Context) (err error) {
	s, j := &r.s, r.s.job
	var v verdict
	interruption := errGoexit // until awaitVerdict returns
	defer func() {
		if interruption != nil {
			v = s.stopBlocking(interruption)
		}
		if r.settled, err = v.err == nil, v.err; j.mode == inCaller {
			return
		}
		if s.wakeUp(); s.impatient {
			s.wait.abandon()
		} else {
			s.wait.finish(s.caller)
		}
	}()
	v, interruption = s.awaitVerdict(ctx)
	return nil
}

// stopBlocking takes the job back with the given error, unless a verdict got there first.
func (s *submission) stopBlocking(err error) verdict {
	sc := s.job.e.lock()
	if s.job.position == blocked {
		sc.withdraw(s.job)
		sc.wakeBlocked(s.job, err)
	}
	sc.unlock()
	return <-s.mailbox
}

// EvictOldest drops the job that has been queued longest at the lowest priority, with
// [ErrDiscarded], and gives this one its place. It fails with [ErrSaturated] if nothing is queued
// at this job's priority or below.
func (r *Rejection) EvictOldest() error {
	s, j, err := r.begin()
	if err != nil {
		return err
	}
	g := s.gateOf(j)
	if r.settled = g.issuer.offer(j); !r.settled {
		victim := g.queued.Lowest()
		if r.settled = victim != nil && victim.ticket.Priority <= j.ticket.Priority; !r.settled {
			s.unlock()
			return j.e.errSaturated
		}
		g.replace(victim, j, j.e.refusalFor(ErrDiscarded))
	}
	if j.mode == inCaller {
		s.unlock()
	} else {
		s.unlockAndEnd()
	}
	return nil
}

// Discard drops the job. Its waiter gets [ErrDiscarded]; Execute returns nil, and the error
// handler is told.
func (r *Rejection) Discard() error {
	s, j, err := r.begin()
	if err != nil {
		return err
	}
	s.unlock()
	r.settled = true
	r.result = r.s.end(verdict{Dropped, j.e.refusalFor(ErrDiscarded)})
	return nil
}

// Handled says that the policy has stored the job or sent it elsewhere. It counts as dropped here,
// and is not reported. Handled fails for a job with a waiter, whose [Job.Task] is nil.
func (r *Rejection) Handled() error {
	j := r.s.job
	switch {
	case r.settled:
		return errSettled
	case !j.unattended():
		return j.e.refusalFor(errHasWaiter)
	}
	r.settled = true
	j.marks |= quiet | handled
	r.result = r.s.end(verdict{Dropped, j.e.refusalFor(errHandled)})
	return nil
}

// waitForRoom is the policy of groups and timers.
func waitForRoom(ctx context.Context, r *Rejection) error { return r.Wait(ctx) }
