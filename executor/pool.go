package executor

import "github.com/penstock-go/penstock/internal/container"

// The workerPool issues Workers as permits, by the placement rules of ThreadPoolExecutor.
//
// Idle Workers are woken one at a time, so that short jobs are not spread over Workers that they do
// not need, and a factory takes a while to set one up. So a job can be in the queue while its Worker
// is on the way. Such a pair counts as a running job: the Worker is not spare, and the job is not
// part of the backlog.
type workerPool struct {
	s *scheduler

	size     int
	idle     container.List[worker] // the most recently idle at the back
	waking   *worker                // the idle Worker that has been woken to look at the queue
	starting int                    // Workers whose factory is setting up
	gate     gate

	largest        int
	lastID         int
	goroutines     int  // until their factory has returned
	factoryFailing bool // no Worker is started for the backlog until someone asks again
	dissolved      bool
	keepAlive      alarm
}

func (p *workerPool) init(s *scheduler) {
	p.s = s
	p.gate.init(s, p, nil)
	p.keepAlive.ring = s.e.expireIdle
}

// runnable is how many queued jobs could start now.
func (p *workerPool) runnable() int {
	if p.s.paused {
		return 0
	}
	return p.gate.queued.Eligible()
}

func (p *workerPool) free() int    { return p.idle.Len() + p.starting }
func (p *workerPool) issued() int  { return p.size - p.free() }
func (p *workerPool) spare() int   { return max(p.free()-p.runnable(), 0) }
func (p *workerPool) backlog() int { return p.gate.queued.Len() - min(p.free(), p.runnable()) }
func (p *workerPool) room() int    { return p.s.limits.Queue - p.backlog() }

func (p *workerPool) offer(j *job) bool { return p.place(j, j.streams()) }

// place applies the placement rules. A patient job may wait in the queue for a Worker to wake.
func (p *workerPool) place(j *job, patient bool) bool {
	s := p.s
	runnable := s.runnable(j)
	switch {
	case runnable && p.size < max(s.limits.Core, 1):
		p.hireFor(j)
	case runnable && p.idle.Len() > p.runnable() && (!patient || p.idle.Len() == p.size && p.waking == nil):
		s.start(j, p.takeIdle())
	case runnable && p.spare() > 0:
		p.gate.enqueue(j)
	case runnable && p.gate.parked.Len() > 0 && s.parking.reclaim(&p.gate, p.room() <= 0):
		return j.position != unplaced && j.position != blocked || p.place(j, patient)
	case runnable && p.size < s.limits.Max && (s.e.eagerGrowth || p.room() <= 0):
		p.hireFor(j)
	case p.room() > 0:
		p.gate.enqueue(j)
	default:
		return false
	}
	return true
}

func (p *workerPool) hireFor(j *job) {
	w := p.hire()
	if p.s.e.factory == nil {
		p.s.start(j, p.permitOf(w))
		return
	}
	if j.position != queued {
		p.gate.enqueue(j)
	}
	w.hiredFor = j
	p.setUp(w)
}

// fill starts Workers for a backlog that built up while they could not be started, and wakes one
// idle Worker. If jobs are left when that one has taken its own, it wakes the next.
func (p *workerPool) fill() {
	for p.size < p.target() && p.runnable() > p.free() && (!p.factoryFailing || p.size == 0) {
		p.hireFor(p.gate.next())
	}
	for p.waking == nil && p.idle.Len() > 0 && p.runnable() > 0 {
		if w := p.idle.Back(); w.launched && !w.occupied {
			p.waking = w
			w.post(nil)
		} else {
			p.s.start(p.gate.next(), p.takeIdle())
		}
	}
}

// attended says that the queue needs nothing of fill, and holds nothing to shed.
func (p *workerPool) attended() bool {
	return (p.waking != nil || p.idle.Len() == 0) && p.size >= p.target() && p.gate.queued.Sheddable() == 0
}

// target is how many Workers there should be while jobs wait.
func (p *workerPool) target() int {
	if p.s.e.eagerGrowth {
		return p.s.limits.Max
	}
	return max(p.s.limits.Core, 1)
}

// handOut gives queued jobs to idle Workers now, without waiting for them to wake.
func (p *workerPool) handOut() {
	for p.idle.Len() > 0 && p.runnable() > 0 {
		p.s.start(p.gate.next(), p.takeIdle())
	}
}

func (p *workerPool) reissue(overdraw bool) (permit, bool) {
	switch {
	case p.idle.Len() > 0:
		return p.takeIdle(), true
	case overdraw || p.size < p.s.limits.Max:
		return p.permitOf(p.hire()), true
	}
	return permit{}, false
}

func (p *workerPool) release(pm permit) { p.reuse(pm.worker, false) }

// reuse finds what is next for a Worker that has no job: another job, idleness or retirement. If
// the Worker's own goroutine asks, a job that it is to run is left in w.following.
func (p *workerPool) reuse(w *worker, ownGoroutine bool) {
	s := p.s
	if p.gate.returning.Len() > 0 {
		p.gate.releasedAt = s.e.now()
	}
	if p.size > s.limits.Max || p.dissolved {
		p.retire(w)
		return
	}
	if r := p.gate.returning.Front(); r != nil {
		s.receive(r, p.permitOf(w))
		return
	}
	var j *job
	if s.tally.queued+s.tally.blocked > 0 {
		j = p.gate.next()
	}
	switch {
	case j == nil && s.state() != Running:
		p.retire(w)
	case !w.launched && s.e.factory != nil:
		p.setUp(w)
	case j == nil:
		p.rest(w)
	case ownGoroutine && j.mode != inCaller:
		s.claim(j, p.permitOf(w)).runner, w.occupied, w.following = w, true, j
	default:
		s.start(j, p.permitOf(w))
	}
}

// vacate is called on w's goroutine when the job that it ran has ended, with that job's permit. It
// reports whether it has dealt with the permit.
func (p *workerPool) vacate(w *worker, pm permit, exiting bool) bool {
	if w.occupied = false; exiting {
		w.launched = false
	} else if pm.worker == w {
		p.reuse(w, true)
		return true
	}
	return false
}

func (p *workerPool) permitOf(w *worker) permit { return permit{&p.gate, w} }

// canRunOn says whether w's own goroutine can run a job now. If not, another stands in for it.
func (p *workerPool) canRunOn(w *worker) bool {
	return !w.occupied && (w.launched || p.s.e.factory == nil)
}

func (p *workerPool) hand(r *record, w *worker) {
	r.runner, w.occupied = w, true
	if w.post(r.job); !w.launched {
		p.launch(w)
	}
}

// hire adds a Worker. It gets its goroutine when it needs one.
func (p *workerPool) hire() *worker {
	p.size++
	p.largest = max(p.largest, p.size)
	p.lastID++
	return newWorker(p.s.e, p.lastID)
}

func (p *workerPool) retire(w *worker) {
	p.wake(w)
	p.size--
	w.dismiss()
}

// rest makes w idle.
func (p *workerPool) rest(w *worker) {
	w.idleSince = 0
	if p.elastic() {
		w.idleSince = p.s.e.now()
	}
	p.idle.PushBack(w, &w.idleNode)
}

// wake takes w off the idle list, if it is on it.
func (p *workerPool) wake(w *worker) {
	if p.idle.Remove(&w.idleNode); p.waking == w {
		p.waking = nil
	}
}

// takeIdle takes the most recently idle Worker, so that the surplus can expire.
func (p *workerPool) takeIdle() permit {
	w := p.idle.Back()
	p.wake(w)
	return p.permitOf(w)
}
