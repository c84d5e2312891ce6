package executor

import "runtime"

// minSubtasks is how many of one task's subtasks may run at once, unless there are more processors.
const minSubtasks = 16

// A semaphore issues up to limit permits that are no Workers.
type semaphore struct {
	gate        gate
	limit, held int
}

func (m *semaphore) issued() int  { return m.held }
func (m *semaphore) backlog() int { return m.gate.queued.Len() }

func (m *semaphore) issue() permit {
	m.held++
	return permit{gate: &m.gate}
}

func (m *semaphore) reissue(overdraw bool) (permit, bool) {
	if m.held < m.limit || overdraw {
		return m.issue(), true
	}
	return permit{}, false
}

func (m *semaphore) release(permit) {
	if m.held--; m.gate.hasWaiters() {
		m.gate.touch()
		if m.gate.returning.Len() > 0 {
			m.gate.releasedAt = m.gate.s.e.now()
		}
	}
}

// subtasks issues permits for what a task of Do or Call submits and waits for, on a pool with no
// size. The pool's few Workers would make each request wait for the others.
type subtasks struct {
	semaphore
	jobs     int
	orphaned bool // the task has ended, so only the ceiling bounds how many such there are
}

// subtaskGateFor returns the gate of parent's subtasks, which theirs share. A caller of Do brings
// its own goroutine, so it needs a gate only to wait for its key.
func (s *scheduler) subtaskGateFor(j *job, parent *record) *gate {
	r := s.records.of(j)
	if r.ownsSubtasks = true; j.mode == inCaller && s.runnable(j) {
		return nil
	}
	if parent.subtasks == nil {
		t := new(subtasks)
		t.limit = max(minSubtasks, runtime.GOMAXPROCS(0))
		t.gate.init(s, t, &s.subtaskGates)
		parent.subtasks = t
	}
	r.subtasks, r.isSubtask = parent.subtasks, true
	r.subtasks.count(1)
	return &r.subtasks.gate
}

func (t *subtasks) count(delta int) {
	if t.jobs += delta; t.orphaned {
		t.gate.s.orphans += delta
	}
}

// ended follows the end of one of the subtasks, or of their task.
func (t *subtasks) ended(r *record) {
	if r.isSubtask {
		t.count(-1)
	} else {
		t.orphaned = true
		t.gate.s.orphans += t.jobs
	}
}

func (t *subtasks) room() int { return t.gate.s.limits.Queue - t.backlog() }

func (t *subtasks) offer(j *job) bool {
	switch s := t.gate.s; {
	case t.held < t.limit && s.runnable(j):
		s.start(j, t.issue())
	case t.room() > 0:
		t.gate.enqueue(j)
	default:
		return false
	}
	return true
}

func (t *subtasks) fill() {
	for t.held < t.limit {
		j := t.gate.next()
		if j == nil {
			return
		}
		t.gate.s.start(j, t.issue())
	}
}
