package executor

import (
	"github.com/penstock-go/penstock/internal/container"
	"github.com/penstock-go/penstock/internal/queue"
)

// A gate is where jobs wait for one kind of permit. A pool with a size has only one, for its
// Workers. One with no size also has a gate for each job name, and for each task's subtasks.
//
// A free permit goes to a job returning from Park, then to the queue, then to a blocked job.
type gate struct {
	s      *scheduler
	issuer issuer

	queued     queue.Class[*job]
	returning  container.List[record] // back from Park without a permit
	parked     container.List[record] // in Park, with a permit that can be taken
	parkedJobs int                    // in Park or returning, and willing to do without one
	releasedAt instant                // when a job last gave up its permit while others were returning
	blocked    queue.Class[*job]      // their submitters wait for room in the queue
	shedder    shedder

	reviewAt instant // 0 unless it must be dispatched at some time

	roster                  *roster // nil for the pool's gate
	rosterNode, touchedNode container.Node[gate]
}

// An issuer hands out the permits of a gate.
type issuer interface {
	// offer starts or queues a new or blocked job. False means saturated.
	offer(*job) bool
	// fill starts as many waiting jobs as there are permits for.
	fill()
	// reissue returns a permit for a job that is back from Park; if overdraw, even beyond the limit.
	reissue(overdraw bool) (permit, bool)
	release(permit)

	issued() int  // permits in use
	backlog() int // queued jobs that no permit is on its way to
	room() int    // in the queue
}

func (g *gate) init(s *scheduler, i issuer, r *roster) {
	g.s, g.issuer, g.roster = s, i, r
	g.queued.Init(&s.queue)
	g.blocked.Init(&s.queue)
	g.shedder.trend.Standing = s.e.standing
}

func (g *gate) hasWaiters() bool { return g.queued.Len()+g.blocked.Len()+g.returning.Len() > 0 }

// touch has the gate dispatched before the lock is released. The pool's always is.
func (g *gate) touch() {
	if g.roster != nil {
		g.s.touched.PushBack(g, &g.touchedNode)
		g.s.stirred = true
	}
}

// reviewBy has the gate dispatched at the given time.
func (g *gate) reviewBy(due, now instant) {
	if g.reviewAt == 0 || due < g.reviewAt {
		g.reviewAt = due
	}
	g.s.review.ringBy(due, now)
}

// dispatch sees to it that every job that could run has a permit, or has one on the way.
func (g *gate) dispatch() {
	if g.roster != nil && g.hasWaiters() {
		g.roster.PushBack(g, &g.rosterNode)
	}
	for {
		if g.returning.Len() > 0 {
			g.s.parking.readmit(g)
		}
		g.issuer.fill()
		if g.blocked.Len() > 0 {
			g.unblock()
		}
		if g.parked.Len() == 0 || !g.wantsPermit() || !g.s.parking.reclaim(g, false) {
			break
		}
	}
	if g.queued.Sheddable() > 0 {
		g.shedOverdue()
	}
	if g.roster != nil && !g.hasWaiters() {
		g.roster.Remove(&g.rosterNode)
	}
}

func (g *gate) wantsPermit() bool {
	promised := g.queued.Len() - g.issuer.backlog()
	return g.returning.Len() > 0 || !g.s.paused && g.queued.Eligible()+g.blocked.Eligible() > promised
}

// unblock places the jobs of blocked submitters while they fit. A newcomer therefore never finds
// room that they could have used.
func (g *gate) unblock() {
	for g.blocked.Len() > 0 {
		j := g.blocked.Next(false)
		// A slot, unlike a permit, is of use to a job that waits for its serial key.
		if first := g.blocked.Highest(); g.issuer.room() > 0 && (j == nil || !g.s.queue.Eligible(first, first.Ticket())) {
			j = first
		}
		if j == nil || !g.issuer.offer(j) {
			return
		}
	}
}

