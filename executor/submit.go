package executor

import (
	"cmp"
	"context"
)

// Execute submits t to run on a Worker's goroutine, and returns once it is accepted. The job keeps
// ctx's values but outlives it: ctx limits admission only. If the job fails or is dropped later,
// the error handler is told.
func (e *Executor) Execute(ctx context.Context, t Task, opts ...TaskOption) error {
	j, err := e.newJob(ctx, detached, t, opts)
	if err != nil {
		return err
	}
	return e.submit(j, e.rejection)
}

// sealedBit is set in Executor.submitted once shutdown has left no work. Later jobs skip the chain.
const sealedBit = 1 << 63

// submit takes a new job as far as a Worker or the queue. If it returns an error the job has ended.
func (e *Executor) submit(j *job, policy RejectionPolicy) error {
	n := e.submitted.Add(1)
	if j.id = n &^ sealedBit; n != j.id {
		j.late = true
		return j.refuse(ErrShutdown)
	}
	if len(e.chain.layers) > 0 {
		if err := j.admit(); err != nil {
			return err
		}
	}
	caller := j.ctx
	if err := caller.Err(); err != nil {
		return j.refuse(err)
	}
	j.ctx = j.inherited()
	if j.streams() {
		j.markWaiting()
		if e.intake.push(j) {
			return nil
		}
	}
	placed, err := e.place(caller, j)
	if placed {
		return nil
	}
	j.ctx = caller
	if err != nil || policy == nil {
		return j.refuse(cmp.Or(err, e.errSaturated))
	}
	return j.reject(policy)
}

// place offers j to the executor. Neither placed nor an error means saturated.
func (e *Executor) place(caller context.Context, j *job) (placed bool, err error) {
	streams := j.streams()
	e.lockFor(j)
	if err := e.acceptsLocked(caller, j); err != nil {
		e.unlock()
		return false, err
	}
	var victim *job
	if placed = j.mode == borrowing && e.borrowLocked(j) || e.placeLocked(j); !placed {
		victim = e.victimLocked(j)
		placed = e.replaceLocked(victim, j)
	}
	if j.mode == borrowing && j.position != running {
		j.mailbox = e.newMailbox()
	}
	if placed && streams {
		e.sendScoutLocked()
		e.openIntakeLocked()
	}
	e.unlock()
	if victim != nil {
		j.displace(victim, e.errShed)
	}
	return placed, nil
}

// lockFor locks the executor in order to place j.
func (e *Executor) lockFor(j *job) {
	if j.streams() {
		e.mu.Lock()
		e.closeIntakeLocked()
	} else {
		e.lock()
	}
}

// acceptsLocked says why j cannot be taken at all, if so.
func (e *Executor) acceptsLocked(caller context.Context, j *job) error {
	if state := e.control.state(); state != Running {
		if state > ShuttingDown || !j.finishesWorkOf(j.submitterIn(caller)) {
			return ErrShutdown
		}
		j.draining = true
	}
	if j.mode == borrowing && j.waiter != nil {
		if found, roomSeeker := e.circleLocked(j.waiter.task, j); found && roomSeeker == nil {
			return errOwnKey
		}
	}
	return nil
}

// finishesWorkOf says whether j, submitted during shutdown, is needed by a task that is still
// running. A job accepted that way cannot Execute another, so a task that resubmits itself ends.
func (j *job) finishesWorkOf(owner *job) bool {
	return owner != nil && owner.position == running && (j.mode != detached || !owner.draining)
}

// displace ends the job whose slot j has taken. A caller of Do may be given a Worker at any moment,
// so it must not be held up in another job's hooks.
func (j *job) displace(victim *job, err error) {
	if j.mode == borrowing {
		go victim.end(Dropped, err)
	} else {
		victim.end(Dropped, err)
	}
}

// replaceLocked gives victim's slot to j, if there is a victim. The caller ends the victim.
func (e *Executor) replaceLocked(victim, j *job) bool {
	if victim == nil {
		return false
	}
	e.withdrawLocked(victim)
	e.enqueueLocked(j)
	return true
}
