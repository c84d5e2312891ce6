package executor

import (
	"context"
	"time"

	"github.com/penstock-go/penstock/internal/container"
)

// Park calls wait, and meanwhile lets another job have the Worker of ctx's task. The task takes a
// Worker again, ahead of the queue, before Park returns. If no job has given one up for a second it
// goes on over the limit, since the others may be waiting for a lock that it holds, and nothing new
// starts until the pool is back under it. Outside a task Park only calls wait.
//
// A parked job stays active and keeps its serial key. It keeps its Worker too if the pool has only
// one, if as many jobs are parked as the queue can hold, or if it runs on a goroutine that a
// [WithWorkerFactory] set up. A task is parked while any of its goroutines is in Park.
func Park(ctx context.Context, wait func()) {
	taskOf(ctx).parkDuring(wait)
}

func (j *job) parkDuring(wait func()) {
	if j == nil {
		wait()
		return
	}
	var outer *job // waits for j with a permit of its own
	s := j.e.lock()
	if s.parking.park(j, false) {
		defer j.unpark()
		if j.record.lender == nil {
			outer = j.record.outer
		}
	}
	s.unlock()
	outer.parkDuring(wait)
}

// BeginStream says that ctx's task now serves a long-lived stream. On a pool with no size it counts
// toward the ceiling and nothing else from here on. Calling it again, or outside a task, does nothing.
func BeginStream(ctx context.Context) {
	j := taskOf(ctx)
	if j == nil {
		return
	}
	s := j.e.lock()
	defer s.unlock()
	if j.position != running || j.record.stream {
		return
	}
	r := j.record
	if r.stream = true; r.route != nil {
		s.limiter.streamed(r)
	}
	if r.exemptAsStream() {
		s.charge(r, false)
		s.giveBack(s.takePermit(r))
		s.parking.excuse(r)
	}
}

// Parked is how long the job has spent in [Park] so far, a wait under way included.
func (j Job) Parked() time.Duration {
	if j.job == nil || j.job.trail != nil && !j.job.trail.parked.Load() {
		return 0
	}
	s := j.job.e.lockLazily()
	defer s.unlock()
	return s.parking.timeOf(j.job.record)
}

// Streaming reports whether the job is running and has called [BeginStream].
func (j Job) Streaming() bool {
	if j.job == nil {
		return false
	}
	s := j.job.e.lockLazily()
	defer s.unlock()
	return j.job.record != nil && j.job.record.stream
}

func (j *job) unpark() {
	s := j.e.lock()
	resumed := s.parking.unpark(j)
	s.unlock()
	if resumed != nil {
		<-resumed
	}
}

const (
	// parkGrace is how long a parked job keeps a permit that others want. Most writes to a socket
	// return sooner, and would then have to wait for another.
	parkGrace = 200 * time.Microsecond
	// stallLimit is how long a job waits for its permit back while no job gives one up.
	stallLimit = time.Second
)

// parking takes the permits of jobs that only wait, when others need them, and gives them back.
type parking struct {
	s      *scheduler
	parked int
}

type parkState struct {
	parks      int           // its goroutines that are in Park
	awaySince  instant       // from the first of them until it may go on
	awayFor    time.Duration // before that
	willing    bool          // it counts as parked, and its permit may be taken
	owedBy     *gate         // its permit has been taken
	returnedAt instant
	resumed    chan struct{}          // closed when it has one again
	parkNode   container.Node[record] // in its gate's parked or returning
}

// park reports whether j is running. With always, the rules that keep a Worker with its job yield.
func (p *parking) park(j *job, always bool) bool {
	if j.position != running {
		return false
	}
	r := j.record
	r.used = true
	if r.parks++; r.awaySince == 0 {
		r.awaySince = p.s.e.now()
		p.s.limiter.parked(r, 1)
		if j.trail != nil {
			j.trail.parked.Store(true)
		}
	}
	if !r.willing && (always || p.mayPark(r)) {
		p.count(r, true)
		p.offer(r)
	}
	return true
}

