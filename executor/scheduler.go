package executor

import (
	"github.com/penstock-go/penstock/internal/container"
	"github.com/penstock-go/penstock/internal/queue"
)

// The locking rule. One lock guards the scheduler and its parts, and their methods all need it.
// They are reached through Executor.lock, or its variants in fastpath.go, and left through
// scheduler.unlock. No task or hook runs under it. A Worker's lock, the intake's and a Future's are
// leaves: each may be taken under this one, and nothing is taken under them.

// The scheduler decides when each job runs. Each of its parts owns its fields.
type scheduler struct {
	e *Executor

	fastPath // the lock, and the ways around it
	lifecycle

	// Every job writes these, so they are next to one another.
	stirred bool // settle must look beyond the pool's queue
	tally   tally
	records records
	queue   queue.Queue[*job]
	pool    workerPool

	limits     Limits
	paused     bool
	hasTenants bool

	limiter   limiter
	parking   parking
	loans     loans
	watches   watches
	durations durations
	schedules container.List[Schedule]

	orphans      int                  // subtasks whose task has ended
	subtaskGates container.List[gate] // those at which a job waits
	touched      container.List[gate] // where something has changed since the lock was taken
	dismissed    []dismissal          // to be ended once the lock is released
	review       alarm                // for whatever a gate must do at a later time
}

// A tally counts jobs by where they are.
type tally struct {
	active, queued, blocked, deferred int
	inBackground                      int    // goroutines of Defer
	finished                          uint64 // of the jobs submitted before the seal
	outcomes                          [Canceled + 1]uint64
}

func (s *scheduler) init(e *Executor, settings *settings) {
	s.e, s.limits = e, settings.limits
	s.lifecycle.init()
	s.records.init(e)
	s.pool.init(s)
	s.limiter.init(s, settings)
	s.parking.s, s.loans.s = s, s
	s.review.ring, s.stirred = e.reviewGates, true
}

// settled says that settle has nothing to do.
func (s *scheduler) settled() bool {
	return !s.stirred && s.tally.blocked+s.parking.parked == 0 && (s.tally.queued == 0 || s.pool.attended())
}

// settle acts on whatever has changed. Since unlock always calls it, no path can forget a wake-up.
func (s *scheduler) settle() {
	for {
		if s.pool.gate.hasWaiters() {
			s.pool.gate.dispatch()
		}
		if !s.stirred {
			return
		}
		if g := s.touched.Front(); g != nil {
			s.touched.Remove(&g.touchedNode)
			g.dispatch()
		} else if s.loans.hasNews() {
			s.loans.step()
		} else {
			break
		}
	}
	expires, running := s.pool.watchIdle(), s.state() == Running
	if s.stirred = expires || !running || s.dismissed != nil; !running {
		s.tryTerminate()
	}
}

// gateFor says where j waits, on a pool with no size, if it cannot start. submitter is the task that submitted it, if any.
// Nil means that it needs no permit.
func (s *scheduler) gateFor(j, submitter *job, inTask bool) *gate {
	if j.mode == detached {
		return &s.pool.gate
	}
	if submitter != nil && submitter.position == running && submitter.record.ownsSubtasks {
		if j.mode == inCaller || s.orphans < s.limiter.ceiling {
			return s.subtaskGateFor(j, submitter.record)
		}
	}
	if j.mode == inCaller {
		return s.limiter.gateFor(j, inTask)
	}
	return &s.pool.gate
}

// gates yields the pool's gate and every other at which a job waits.
func (s *scheduler) gates(yield func(*gate) bool) {
	if !yield(&s.pool.gate) {
		return
	}
	for _, gates := range []*roster{&s.limiter.waitedAt, &s.subtaskGates} {
		for g := range gates.All {
			if !yield(g) {
				return
			}
		}
	}
}

func (s *scheduler) touchAll() {
	for g := range s.gates {
		g.touch()
	}
}

func (e *Executor) reviewGates() {
	s, now := e.lock(), e.now()
	s.review.rang()
	for g := range s.gates {
		if g.reviewAt > now {
			s.review.ringBy(g.reviewAt, now)
		} else if g.reviewAt != 0 {
			g.reviewAt = 0
			g.touch()
		}
	}
	s.unlockAndEnd()
}

// runnable says whether j could start now, given a permit.
func (s *scheduler) runnable(j *job) bool {
	return !s.paused && (!j.keyed() || s.queue.Eligible(j, &j.ticket))
}

// withdraw takes back a job that waits at a gate, and says whether j was one. It is then the
// caller's to end.
func (s *scheduler) withdraw(j *job) bool {
	if !j.waiting() {
		return false
	}
	s.gateOf(j).remove(j)
	s.leaveKey(j)
	return true
}

func (s *scheduler) gateOf(j *job) *gate {
	if j.record != nil && j.record.waitsAt != nil {
		return j.record.waitsAt
	}
	return &s.pool.gate
}

func (s *scheduler) leaveKey(j *job) {
	if !j.keyed() {
		return
	}
	if next := s.queue.Finish(j, j.Ticket()); next != nil {
		s.gateOf(next).touch()
		s.loans.keyFreed(j.ticket.Key)
	}
}

// A dismissal is the ending of a job that was taken out of a queue.
type dismissal struct {
	job *job
	verdict
}

// dismiss ends a queued job. A caller of Do is told to end its own.
func (s *scheduler) dismiss(j *job, outcome Outcome, err error) {
	if g := s.gateOf(j); outcome == Canceled && j.ticket.Sheddable {
		g.shedder.trend.Left(s.e.now(), g.issuer.issued())
	}
	s.withdraw(j)
	j.position = ending
	if v := (verdict{outcome, err}); j.mode == inCaller {
		j.record.tell(v)
	} else {
		s.dismissed, s.stirred = append(s.dismissed, dismissal{j, v}), true
	}
}

// unlockAndEnd is unlock for a caller that can spare the time to end the jobs that it dismissed.
func (s *scheduler) unlockAndEnd() {
	dismissed := s.unlockKeepingDismissed()
	if len(dismissed) > 0 && !s.e.chain.recovers && s.e.hooksCouldWaitForCaller(dismissed[0].job) {
		go endAll(dismissed)
	} else {
		endAll(dismissed)
	}
}

// unlock releases the lock, once everything is settled.
func (s *scheduler) unlock() {
	if s.settled() && (!s.intakeOpen || s.intakeAttended()) {
		s.mu.Unlock()
	} else if dismissed := s.unlockKeepingDismissed(); dismissed != nil {
		go endAll(dismissed)
	}
}
