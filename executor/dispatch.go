package executor

// dispatchLocked sees to it that every job that could run has a Worker, or has one on the way.
func (e *Executor) dispatchLocked() {
	for {
		e.growLocked()
		e.unblockLocked()
		e.sendScoutLocked()
		if !e.intakeOpen || e.intakeAttendedLocked() {
			return
		}
		e.closeIntakeLocked() // and look again, at the jobs that were in it
	}
}

// growLocked starts Workers for a backlog that built up while they could not be started.
func (e *Executor) growLocked() {
	target := max(e.limits.Core, 1)
	if e.eagerGrowth {
		target = e.limits.Max
	}
	for e.control.workers() < target && e.runnableLocked() > e.idle.len &&
		(!e.factoryFailing || e.control.workers() == 0) {
		e.startLocked(e.frontLocked(), e.hireLocked())
	}
}

// unblockLocked places the jobs of blocked submitters while they fit. A newcomer therefore never
// finds room that they could have used.
func (e *Executor) unblockLocked() {
	for e.blocked.len > 0 {
		j := e.blocked.peek(false)
		if e.roomLocked() > 0 {
			// A slot, unlike a Worker, is of use to a job that waits for its serial key.
			if oldest := e.blocked.oldest(); j == nil || !e.keyAllowsLocked(oldest) && oldest.priority() >= j.priority() {
				j = oldest
			}
		}
		if j == nil || !e.placeLocked(j) {
			return
		}
	}
}

// sendScoutLocked wakes one idle Worker if jobs are waiting. If more are left when it has taken
// one, it wakes the next, so short jobs are not spread over Workers that they do not need.
func (e *Executor) sendScoutLocked() {
	for e.scout == nil && e.idle.len > 0 && e.runnableLocked() > 0 {
		if w := e.idle.back(); w.ready {
			e.scout = w
			w.signal()
		} else {
			e.startLocked(e.frontLocked(), e.takeIdleLocked())
		}
	}
}

// handOutLocked gives queued jobs to idle Workers now, without waiting for the scout.
func (e *Executor) handOutLocked() {
	for e.idle.len > 0 && e.runnableLocked() > 0 {
		e.startLocked(e.frontLocked(), e.takeIdleLocked())
	}
}

// frontLocked returns the queued job whose turn it is, or nil if none is runnable.
func (e *Executor) frontLocked() *job { return e.queue.peek(e.standingLocked()) }

// nextLocked returns the job that a free Worker should take, if any.
func (e *Executor) nextLocked() *job {
	if e.paused {
		return nil
	}
	if e.queue.len == 0 {
		e.collectIntakeLocked()
	}
	if j := e.frontLocked(); j != nil {
		return j
	}
	return e.blocked.peek(false)
}

// startLocked gives j to w, and tells whoever is to run it.
func (e *Executor) startLocked(j *job, w *worker) {
	e.claimLocked(j, &w.hold)
	switch {
	case !w.ready:
		j.position, w.handed = reserved, j
		e.watchLocked(j)
	case j.mode == borrowing:
		j.grant()
	default:
		w.handed = j
		w.signal()
	}
}

// claimLocked makes j a running job.
func (e *Executor) claimLocked(j *job, h *hold) {
	e.advanceLocked(j)
	e.takeKeyLocked(j)
	h.job, h.since = j, e.coarseNowLocked()
	j.hold, j.position = h, running
	e.active++
}

// unclaimLocked takes back the job that w was handed and has not begun.
func (e *Executor) unclaimLocked(w *worker) {
	j := w.handed
	if j.position == reserved {
		e.unwatchLocked(j)
	}
	w.handed, w.hold.job, j.hold, j.position = nil, nil, nil, unplaced
	e.active--
}
