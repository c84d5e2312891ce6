package executor_test

import (
	"cmp"
	"slices"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/queue"
)

// The reference model: what the documentation promises, on slices and one goroutine.

// No two kinds of timer ever fall due at the same moment, since the test's clock moves in tenths
// of a second, but for a returning job's second, which the model takes last.
const (
	modelStanding  = 170 * time.Millisecond
	modelMaxWait   = 301 * time.Millisecond
	modelKeepAlive = 250 * time.Millisecond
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

	inPark, counted, workerless bool // counted: as parked, so that its Worker may be taken
	returnedAt                  time.Duration
}

type modelQueue struct {
	jobs      []*modelJob // in the order they came
	turns     []modelRank
	shedsTurn map[modelRank]bool // its last turn went to a Sheddable job
}

type model struct {
	executor.Limits
	policy            string
	eager, paused     bool
	stats             executor.Stats
	now, releasedAt   time.Duration
	trend             queue.Trend     // has tests of its own
	parked, returning []*modelJob     // with a Worker that can be taken; waiting for one
	idleSince         []time.Duration // the most recently idle last
	running           []*modelJob
	queue, blocked    modelQueue
	keyLine           []*modelJob // the waiting jobs, in the order they came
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

// oldestAt returns the oldest job of the highest priority, or with a sign of -1 of the lowest.
func oldestAt(jobs []*modelJob, sign int) *modelJob {
	if len(jobs) == 0 {
		return nil
	}
	extreme := slices.MaxFunc(jobs, func(a, b *modelJob) int { return sign * (a.priority - b.priority) })
	return oldest(where(jobs, func(j *modelJob) bool { return j.priority == extreme.priority }), inQueue)
}

func inQueue(j *modelJob) [2]bool {
	return [2]bool{j.sheddable, j.sheddable || j.key != "" || j.modelRank != modelRank{}}
}

func (m *model) keyFree(j *modelJob) bool {
	same := where(slices.Concat(m.running, m.keyLine), func(other *modelJob) bool { return other.key == j.key })
	return j.key == "" || len(same) == 0 || same[0] == j
}

func (m *model) busy() int { return m.stats.Workers - len(m.idleSince) }

func (m *model) standing() bool { return m.trend.Growing(m.now+1, m.busy()) }

func (m *model) noteArrival(j *modelJob) {
	if j.sheddable {
		m.trend.Arrived(m.now+1, len(where(m.queue.jobs, isSheddable)), m.busy())
	}
}

func isSheddable(j *modelJob) bool { return j.sheddable }

func (m *model) runningFor(tenant string) int {
	return len(where(m.running, func(j *modelJob) bool { return j.tenant == tenant && !j.workerless }))
}

func (m *model) next(q *modelQueue) *modelJob {
	if len(q.turns) == 0 || m.paused {
		return nil
	}
	rank := slices.MaxFunc(q.turns, func(a, b modelRank) int {
		return cmp.Or(a.priority-b.priority, m.runningFor(b.tenant)-m.runningFor(a.tenant))
	})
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
	if m.serve(j); q == &m.queue {
		m.noteArrival(j)
	}
	if !slices.Contains(m.keyLine, j) {
		m.keyLine = append(m.keyLine, j)
	}
	q.jobs, j.queuedAt = append(q.jobs, j), m.now
	m.updateTurns()
}

func (m *model) start(j *modelJob) {
	if j.sheddable && slices.Contains(m.queue.jobs, j) {
		m.trend.Started(m.now+1, m.busy())
	}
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
	case runnable && len(m.parked) > 0:
		m.reclaim()
		return slices.Contains(m.running, j) || m.place(j)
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
	trend := m.trend
	if slices.ContainsFunc(m.queue.jobs, isSheddable) {
		m.noteArrival(j)
	}
	victim := m.victim(j)
	if victim != nil {
		m.trend = trend // queueing j counts it
	} else if lowest := oldestAt(m.queue.jobs, -1); m.policy == "discard-oldest" && j.way != "Group" && lowest != nil && lowest.priority <= j.priority {
		victim = lowest
	}
	switch {
	case victim != nil:
		m.wait(&m.queue, j)
		m.end(victim, &m.stats.Dropped)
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
	if m.end(j, outcome); !j.inCaller {
		m.releasedAt = m.now
		m.freeWorker()
	}
}

func (m *model) freeWorker() {
	switch next := cmp.Or(m.next(&m.queue), m.next(&m.blocked)); {
	case m.stats.Workers > m.Max:
		m.stats.Workers--
	case len(m.returning) > 0:
		m.goOn(m.returning[0])
	case next != nil:
		m.start(next)
	case m.stats.State != executor.Running:
		m.stats.Workers--
	default:
		m.rest()
	}
}

func (m *model) park(j *modelJob) {
	bound := where(m.running, func(j *modelJob) bool { return j.counted && !j.inCaller })
	if j.inPark, j.counted = true, j.inCaller || m.Max > 1 && len(bound) < m.Queue; j.counted && !j.inCaller {
		m.parked = append(m.parked, j)
	}
}

func (m *model) reclaim() {
	m.parked[0].workerless, m.parked = true, m.parked[1:]
	m.freeWorker()
}

func (m *model) unpark(j *modelJob) {
	if j.inPark, j.returnedAt = false, m.now; j.workerless {
		m.returning = append(m.returning, j)
	} else {
		m.goOn(j)
	}
}

func (m *model) goOn(j *modelJob) {
	j.counted, j.workerless, m.parked, m.returning = false, false, without(m.parked, j), without(m.returning, j)
}

// nextOverdraw is when a returning job goes on over the limit.
func (m *model) nextOverdraw() time.Duration {
	if len(m.returning) == 0 {
		return never
	}
	return max(m.returning[0].returnedAt, m.releasedAt) + time.Second
}

func (m *model) readmit() {
	for len(m.returning) > 0 && (len(m.idleSince) > 0 || m.stats.Workers < m.Max || m.nextOverdraw() <= m.now) {
		m.takeWorker()
		m.goOn(m.returning[0])
	}
}

func (m *model) takeWorker() {
	if len(m.idleSince) > 0 {
		m.idleSince = m.idleSince[:len(m.idleSince)-1]
	} else {
		m.hire()
	}
}

func (m *model) cancel(j *modelJob) {
	if slices.Contains(m.blocked.jobs, j) || j.way != "Execute" && slices.Contains(m.queue.jobs, j) {
		if j.sheddable && slices.Contains(m.queue.jobs, j) {
			m.trend.Left(m.now+1, m.busy())
		}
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
	for {
		m.readmit()
		for m.next(&m.queue) != nil && (len(m.idleSince) > 0 || m.stats.Workers < target) {
			m.takeWorker()
			m.start(m.next(&m.queue))
		}
		for m.unblock() {
		}
		if len(m.parked) == 0 || len(m.returning) == 0 && cmp.Or(m.next(&m.queue), m.next(&m.blocked)) == nil {
			break
		}
		m.reclaim()
	}
	if m.stats.State != executor.Running {
		if m.retireIdle(0); len(m.running) == 0 {
			m.stats.State = executor.Terminated
		}
	}
	m.stats.Parked = len(where(m.running, func(j *modelJob) bool { return j.counted }))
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
	if first := oldestAt(m.blocked.jobs, 1); first != nil && len(m.queue.jobs) < m.Queue && (j == nil || !m.keyFree(first)) {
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
		m.now = min(end, m.nextExpiry(), m.nextOverdraw())
		sheddable := where(m.queue.jobs, func(j *modelJob) bool { return j.sheddable })
		if len(sheddable) > 0 {
			m.now = min(m.now, sheddable[0].queuedAt+modelMaxWait)
		}
		for _, j := range sheddable {
			if m.now-j.queuedAt >= modelMaxWait {
				m.end(j, &m.stats.Dropped)
				m.trend.Shed(m.now + 1)
			}
		}
	}
}
