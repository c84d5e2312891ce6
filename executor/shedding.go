package executor

// trackBacklogLocked notes since when the queue has not been empty, and sets the alarm for the
// Sheddable job that has waited longest.
func (e *Executor) trackBacklogLocked() {
	switch {
	case e.backlogLocked() == 0:
		e.backlogSince = 0
	case e.backlogSince == 0:
		e.backlogSince = e.now()
	}
	if e.queue.sheddableByAge.len > 0 && !e.shedAlarm.armed {
		e.shedAlarm.set(e.maxWait - (e.now() - e.queue.sheddableByAge.front().details.seat.since))
	}
}

// standingLocked says whether Sheddable jobs are now served newest first.
func (e *Executor) standingLocked() bool {
	return e.queue.sheddableByAge.len > 0 && e.backlogSince != 0 && e.now()-e.backlogSince >= e.standing
}

// shedOverdue ends the Sheddable jobs that have waited maxWait.
func (e *Executor) shedOverdue() {
	e.lock()
	e.shedAlarm.armed = false
	var overdue []*job
	now := e.now()
	for j := range e.queue.sheddableByAge.all {
		if now-j.details.seat.since < e.maxWait {
			break
		}
		e.withdrawLocked(j)
		overdue = append(overdue, j)
	}
	e.unlock()
	dropAll(overdue, e.errShed)
}

// victimLocked returns the Sheddable job, if any, that must give up its slot in a full queue to j.
func (e *Executor) victimLocked(j *job) *job {
	lowest := e.queue.shedding.top()
	if lowest == nil || lowest.priority > j.priority() {
		return nil
	}
	longest, own := lowest.crowded.top(), lowest.lanes.get(j.tenant())
	switch {
	case lowest.priority < j.priority() || own == nil || own.len < longest.len:
		return longest.oldestSheddable()
	case !j.sheddable() || !e.standingLocked():
		return nil
	case own.crowdedAt != 0:
		return own.oldestSheddable()
	case own.len == longest.len:
		return longest.oldestSheddable()
	}
	return nil
}