func (p *parking) mayPark(r *record) bool {
	s := p.s
	if r.home != &s.pool.gate {
		return true
	}
	w := r.permit.worker
	pinned := s.e.factory != nil && (w == nil || w.occupied)
	return s.limits.Max > 1 && r.home.parkedJobs < s.limits.Queue && !pinned
}

func (p *parking) count(r *record, willing bool) {
	delta := -1
	if r.willing = willing; willing {
		delta = 1
	}
	if p.parked += delta; r.home != nil {
		r.home.parkedJobs += delta
	}
}

func (p *parking) offer(r *record) {
	if g := r.permit.gate; g != nil && r.home != nil {
		if g.parked.PushBack(r, &r.parkNode); g.hasWaiters() {
			g.touch()
		}
	}
}

// reclaim frees the permit of the job that has been parked longest at g, unless that has only just
// parked and the need is not urgent.
func (p *parking) reclaim(g *gate, urgent bool) bool {
	r, now := g.parked.Front(), p.s.e.now()
	// A clock that stands still, as in a synctest bubble, cannot tell a short wait from a long one.
	if due := r.awaySince + parkGrace; !urgent && now < due && now != r.awaySince {
		g.reviewBy(due, now)
		return false
	}
	r.owedBy = g
	p.s.charge(r, false)
	releasedAt := g.releasedAt
	p.s.giveBack(p.s.takePermit(r))
	g.releasedAt = releasedAt
	return true
}

// unpark returns a channel to wait on if j cannot go on yet.
func (p *parking) unpark(j *job) <-chan struct{} {
	if j.position != running {
		return nil
	}
	r := j.record
	switch r.parks--; {
	case r.parks > 0:
		return nil
	case r.owedBy == nil:
		p.goOn(r)
		return nil
	}
	p.recall(r)
	return r.resumed
}

// recall asks for r's permit back, if it has been taken.
func (p *parking) recall(r *record) {
	if r.owedBy != nil && r.resumed == nil {
		r.resumed, r.returnedAt = make(chan struct{}), p.s.e.now()
		r.owedBy.returning.PushBack(r, &r.parkNode)
		r.owedBy.touch()
	}
}

// readmit finds permits for the jobs that are returning to g.
func (p *parking) readmit(g *gate) {
	now := p.s.e.now()
	for r := g.returning.Front(); r != nil; r = g.returning.Front() {
		due := max(r.returnedAt, g.releasedAt) + stallLimit
		pm, ok := g.issuer.reissue(now >= due)
		if !ok {
			g.reviewBy(due, now)
			return
		}
		p.s.receive(r, pm)
	}
}

// received follows r's getting a permit, from its gate or from the end of a loan.
func (p *parking) received(r *record) {
	p.s.charge(r, true)
	if p.excuse(r); r.parks > 0 && r.willing && r.willLend.Len() == 0 {
		p.offer(r)
	}
}

// excuse says that r is owed no permit any more.
func (p *parking) excuse(r *record) {
	if r.resumed != nil {
		r.owedBy.returning.Remove(&r.parkNode)
		r.owedBy.touch()
		close(r.resumed)
	}
	if r.owedBy, r.resumed = nil, nil; r.parks == 0 && r.awaySince != 0 {
		p.goOn(r)
	}
}

func (p *parking) goOn(r *record) {
	if g := r.permit.gate; g != nil {
		g.parked.Remove(&r.parkNode)
	}
	if r.willing {
		p.count(r, false)
	}
	r.awayFor, r.awaySince = p.timeOf(r), 0
	p.s.limiter.parked(r, -1)
}

// ended forgets a job that left a goroutine behind in Park.
func (p *parking) ended(r *record) {
	r.parks = 0
	p.excuse(r)
}

func (p *parking) timeOf(r *record) time.Duration {
	switch {
	case r == nil:
		return 0
	case r.awaySince == 0:
		return r.awayFor
	}
	return r.awayFor + p.s.e.now() - r.awaySince
}
