package executor

// retireIdle retires idle Workers, the longest idle first, until at most keep Workers are left.
func (p *workerPool) retireIdle(keep int) {
	for p.idle.Len() > 0 && p.size > keep {
		p.retire(p.idle.Front())
	}
}

// dissolve lets go the Workers of an executor that New could not finish.
func (p *workerPool) dissolve() {
	p.dissolved = true
	p.retireIdle(0)
}

// expiring returns the Worker that the keep-alive would retire next, if any.
func (p *workerPool) expiring() *worker {
	if l := &p.s.limits; p.size <= l.Core && !l.CoreTimeout || p.size == 1 && p.gate.queued.Len() > 0 {
		return nil
	}
	return p.idle.Front()
}

// watchIdle sets the one timer that serves all idle Workers. It reports whether any could ever expire.
func (p *workerPool) watchIdle() bool {
	if w := p.expiring(); w != nil && !p.keepAlive.isSet() {
		p.keepAlive.ringBy(later(w.idleSince, p.s.limits.KeepAlive), p.s.e.now())
	}
	return p.elastic()
}

func (p *workerPool) elastic() bool {
	return p.s.limits.Max > p.s.limits.Core || p.s.limits.CoreTimeout
}

// resize follows a change of limits. A Worker that could not expire when it fell idle did not read
// the clock, so its keep-alive starts now.
func (p *workerPool) resize() {
	p.factoryFailing = false
	p.retireIdle(p.s.limits.Max)
	p.keepAlive.stop()
	now := p.s.e.now()
	for w := range p.idle.All {
		if w.idleSince == 0 {
			w.idleSince = now
		}
	}
}

func (e *Executor) expireIdle() {
	s := e.lock()
	defer s.unlock()
	p, now := &s.pool, e.now()
	p.keepAlive.rang()
	for w := p.expiring(); w != nil && now-w.idleSince >= s.limits.KeepAlive; w = p.expiring() {
		p.retire(w)
	}
}
