package executor

// A hold is a running job's right to run: a Worker, the loan of one, or a place in its caller. It
// is guarded by Executor.mu; worker and lender do not change while it has a job.
type hold struct {
	job    *job    // nil once the job has ended
	worker *worker // nil for a job that runs in its caller
	lender *hold   // set for a loan
	caller *job    // for a guest, the task that waits for it
	since  instant

	lent      bool // a job is running on a loan from this hold
	contended bool // and another would like to
	node      node[hold]
}

// primary says whether this is the Worker's own hold.
func (h *hold) primary() bool { return h.worker != nil && h.lender == nil }

func (h *hold) busy() bool { return h.job != nil || h.lent }

// hostLocked starts j without a Worker of its own.
func (e *Executor) hostLocked(j *job, h *hold) {
	h.node.item = h
	e.guests.pushBack(&h.node)
	e.claimLocked(j, h)
}

// vacateLocked ends a job's hold, and returns its Worker if that is now free. A task may return
// while a goroutine of its own still runs a job on its loan; then that job frees the Worker.
func (e *Executor) vacateLocked(h *hold) *worker {
	h.job.hold, h.job = nil, nil
	if !h.primary() {
		e.guests.remove(&h.node)
	}
	for ; !h.busy(); h = h.lender {
		if h.lender == nil {
			return h.worker
		}
		h.lender.lent = false
		if h.lender.contended {
			h.lender.contended = false
			e.stirLendersLocked()
		}
	}
	return nil
}

// lenderFor returns the hold on a Worker that stands idle while owner waits, if there is one.
func lenderFor(owner *job) *hold {
	for owner != nil && owner.position == running {
		if owner.hold.worker != nil {
			return owner.hold
		}
		owner = owner.hold.caller
	}
	return nil
}

// loanLocked starts j on the Worker of owner, which waits for it, if that Worker can be had.
func (e *Executor) loanLocked(owner, j *job) bool {
	lender := lenderFor(owner)
	switch {
	case lender == nil || e.paused || !e.keyAllowsLocked(j):
		return false
	case lender.lent:
		lender.contended = true
		return false
	}
	lender.lent = true
	e.hostLocked(j, &hold{worker: lender.worker, lender: lender, caller: owner})
	return true
}

// borrowLocked starts a nested Do on its caller's own Worker.
func (e *Executor) borrowLocked(j *job) bool {
	return j.waiter != nil && e.loanLocked(j.waiter.task, j)
}

// lookAgain is the channel of a lender that need not wait.
var lookAgain = endedScope.Done()

// lend is called by whoever is about to wait for a job. If the waiter is a running task, owner, that
// job is run on its Worker; or else the job that is ahead of it at its serial key. wanted is called
// under the lock, to name the job. The channel is closed when it is worth calling lend again.
func (e *Executor) lend(owner *job, wanted func() *job) (<-chan struct{}, error) {
	if owner == nil {
		return nil, nil
	}
	e.lock()
	inline, again, err := e.lendLocked(owner, wanted())
	e.unlock()
	if inline != nil {
		_ = inline.run() // the error has gone to the job's waiter or the error handler
	}
	return again, err
}

func (e *Executor) lendLocked(owner, j *job) (inline *job, again <-chan struct{}, err error) {
	if owner.position != running || j != nil && j.position >= running {
		return nil, nil, nil
	}
	if j != nil && j.waiting() {
		if e.holdsKeyLocked(owner, j) {
			return nil, nil, errOwnKey
		}
		if j.keyed() {
			key := j.details.seat.turn.key
			j, key.awaited = key.waiting.front(), true
		}
		if e.loanLocked(owner, j) {
			if j.mode != borrowing {
				return j, lookAgain, nil
			}
			j.grant()
			return nil, lookAgain, nil
		}
	}
	if e.lendersStirred == nil {
		e.lendersStirred = make(chan struct{})
	}
	return nil, e.lendersStirred, nil
}

func (e *Executor) stirLendersLocked() {
	if e.lendersStirred != nil {
		close(e.lendersStirred)
		e.lendersStirred = nil
	}
}

// holdsKeyLocked says whether j's serial key is held by owner, or by a task that waits for owner.
func (e *Executor) holdsKeyLocked(owner, j *job) bool {
	if !j.keyed() {
		return false
	}
	// Tasks can wait for one another's futures in a circle, so the walk is bounded.
	for steps := e.active; steps > 0 && owner != nil && owner.position == running; steps-- {
		switch {
		case owner.keyed() && owner.details.key == j.details.key:
			return true
		case owner.hold.caller != nil:
			owner = owner.hold.caller
		case owner.mode != detached:
			owner = owner.awaitedBy()
		default:
			return false
		}
	}
	return false
}
