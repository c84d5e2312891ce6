package executor_test

import (
	"cmp"
	"slices"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// The reference model: what the documentation promises, on slices and one goroutine.

// No two kinds of timer ever fall due at the same moment, since the test's clock moves in seconds.
const (
	modelStanding  = 1700 * time.Millisecond
	modelMaxWait   = 3001 * time.Millisecond
	modelKeepAlive = 2500 * time.Millisecond
	never          = time.Duration(1 << 62)
)

type modelRank struct {
	priority int
	tenant   string
}

type modelJob struct {
	id int
	modelRank
	way, key            string
	sheddable, inCaller bool
	queuedAt            time.Duration
}

type modelQueue struct {
	jobs      []*modelJob // in the order they came
	turns     []modelRank
	shedsTurn map[modelRank]bool // its last turn went to a Sheddable job
}

type model struct {
	executor.Limits
	policy         string
	eager, paused  bool
	stats          executor.Stats
	now, backlogAt time.Duration
	idleSince      []time.Duration // the most recently idle last
	running        []*modelJob
	queue, blocked modelQueue
	keyLine        []*modelJob // the waiting jobs, in the order they came
}

func where(jobs []*modelJob, keep func(*modelJob) bool) []*modelJob {
	return slices.DeleteFunc(slices.Clone(jobs), func(j *modelJob) bool { return !keep(j) })
}

func without(jobs []*modelJob, j *modelJob) []*modelJob {
	return where(jobs, func(other *modelJob) bool { return other != j })
}

// oldest takes jobs of one kind in the order they were queued, and those of different kinds in the
// order they were submitted. The two differ only for a job whose submitter was blocked.
func oldest[K comparable](jobs []*modelJob, kind func(*modelJob) K) (first *modelJob) {
	seen := map[K]bool{}
	for _, j := range jobs {
		if !seen[kind(j)] && (first == nil || j.id < first.id) {
			first = j
		}
		seen[kind(j)] = true
	}
	return first
}

func inLane(j *modelJob) [2]any { return [2]any{j.key, j.sheddable} }
func toShed(j *modelJob) bool   { return j.key == "" }

func inQueue(j *modelJob) [2]bool {
	return [2]bool{j.sheddable, j.sheddable || j.key != "" || j.modelRank != modelRank{}}
}

func (m *model) keyFree(j *modelJob) bool {
	same := where(slices.Concat(m.running, m.keyLine), func(other *modelJob) bool { return other.key == j.key })
	return j.key == "" || len(same) == 0 || same[0] == j
}

func (m *model) standing() bool { return m.backlogAt != never && m.now-m.backlogAt >= modelStanding }

func (m *model) next(q *modelQueue) *modelJob {
	if len(q.turns) == 0 || m.paused {
		return nil
	}
	rank := slices.MaxFunc(q.turns, func(a, b modelRank) int { return a.priority - b.priority })
	lane := where(q.jobs, func(j *modelJob) bool { return j.modelRank == rank && m.keyFree(j) })
	loose := where(lane, func(j *modelJob) bool { return j.sheddable && j.key == "" })
	firm := oldest(where(lane, func(j *modelJob) bool { return !slices.Contains(loose, j) }), inLane)
	switch first := oldest(lane, inLane); {
	case q != &m.queue || !m.standing() || first == firm:
		return first
	case firm != nil && q.shedsTurn[rank]:
		return firm
	}
	return loose[len(loose)-1]
}

// updateTurns keeps in line exactly the tenants that have a runnable job.
func (m *model) updateTurns() {
	for _, q := range []*modelQueue{&m.queue, &m.blocked} {
		var present []modelRank
		stillSheds := map[modelRank]bool{}
		for _, j := range where(q.jobs, m.keyFree) {
			if present = append(present, j.modelRank); !slices.Contains(q.turns, j.modelRank) {
				q.turns = append(q.turns, j.modelRank)
			}
			if j.sheddable && j.key == "" {
				stillSheds[j.modelRank] = q.shedsTurn[j.modelRank]
			}
		}
		q.turns = slices.DeleteFunc(q.turns, func(r modelRank) bool { return !slices.Contains(present, r) })
		q.shedsTurn = stillSheds
	}
}

func (m *model) serve(j *modelJob) {
	for _, q := range []*modelQueue{&m.queue, &m.blocked} {
		if slices.Contains(q.jobs, j) {
			q.jobs = without(q.jobs, j)
			q.turns = slices.DeleteFunc(q.turns, func(r modelRank) bool { return r == j.modelRank })
			q.shedsTurn[j.modelRank] = j.sheddable && j.key == ""
		}
	}
}

func (m *model) wait(q *modelQueue, j *modelJob) {
	m.serve(j)
	if !slices.Contains(m.keyLine, j) {
		m.keyLine = append(m.keyLine, j)
	}
	q.jobs, j.queuedAt = append(q.jobs, j), m.now
	m.updateTurns()
}

func (m *model) start(j *modelJob) {
	m.serve(j)
	m.keyLine, m.running = without(m.keyLine, j), append(m.running, j)
	m.updateTurns()
}

func (m *model) end(j *modelJob, outcome *uint64) {
	*outcome++
	m.queue.jobs, m.blocked.jobs = without(m.queue.jobs, j), without(m.blocked.jobs, j)
	m.updateTurns() // a tenant left with no runnable job loses its place, before the key passes on
	m.keyLine, m.running = without(m.keyLine, j), without(m.running, j)
	m.updateTurns()
}

func (m *model) hire() {
	m.stats.Workers++
	m.stats.LargestWorkers = max(m.stats.LargestWorkers, m.stats.Workers)
}

func (m *model) rest() {
	since := m.now
	if m.Max == m.Core && !m.CoreTimeout {
		since = never
	}
	m.idleSince = append(m.idleSince, since)
}

func (m *model) retireIdle(keep int) {
	for ; len(m.idleSince) > 0 && m.stats.Workers > keep; m.stats.Workers-- {
		m.idleSince = m.idleSince[1:]
	}
}

func (m *model) place(j *modelJob) bool {
	runnable, room := !m.paused && m.keyFree(j), len(m.queue.jobs) < m.Queue
	switch {
	case runnable && m.stats.Workers < max(m.Core, 1):
		m.hire()
	case runnable && len(m.idleSince) > 0:
		m.idleSince = m.idleSince[:len(m.idleSince)-1]
	case runnable && m.stats.Workers < m.Max && (m.eager || !room):
		m.hire()
	case room:
		m.wait(&m.queue, j)
		return true
	default:
		return false
	}
	m.start(j)
	return true
}

func (m *model) victim(j *modelJob) *modelJob {
	count := func(r modelRank) int {
		return len(where(m.queue.jobs, func(other *modelJob) bool { return other.modelRank == r }))
	}
	oldestOf := func(r modelRank) *modelJob {
		return oldest(where(m.queue.jobs, func(other *modelJob) bool { return other.modelRank == r && other.sheddable }), toShed)
	}
	candidates := where(m.queue.jobs, func(other *modelJob) bool { return other == oldestOf(other.modelRank) })
	slices.SortFunc(candidates, func(a, b *modelJob) int {
		return cmp.Or(a.priority-b.priority, count(b.modelRank)-count(a.modelRank), a.id-b.id)
	})
	if len(candidates) == 0 || candidates[0].priority > j.priority {
		return nil
	}
	first, mine := candidates[0], count(j.modelRank)
	switch own := oldestOf(j.modelRank); {
	case first.priority < j.priority || count(first.modelRank) > mine:
		return first
	case !j.sheddable || !m.standing():
		return nil
	case own == nil && count(first.modelRank) == mine:
		return first
	default:
		return own
	}
}

func (m *model) submit(j *modelJob) {
	m.stats.Submitted++
	if m.stats.State != executor.Running {
		m.end(j, &m.stats.Rejected)
		return
	}
	if m.place(j) {
		return
	}
	victim := m.victim(j)
	if victim == nil && m.policy == "discard-oldest" && j.way != "Group" {
		victim = oldest(m.queue.jobs, inQueue)
	}
	switch {
	case victim != nil:
		m.end(victim, &m.stats.Dropped)
		m.wait(&m.queue, j)
	case m.policy == "block" || j.way == "Group":
		m.wait(&m.blocked, j)
	case m.policy == "caller-runs" && !m.paused && j.key == "":
		j.inCaller = true
		m.start(j)
	case m.policy == "discard":
		m.end(j, &m.stats.Dropped)
	default:
		m.end(j, &m.stats.Rejected)
	}
}

func (m *model) finish(j *modelJob, outcome *uint64) {
	m.end(j, outcome)
	switch next := cmp.Or(m.next(&m.queue), m.next(&m.blocked)); {
	case j.inCaller:
	case m.stats.Workers > m.Max || next == nil && m.stats.State != executor.Running:
		m.stats.Workers--
	case next != nil:
		m.start(next)
	default:
		m.rest()
	}
}

func (m *model) cancel(j *modelJob) {
	if slices.Contains(m.blocked.jobs, j) || j.way != "Execute" && slices.Contains(m.queue.jobs, j) {
		m.end(j, &m.stats.Canceled)
	}
}

func (m *model) resize(l executor.Limits) {
	m.Limits = l
	m.retireIdle(l.Max)
	for i := range m.idleSince {
		m.idleSince[i] = min(m.idleSince[i], m.now)
	}
}

func (m *model) shutDown(to executor.State) {
	m.stats.State, m.paused = max(m.stats.State, to), false
	for _, sheddable := range []bool{false, true} { // the order decides whose key comes free first
		for _, j := range where(m.blocked.jobs, func(j *modelJob) bool { return j.sheddable == sheddable }) {
			m.end(j, &m.stats.Rejected)
		}
	}
	for to == executor.Stopping && len(m.queue.jobs) > 0 {
		m.end(m.queue.jobs[0], &m.stats.Dropped)
	}
}

// settle does what follows from any change.
func (m *model) settle() {
	target := max(m.Core, 1)
	if m.eager {
		target = m.Max
	}
	for j := m.next(&m.queue); j != nil && (len(m.idleSince) > 0 || m.stats.Workers < target); j = m.next(&m.queue) {
		if len(m.idleSince) > 0 {
			m.idleSince = m.idleSince[:len(m.idleSince)-1]
		} else {
			m.hire()
		}
		m.start(j)
	}
	for m.unblock() {
	}
	if m.stats.State != executor.Running {
		if m.retireIdle(0); len(m.running) == 0 {
			m.stats.State = executor.Terminated
		}
	}
	if m.backlogAt = min(m.backlogAt, m.now); len(m.queue.jobs) == 0 {
		m.backlogAt = never
	}
	for m.nextExpiry() <= m.now {
		m.retireIdle(m.stats.Workers - 1)
	}
	m.stats.Active, m.stats.Queued, m.stats.Blocked = len(m.running), len(m.queue.jobs), len(m.blocked.jobs)
}

func (m *model) unblock() bool {
	paused := m.paused
	m.paused = false // a pause does not change who is first in line
	j := m.next(&m.blocked)
	m.paused = paused
	if first := oldest(m.blocked.jobs, inQueue); first != nil && len(m.queue.jobs) < m.Queue &&
		(j == nil || !m.keyFree(first) && first.priority >= j.priority) {
		j = first
	}
	return j != nil && m.place(j)
}

func (m *model) nextExpiry() time.Duration {
	if len(m.idleSince) == 0 || m.stats.Workers <= m.Core && !m.CoreTimeout || m.stats.Workers == 1 && len(m.queue.jobs) > 0 {
		return never
	}
	return m.idleSince[0] + m.KeepAlive
}

func (m *model) advance(d time.Duration) {
	for end := m.now + d; m.now < end; m.settle() {
		m.now = min(end, m.nextExpiry())
		sheddable := where(m.queue.jobs, func(j *modelJob) bool { return j.sheddable })
		if len(sheddable) > 0 {
			m.now = min(m.now, sheddable[0].queuedAt+modelMaxWait)
		}
		for _, j := range sheddable {
			if m.now-j.queuedAt >= modelMaxWait {
				m.end(j, &m.stats.Dropped)
			}
		}
	}
}
