package executor

import "sync/atomic"

// This file, with mutex.go and yield.go, holds the shortcuts that keep the scheduler's lock cheap.
// They decide nothing, and whoever calls Executor.lock sees no trace of them.
//
// The intake lets submitters queue plain jobs without the lock, which the Workers are using. When
// the next n such jobs would all go to the end of the pool's queue, it opens with a credit of n.
// Workers collect the jobs in batches, and lock closes it before anything can change that answer.

// cacheLine keeps apart the fields that different cores write.
type cacheLine [64]byte

type fastPath struct {
	// Written by submitters, without the scheduler's lock.
	_         cacheLine
	submitted atomic.Uint64 // the latest job's ID, and sealedBit
	intake    intake
	_         cacheLine

	mu         mutex
	intakeOpen bool
	spareBatch []*job
}

type intake struct {
	mu     mutex
	credit int
	jobs   []*job
}

// maxCredit bounds a batch, and with it the time that collecting holds the lock.
const maxCredit = 128

// lock returns the scheduler, locked and up to date: the intake is empty, and no Worker is idle
// while a job could run.
func (e *Executor) lock() *scheduler {
	s := &e.scheduler
	s.mu.Lock()
	if s.intakeOpen || s.tally.queued > 0 {
		s.closeIntake()
		s.pool.handOut()
	}
	return s
}

// lockToPlace is lock for a caller that will place j. A job that streams takes its turn behind those
// whose Workers are still to be woken.
func (e *Executor) lockToPlace(j *job) *scheduler {
	if !j.streams() {
		return e.lock()
	}
	s := &e.scheduler
	s.mu.Lock()
	s.closeIntake()
	return s
}

// lockLazily is lock for a caller that takes no Worker or queue slot from a job in the intake, and
// can overlook the jobs there. It leaves the intake open.
func (e *Executor) lockLazily() *scheduler {
	s := &e.scheduler
	s.mu.Lock()
	if s.intakeOpen && s.pool.gate.queued.Len() == 0 {
		s.swapIntake(s.vacancies())
	}
	return s
}

// lockToCount is lock for a caller that only reads. It wakes no Worker that is not needed.
func (e *Executor) lockToCount() *scheduler {
	s := &e.scheduler
	s.mu.Lock()
	if s.intakeOpen {
		s.swapIntake(s.vacancies())
	}
	return s
}

func (s *scheduler) unlockKeepingDismissed() (dismissed []dismissal) {
	s.settle()
	if s.intakeOpen && !s.intakeAttended() {
		s.closeIntake()
		s.settle()
	}
	if s.dismissed != nil {
		dismissed, s.dismissed = s.dismissed, nil
	}
	s.mu.Unlock()
	return dismissed
}

// streams says whether j may go through the intake. Other jobs need a place of their own choosing,
// or a watch of their own.
func (j *job) streams() bool {
	if j.ranked || j.mode == detached {
		return !j.ranked
	}
	g := j.group()
	return g != nil && g.owner == nil
}

// stream tries to place j, which streams, by a shortcut.
func (e *Executor) stream(j *job) (placed bool) {
	if j.markWaiting(); e.scheduler.intake.push(j) {
		return true
	}
	s := e.lockToPlace(j)
	if placed = s.state() == Running && s.pool.place(j, true); placed {
		if s.settle(); s.intakeAttended() {
			s.swapIntake(s.vacancies())
		}
	}
	s.unlock()
	return placed
}

func (in *intake) push(j *job) bool {
	in.mu.Lock()
	accepted := in.credit > 0
	if accepted {
		in.credit--
		in.jobs = append(in.jobs, j)
	}
	in.mu.Unlock()
	return accepted
}

// intakeAttended says whether a Worker will come for a job left in the intake: one is waking, or all
// are busy and have a queue to come back to.
func (s *scheduler) intakeAttended() bool {
	p := &s.pool
	return p.size >= max(s.limits.Core, 1) && p.gate.parked.Len() == 0 &&
		(p.waking != nil || p.idle.Len() == 0 && p.gate.queued.Len() > 0)
}

// vacancies is how many more plain jobs the pool would certainly put at the end of its queue.
func (s *scheduler) vacancies() int {
	switch p := &s.pool; {
	case s.state() != Running || s.paused || p.gate.blocked.Len() > 0 || !p.gate.queued.FIFO(),
		p.size < max(s.limits.Core, 1) || p.size > s.limits.Max || p.gate.parkedJobs+p.starting > 0:
		return 0
	case s.e.eagerGrowth && p.size < s.limits.Max:
		return p.spare()
	default:
		return p.spare() + min(p.room(), 2*maxCredit)
	}
}

func (s *scheduler) closeIntake() {
	if s.intakeOpen {
		s.swapIntake(0)
	}
}

// swapIntake moves the intake's jobs to the queue, and in the same step gives it credit for the
// vacancies that they leave.
func (s *scheduler) swapIntake(vacancies int) {
	in := &s.intake
	in.mu.Lock()
	batch := in.jobs
	in.jobs, in.credit = s.spareBatch, min(vacancies-len(batch), maxCredit)
	s.intakeOpen = in.credit > 0
	in.mu.Unlock()
	for _, j := range batch {
		s.pool.gate.enqueue(j)
	}
	clear(batch)
	s.spareBatch = batch[:0]
}
