package executor

// A hold is a running job's right to run: a Worker, the loan of one, or a place in its caller. It
// is guarded by Executor.mu; worker and lender do not change while it has a job.
type hold struct {
	job      *job    // nil once the job has ended
	worker   *worker // nil for a job that runs in its caller
	lender   *hold   // set for a loan
	caller   *job    // for a guest, the task that waits for it
	since    instant
	depth    int           // how many loans lie between it and the Worker's own hold
	repaid   chan struct{} // closed at the end of a loan to another goroutine's Do
	searched uint64        // the latest of Executor.searches to come by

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
	if h.repaid != nil {
		close(h.repaid)
	}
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
	e.hostLocked(j, &hold{worker: lender.worker, lender: lender, caller: owner, depth: lender.depth + 1})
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
	loan, again, err := e.lendLocked(owner, wanted())
	e.unlock()
	if loan != nil {
		loan()
	}
	return again, err
}

// lendLocked returns a loan, if it has made one, as a function that returns when it is repaid.
func (e *Executor) lendLocked(owner, wanted *job) (loan func(), again <-chan struct{}, err error) {
	switch {
	case owner.position != running:
		return nil, nil, nil
	case wanted == nil || wanted.position == unplaced || wanted.position == reserved,
		wanted.position == running && e.factory != nil: // it is queued again if its Worker fails
		return nil, e.nextStirLocked(), nil
	case !wanted.waiting():
		return nil, nil, nil
	case wanted.wantsOnlyRoom() && owner.hold.depth >= maxLoanDepth:
		return nil, lookAgain, e.overdrawLocked(wanted)
	}
	switch found, roomSeeker := e.circleLocked(owner, wanted); {
	case roomSeeker != nil:
		return nil, lookAgain, e.overdrawLocked(roomSeeker)
	case found:
		return nil, nil, errOwnKey
	}
	j := wanted
	if j.keyed() {
		key := j.details.seat.turn.key
		j, key.awaited = key.waiting.front(), true
	}
	if !e.loanLocked(owner, j) {
		return nil, e.nextStirLocked(), nil
	}
	return j.beginLoanLocked(j == wanted), lookAgain, nil
}

// beginLoanLocked returns what the lender must do until j has run.
func (j *job) beginLoanLocked(lendersOwn bool) func() {
	if j.mode != borrowing {
		return func() { _ = j.run() } // the error goes to the job's waiter or the error handler
	}
	j.grant()
	if lendersOwn {
		return nil // its Do goes on to run it
	}
	repaid := make(chan struct{})
	j.hold.repaid = repaid
	return func() { <-repaid }
}

// nextStirLocked returns the channel that stirLendersLocked will close.
func (e *Executor) nextStirLocked() <-chan struct{} {
	if e.lendersStirred == nil {
		e.lendersStirred = make(chan struct{})
	}
	return e.lendersStirred
}

func (e *Executor) stirLendersLocked() {
	if e.lendersStirred != nil {
		close(e.lendersStirred)
		e.lendersStirred = nil
	}
}
