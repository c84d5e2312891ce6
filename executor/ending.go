package executor

import (
	"errors"
	"runtime"
)

// run runs a job that holds a Worker (or a place in its caller), and ends it.
func (j *job) run() (err error) {
	j.lockWorker()
	if j.abandoned() {
		err = j.cancellation()
		j.end(Canceled, err)
		return err
	}
	defer func() {
		var outcome Outcome
		outcome, err = j.judge(err)
		j.end(outcome, err)
	}()
	c := &j.e.chain
	if c.timed {
		j.trail.started = j.e.now()
	}
	returned := false
	defer j.catch(&returned, &err)
	if c.handler == nil {
		err = vetted(j.task(j))
	} else {
		err = c.handler(j, j.view())
	}
	returned = true
	return err
}

// lockWorker takes the lock of j's Worker. A job on a loan runs under its lender's.
func (j *job) lockWorker() {
	if h := j.hold; h.primary() {
		h.worker.mu.Lock()
	}
}

// judge turns what the chain returned into the job's outcome and its caller's error.
func (j *job) judge(err error) (Outcome, error) {
	if j.e.chain.handler != nil {
		j.trail.over.Store(true)
		if j.trail.runs.Load() == 0 {
			if err = j.notRun(err); errors.Is(err, ErrRejected) {
				return Rejected, err
			}
			return Canceled, err
		}
	}
	switch {
	case err == nil:
		return Succeeded, nil
	case j.panickedWith(err):
		return Panicked, afterStart(err)
	}
	return Failed, afterStart(err)
}

// refuse ends a job that was never accepted, and returns the error for its submitter.
func (j *job) refuse(cause error) error {
	j.quiet = j.mode == detached
	if j.trail != nil {
		j.trail.refused = true
	}
	outcome, err := Rejected, error(nil)
	if caller := j.ctx; caller.Err() != nil {
		outcome, err = Canceled, j.e.cancellationOf(caller)
	} else {
		err = j.e.refusalFor(cause)
	}
	j.end(outcome, err)
	return err
}

func (j *job) endCanceled() { j.end(Canceled, j.cancellation()) }

// cancellation is the error of an abandoned job. Its own context may lag behind its caller's.
func (j *job) cancellation() error {
	if j.ctx.Err() != nil {
		return j.e.cancellationOf(j.ctx)
	}
	return j.e.cancellationOf(j)
}

func dropAll(jobs []*job, err error) {
	forEach(0, len(jobs), func(i int) { jobs[i].end(Dropped, err) })
}

// end is the one way in which a job ends. The steps are deferred so that each is taken even if a
// hook ends the goroutine: Done hooks, error handler, then the count, the Worker and the waiter.
func (j *job) end(outcome Outcome, err error) {
	j.closeScope()
	if j.mode == attached {
		j.waiter.receiver.settle(j, err)
	}
	defer j.release(outcome, err)
	if err != nil && j.unattended() && !j.quiet && !j.panickedWith(err) {
		defer j.report(err)
	}
	if j.e.chain.timed && !j.late {
		j.runDoneHooks(outcome, err)
	}
}

func (j *job) release(outcome Outcome, err error) {
	e := j.e
	e.mu.Lock()
	e.outcomes[outcome]++
	if !j.late {
		e.finished++
	}
	j.position, j.task = ended, nil
	handedToCaller := false
	if h := j.hold; h != nil {
		e.active--
		e.leaveKeyLocked(j)
		ownGoroutine := h.primary() && j.mode != borrowing
		if w := e.vacateLocked(h); w != nil {
			w.mu.Unlock()
			if next := e.reuseLocked(w, ownGoroutine); next != nil {
				w.following = next
			}
			handedToCaller = j.mode == borrowing && w.hold.job != nil && w.hold.job.mode == borrowing
		}
	}
	j.releaseWaiterLocked(err)
	e.unlock()
	if handedToCaller {
		// Let the new holder run. Otherwise this caller's next job queues behind it, and all the
		// callers end up taking turns to sleep.
		runtime.Gosched()
	}
}

func (j *job) releaseWaiterLocked(err error) {
	switch j.mode {
	case detached:
	case attached:
		j.waiter.receiver.releaseLocked()
		if g := j.group(); g != nil {
			g.countEndingLocked()
		}
		j.waiter.task = nil
	case borrowing:
		if j.mailbox != nil {
			j.mailbox <- verdict{ended: true, err: err}
		}
	}
}
