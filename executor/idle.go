package executor

// restLocked makes w idle.
func (e *Executor) restLocked(w *worker) {
	w.resting, w.idleSince = true, 0
	if e.limits.Max > e.limits.Core || e.limits.CoreTimeout {
		w.idleSince = e.now()
	}
	if w.ready {
		e.idle.pushBack(&w.idleNode)
	} else {
		e.idle.pushFront(&w.idleNode) // the last resort, until its factory has set up
	}
}

// reseatLocked moves w, if it is idle, to where it belongs now that its readiness has changed.
func (e *Executor) reseatLocked(w *worker) {
	if w.resting {
		e.endRestLocked(w)
		e.restLocked(w)
	}
}

// endRestLocked takes w off the idle list, if it is on it.
func (e *Executor) endRestLocked(w *worker) {
	if !w.resting {
		return
	}
	w.resting = false
	e.idle.remove(&w.idleNode)
	if e.scout == w {
		e.scout = nil
	}
}

// takeIdleLocked returns the most recently idle Worker, so that the surplus can expire.
func (e *Executor) takeIdleLocked() *worker {
	w := e.idle.back()
	e.endRestLocked(w)
	return w
}

// retireIdleLocked retires idle Workers, the longest idle first, until at most keep Workers are left.
func (e *Executor) retireIdleLocked(keep int) {
	for e.idle.len > 0 && e.control.workers() > keep {
		e.retireLocked(e.idle.front())
	}
}

// expiringLocked returns the Worker that the keep-alive would retire next, if any.
func (e *Executor) expiringLocked() *worker {
	workers := e.control.workers()
	if workers <= e.limits.Core && !e.limits.CoreTimeout || workers == 1 && e.queue.len > 0 {
		return nil
	}
	return e.idle.front()
}

// armKeepAliveLocked sets the one timer that serves all idle Workers.
func (e *Executor) armKeepAliveLocked() {
	if w := e.expiringLocked(); w != nil {
		e.keepAliveAlarm.set(e.limits.KeepAlive - (e.now() - w.idleSince))
	}
}

// restartKeepAliveLocked follows a change of limits. A Worker that could not expire when it fell
// idle did not read the clock, so its keep-alive starts now.
func (e *Executor) restartKeepAliveLocked() {
	e.keepAliveAlarm.stop()
	now := e.now()
	for w := range e.idle.all {
		if w.idleSince == 0 {
			w.idleSince = now
		}
	}
}

func (e *Executor) expireIdle() {
	e.lock()
	defer e.unlock()
	e.keepAliveAlarm.armed = false
	now := e.now()
	for w := e.expiringLocked(); w != nil && now-w.idleSince >= e.limits.KeepAlive; w = e.expiringLocked() {
		e.retireLocked(w)
	}
}
