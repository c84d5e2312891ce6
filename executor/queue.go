package executor

import "slices"

// A queue orders waiting jobs: by priority, then by the tenants' turns, then by age. An executor
// has two, one for accepted jobs and one for those whose submitters are blocked. Both are guarded
// by Executor.mu.
//
//	queue -> rank (a priority) -> lane (a tenant) -> jobs
//
// A job without options goes straight to the end of the base lane. Every other rank and lane
// exists only while it has jobs.
type queue struct {
	len      int
	runnable int // jobs that are not waiting for their serial key
	base     lane
	ranks    table[int, rank]
	serving  indexedHeap[rank, highestFirst] // the ranks with a runnable job
	shedding indexedHeap[rank, lowestFirst]  // the ranks with a Sheddable job

	// The ranked jobs by age. The others are in base.firm.
	firmByAge, sheddableByAge list[job]
}

type rank struct {
	priority int
	lanes    table[string, lane]
	turns    list[lane]                      // the lanes with a runnable job; the front is next
	crowded  indexedHeap[lane, longestFirst] // the lanes with a Sheddable job

	servingAt, sheddingAt int
}

// A seat is where a ranked job is in a queue.
type seat struct {
	lane  *lane
	byAge node[job]
	since instant // set for a Sheddable job
	turn  *turn   // set for a job with a serial key
}

func (q *queue) init() {
	r := new(rank)
	q.ranks.put(0, r)
	r.open(&q.base, "")
}

func (r *rank) open(l *lane, tenant string) {
	l.rank, l.tenant, l.turn.item = r, tenant, l
	r.lanes.put(tenant, l)
}

func (q *queue) laneFor(priority int, tenant string) *lane {
	r := q.ranks.get(priority)
	if r == nil {
		r = &rank{priority: priority}
		q.ranks.put(priority, r)
	}
	l := r.lanes.get(tenant)
	if l == nil {
		l = new(lane)
		r.open(l, tenant)
	}
	return l
}

func (q *queue) add(j *job) {
	l := &q.base
	if j.ranked {
		s := &j.details.seat
		l = q.laneFor(j.details.priority, j.details.tenant)
		s.lane, s.byAge.item = l, j
		q.ageListOf(j).pushBack(&s.byAge)
	}
	q.len++
	l.len++
	if jobs := l.lineOf(j); jobs != nil {
		jobs.pushBack(j)
	}
	if !j.keyed() {
		q.countRunnable(l, 1)
	} else if j.hasKeyTurn() {
		q.promote(j)
	}
	q.reorderShedding(l)
}

// promote makes runnable a job whose turn at its serial key has come.
func (q *queue) promote(j *job) {
	if s := &j.details.seat; s.turn.promotedAt == 0 {
		s.lane.promoted.set(j, true)
		q.countRunnable(s.lane, 1)
	}
}

func (q *queue) remove(j *job) {
	l := q.laneOf(j)
	q.len--
	l.len--
	if jobs := l.lineOf(j); jobs != nil {
		jobs.remove(j)
	}
	if !j.keyed() {
		q.countRunnable(l, -1)
	} else if j.details.seat.turn.promotedAt != 0 {
		l.promoted.set(j, false)
		q.countRunnable(l, -1)
	}
	q.reorderShedding(l)
	if j.ranked {
		l.servedSheddable = l.servedSheddable && l.sheddable.len > 0
		q.ageListOf(j).remove(&j.details.seat.byAge)
		j.details.seat.lane = nil
		q.forgetIfEmpty(l)
	}
}

func (q *queue) laneOf(j *job) *lane {
	if j.ranked {
		return j.details.seat.lane
	}
	return &q.base
}

func (q *queue) ageListOf(j *job) *list[job] {
	if j.sheddable() {
		return &q.sheddableByAge
	}
	return &q.firmByAge
}

func (q *queue) countRunnable(l *lane, delta int) {
	q.runnable += delta
	l.runnable += delta
	switch r := l.rank; l.runnable {
	case delta:
		r.turns.pushBack(&l.turn)
		q.serving.set(r, true)
	case 0:
		r.turns.remove(&l.turn)
		q.serving.set(r, r.turns.len > 0)
	}
}

func (q *queue) reorderShedding(l *lane) {
	if sheds := l.sheddable.len+l.keyedSheddable.len > 0; sheds || l.crowdedAt != 0 {
		l.rank.crowded.set(l, sheds)
		q.shedding.set(l.rank, l.rank.crowded.top() != nil)
	}
}

func (q *queue) forgetIfEmpty(l *lane) {
	if l.len > 0 || l == &q.base {
		return
	}
	if l.rank.lanes.delete(l.tenant); l.rank.lanes.len() == 0 {
		q.ranks.delete(l.rank.priority)
	}
}

// peek returns the job that should run next, or nil if none is runnable.
func (q *queue) peek(standing bool) *job {
	if q.plain() {
		return q.base.firm.front()
	}
	if q.runnable == 0 {
		return nil
	}
	return q.serving.top().turns.front().peek(standing)
}

// spendTurn sends j's tenant to the back of its rank, as j is about to be served.
func (q *queue) spendTurn(j *job) {
	if q.plain() {
		return
	}
	l := q.laneOf(j)
	l.servedSheddable = j.sheddable() && !j.keyed()
	if turns := &l.rank.turns; turns.len > 1 && l.runnable > 0 {
		turns.remove(&l.turn)
		turns.pushBack(&l.turn)
	}
}

// oldest returns the job that has waited longest, runnable or not.
func (q *queue) oldest() *job {
	return older(q.base.firm.front(), older(q.firmByAge.front(), q.sheddableByAge.front()))
}

// first returns some job as long as there is one, in the order they would have run.
func (q *queue) first() *job {
	if j := q.peek(false); j != nil {
		return j
	}
	return q.oldest()
}

// jobs returns all the jobs, in no useful order. It is a copy, so the caller can remove some as it goes.
func (q *queue) jobs() []*job {
	jobs := slices.Collect(q.base.firm.all)
	jobs = slices.AppendSeq(jobs, q.firmByAge.all)
	return slices.AppendSeq(jobs, q.sheddableByAge.all)
}

// plain says whether the queue is first in, first out, so that a new job belongs at its end.
func (q *queue) plain() bool { return q.len == q.base.firm.len }

type highestFirst struct{}

func (highestFirst) before(a, b *rank) bool { return a.priority > b.priority }
func (highestFirst) position(r *rank) *int  { return &r.servingAt }

type lowestFirst struct{}

func (lowestFirst) before(a, b *rank) bool { return a.priority < b.priority }
func (lowestFirst) position(r *rank) *int  { return &r.sheddingAt }
