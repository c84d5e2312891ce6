package executor

// placeLocked applies the placement rules to a new or blocked job. False means saturated.
func (e *Executor) placeLocked(j *job) bool {
	runnable := !e.paused && e.keyAllowsLocked(j)
	workers, room := e.control.workers(), e.roomLocked() > 0
	switch {
	case runnable && workers < max(e.limits.Core, 1):
		e.startLocked(j, e.hireLocked())
	case runnable && e.spareLocked() > 0 && j.streams():
		e.enqueueLocked(j) // the scout will come for it
	case runnable && e.spareLocked() > 0:
		e.startLocked(j, e.takeIdleLocked())
	case runnable && workers < e.limits.Max && (e.eagerGrowth || !room):
		e.startLocked(j, e.hireLocked())
	case room:
		e.enqueueLocked(j)
	default:
		return false
	}
	return true
}

// vacanciesLocked is how many more streamed jobs placeLocked would certainly put at the end of the
// queue. Only a change made under lock can lower it.
func (e *Executor) vacanciesLocked() int {
	state, workers := e.control.load()
	switch {
	case state != Running || e.paused || e.blocked.len > 0 || !e.queue.plain(),
		workers < max(e.limits.Core, 1) || workers > e.limits.Max:
		return 0
	case e.eagerGrowth && workers < e.limits.Max:
		return e.spareLocked()
	}
	return e.spareLocked() + min(e.roomLocked(), 2*maxCredit)
}

// runnableLocked is how many queued jobs could start now.
func (e *Executor) runnableLocked() int {
	if e.paused {
		return 0
	}
	return e.queue.runnable
}

// Workers are woken one at a time, so a job can be in the queue while the Worker that will take it
// is still idle. Such a pair counts as a running job: the Worker is not spare, and the job is not
// part of the backlog.

func (e *Executor) spareLocked() int   { return max(e.idle.len-e.runnableLocked(), 0) }
func (e *Executor) backlogLocked() int { return e.queue.len - min(e.idle.len, e.runnableLocked()) }
func (e *Executor) roomLocked() int    { return e.limits.Queue - e.backlogLocked() }

func (e *Executor) queueOf(j *job) *queue {
	if j.position == blocked {
		return &e.blocked
	}
	return &e.queue
}

func (e *Executor) enqueueLocked(j *job) {
	e.advanceLocked(j)
	j.position = queued
	j.markWaiting()
	if j.ranked {
		e.joinKeyLocked(j)
		if j.sheddable() {
			j.details.seat.since = e.now()
		}
	}
	e.queue.add(j)
	e.watchLocked(j)
}

func (e *Executor) blockLocked(j *job) {
	j.position = blocked
	j.markWaiting()
	e.joinKeyLocked(j)
	e.blocked.add(j)
}

// advanceLocked takes j out of the queue it waits in, if any, because its turn has come.
func (e *Executor) advanceLocked(j *job) {
	if !j.waiting() {
		return
	}
	if j.position == blocked {
		j.mailbox <- verdict{}
	}
	e.queueOf(j).spendTurn(j)
	e.dequeueLocked(j)
}

func (e *Executor) dequeueLocked(j *job) {
	e.queueOf(j).remove(j)
	if j.position == queued {
		e.unwatchLocked(j)
	} else if j.wantsOnlyRoom() && j.waiter != nil && j.group() == nil {
		j.waiter.task = nil
	}
	j.position = unplaced
}

// withdrawLocked takes back a job that has not started. If it returns true the job is the caller's
// to end.
func (e *Executor) withdrawLocked(j *job) bool {
	switch j.position {
	case blocked, queued:
		e.dequeueLocked(j)
		e.leaveKeyLocked(j)
	case reserved:
		w := j.hold.worker
		e.unclaimLocked(w)
		e.leaveKeyLocked(j)
		e.reuseLocked(w, false)
	default:
		return false
	}
	return true
}

// withdrawAllLocked empties a queue and returns its jobs in order.
func (e *Executor) withdrawAllLocked(q *queue) []*job {
	jobs := make([]*job, 0, q.len)
	for j := q.first(); j != nil; j = q.first() {
		q.spendTurn(j)
		e.withdrawLocked(j)
		jobs = append(jobs, j)
	}
	return jobs
}