// next returns the job that a free permit should go to, if any.
func (g *gate) next() *job {
	if g.s.paused {
		return nil
	}
	for g.queued.Eligible() > 0 {
		j := g.queued.Next(g.queued.Sheddable() > 0 && g.growing())
		if j.mode == detached && !j.ranked {
			return j
		}
		if g.shedder.patience > 0 && g.shedIfStale(j) {
			continue
		}
		if j.mode == detached || g.queued.Eligible() == 1 || !g.tooLate(j) {
			return j
		}
		g.s.dismiss(j, Dropped, g.s.e.errTooLate)
	}
	if g.blocked.Len() == 0 {
		return nil
	}
	return g.blocked.Next(false)
}

// enqueue puts a new or blocked job in the queue.
func (g *gate) enqueue(j *job) {
	if j.position == blocked {
		g.advance(j)
	}
	var now instant
	if j.ticket.Sheddable {
		now = g.noteSheddable()
	}
	g.queued.Push(j, j.Ticket(), now)
	g.s.tally.queued++
	g.admitted(j, queued)
	if j.mode == attached {
		g.s.watches.add(j)
	}
}

func (g *gate) block(j *job) {
	g.blocked.Push(j, j.Ticket(), 0)
	g.s.tally.blocked++
	g.admitted(j, blocked)
	j.stall(j.inBackground())
}

func (g *gate) admitted(j *job, p position) {
	if j.position = p; j.ranked {
		g.s.noteTenant(j)
	}
	if j.trail != nil {
		j.markWaiting()
	}
	if g.roster != nil {
		g.s.records.of(j).waitsAt = g
		g.touch()
	}
	if j.record != nil {
		g.s.loans.moved(j.record)
	}
}

// advance takes out a waiting job whose turn has come.
func (g *gate) advance(j *job) {
	if j.position == blocked {
		g.blocked.Serve(j, j.Ticket(), 0)
		g.s.wakeBlocked(j, nil)
	} else {
		var now instant
		if j.ticket.Sheddable {
			now = g.s.e.now()
			g.shedder.trend.Started(now, g.issuer.issued())
		}
		g.queued.Serve(j, j.Ticket(), now)
	}
	g.left(j)
}

// remove takes out a waiting job that will not run.
func (g *gate) remove(j *job) {
	if j.position == blocked {
		g.blocked.Remove(j, j.Ticket())
	} else {
		g.queued.Remove(j, j.Ticket())
	}
	g.left(j)
}

func (g *gate) left(j *job) {
	if j.position == blocked {
		g.s.tally.blocked--
		j.stall(false)
	} else if g.s.tally.queued--; j.mode == attached {
		g.s.watches.remove(j)
	}
	j.position = unplaced
	g.touch()
	if j.record != nil {
		g.s.loans.moved(j.record)
	}
}

// wakeBlocked tells a blocked submitter that its job is placed, or else why it is not.
func (s *scheduler) wakeBlocked(j *job, err error) {
	r := j.record
	r.tell(verdict{err: err})
	if j.mode != inCaller {
		r.mailbox = nil
		s.loans.roomFound(r)
	}
}

// refuseBlocked wakes the blocked submitters with err, except those whose jobs are to be kept.
func (g *gate) refuseBlocked(err error, keep func(*job) bool) {
	for _, j := range g.blocked.Items() {
		if !keep(j) {
			g.s.withdraw(j)
			g.s.wakeBlocked(j, err)
		}
	}
}

// dropQueued dismisses every queued job, and returns them in the order they would have run.
func (g *gate) dropQueued(err error) (dropped []Job) {
	for g.queued.Len() > 0 {
		j := g.queued.Next(false)
		if j == nil {
			j = g.queued.Highest()
		}
		dropped = append(dropped, j.view())
		g.advance(j)
		g.s.leaveKey(j)
		g.s.dismiss(j, Dropped, err)
	}
	return dropped
}
