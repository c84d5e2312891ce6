package executor

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/internal/container"
	"github.com/penstock-go/penstock/internal/limit"
)

const (
	defaultCeiling = 10_000
	// maxNames is how many job names are told apart. The rest share one route, which has no limit
	// but the ceiling.
	maxNames = 1000
	// A name may take this many times what it leaves free under the ceiling: nine tenths if alone.
	ceilingShare = 9
	// The laws are asked this often while there are jobs.
	lawTick = 20 * time.Millisecond
	// A route that has had no job for this long may be forgotten to make room for another.
	routeMemory = time.Minute
)

// The limiter issues permits for the jobs of Do and Call on a pool with no size. It keeps the counts
// that package limit needs, and applies the limits that it finds.
type limiter struct {
	s     *scheduler
	sized bool

	inFlight   int // toward the ceiling
	working    int // of those, the ones that are neither parked nor streams
	ceiling    int
	queueGiven bool // the queue's capacity was chosen, so it holds for these jobs too

	routes     container.Table[string, route]
	overflow   route
	shared     route // where jobs wait that only the processors hold back
	processors limit.Processors
	crowded    atomic.Bool // the processors are limited; may be read without the lock

	waitedAt roster
	active   container.List[route] // the routes whose law is being asked
	sweptAt  instant
	tick     alarm
}

// A route issues the permits of one job name.
type route struct {
	semaphore
	l    *limiter
	name string

	inFlight, working int
	law               limit.Law
	shown             *ConcurrencyLimit // nil while it has no limit
	lowest            int               // the lowest priority to have arrived lately
	usedAt            instant
	activeNode        container.Node[route]
}

func (l *limiter) init(s *scheduler, settings *settings) {
	l.s, l.sized, l.ceiling, l.queueGiven = s, settings.sized, settings.ceiling, settings.queueGiven
	l.overflow.init(l, "")
	l.shared.init(l, "")
	l.tick.ring = s.e.askLaws
}

func (r *route) init(l *limiter, name string) {
	r.l, r.name, r.limit = l, name, math.MaxInt
	r.gate.init(l.s, r, &l.waitedAt)
}

func (l *limiter) routeOf(name string) *route {
	if r := l.routes.Get(name); r != nil {
		return r
	}
	if l.routes.Len() >= maxNames && !l.forgetUnused() {
		return &l.overflow
	}
	r, _ := l.routes.Open(name)
	r.init(l, name)
	return r
}

func (l *limiter) forgetUnused() bool {
	now := l.s.records.roughly()
	if now-l.sweptAt < time.Second || l.shared.gate.hasWaiters() {
		return false
	}
	l.sweptAt = now
	for name, r := range l.routes.All {
		if now-r.usedAt > routeMemory && r.inFlight == 0 && !r.gate.hasWaiters() && !r.activeNode.Linked() {
			l.routes.Delete(name)
		}
	}
	return l.routes.Len() < maxNames
}

// gateFor counts j's arrival, and returns where it waits if it cannot start.
func (l *limiter) gateFor(j *job, inTask bool) *gate {
	r, rec := l.routeOf(j.name), l.s.records.of(j)
	rec.route, rec.ownsSubtasks = r, true
	if !r.activeNode.Linked() {
		l.activate(r)
	}
	r.lowest = min(r.lowest, j.ticket.Priority)
	r.law.Arrive()
	// A task of any executor has been let past the processors' limit already, and only waits for this job.
	if rec.exempt = inTask; inTask || r.shown != nil || !r.underCeiling() {
		return &r.gate
	}
	l.processors.Arrive()
	if rec.metered = true; l.processors.Limited() {
		return &l.shared.gate
	}
	return &r.gate
}

func (l *limiter) activate(r *route) {
	now := l.s.e.now()
	if l.tick.ringBy(now+lawTick, now); r != &l.overflow {
		r.lowest = math.MaxInt
		l.active.PushBack(r, &r.activeNode)
	}
}

// started counts a job that starts, and reports whether its law wants it timed.
func (l *limiter) started(rec *record) (timed bool) {
	r := rec.route
	l.inFlight++
	r.inFlight++
	l.count(rec, 1)
	if rec.metered {
		l.processors.Start()
	}
	rec.sample = r.law.Start(r.working, rec.job.ticket.Tenant)
	return rec.sample.Timed()
}

func (l *limiter) count(rec *record, delta int) {
	if !rec.exempt {
		l.working += delta
	}
	if rec.route.working += delta; delta < 0 && l.waitedAt.Len() > 0 && l.scarce() {
		l.shared.gate.touch()
	}
}

// parked follows a job into Park, with a delta of 1, and out again.
func (l *limiter) parked(rec *record, delta int) {
	if rec.route != nil && !rec.stream {
		l.count(rec, -delta)
	}
}

func (l *limiter) streamed(rec *record) {
	if rec.awaySince == 0 {
		l.count(rec, -1)
	}
	rec.route.law.End(rec.sample, 0, limit.Inconclusive)
}

func (l *limiter) ended(rec *record, took time.Duration, how limit.Ending) {
	r := rec.route
	l.inFlight--
	if r.inFlight--; rec.stream {
		l.shared.gate.touch()
		return
	}
	l.count(rec, -1)
	if rec.awayFor > took/2 && how == limit.GivenUp {
		how = limit.Inconclusive
	}
	if !r.activeNode.Linked() {
		l.activate(r)
	}
	r.law.End(rec.sample, took-rec.awayFor, how)
}

// takeOver moves the callers of Do that are queued at g to their routes.
func (l *limiter) takeOver(g *gate) {
	jobs := g.queued.Items()
	slices.SortFunc(jobs, func(a, b *job) int { return cmp.Compare(a.id, b.id) })
	for _, j := range jobs {
		if j.mode == inCaller {
			g.remove(j)
			l.gateFor(j, false).enqueue(j)
		}
	}
}

func (r *route) underCeiling() bool {
	free := r.l.ceiling - r.l.inFlight
	return free > 0 && (r.inFlight == 0 || free > 1 && r.inFlight < ceilingShare*free)
}

func (r *route) open() bool { return r.held < r.limit && r.underCeiling() }

func (l *limiter) processorsAdmit(j *job) bool {
	return j.record.exempt || l.processors.Admits(l.working)
}

func (r *route) room() int {
	l, s := r.l, r.l.s
	if l.queueGiven || s.limits.Queue != defaultQueue {
		return s.limits.Queue - r.backlog()
	}
	free := max(l.ceiling, s.limits.Queue) - (s.tally.queued - s.pool.gate.queued.Len())
	return min(free, ceilingShare*free-r.backlog())
}

func (r *route) offer(j *job) bool {
	s := r.l.s
	if r.open() && r.l.processorsAdmit(j) && s.runnable(j) {
		s.start(j, j.record.route.issue())
		return true
	}
	if j.trail != nil {
		j.trail.limit = r.obstacle()
	}
	if r.room() <= 0 {
		return false
	}
	r.gate.enqueue(j)
	return true
}

// obstacle returns the limit that holds back r's jobs, if any does.
func (r *route) obstacle() *ConcurrencyLimit {
	switch l := r.l; {
	case r.held >= r.limit:
		return r.shown
	case !l.processors.Admits(l.working):
		return l.shared.shown
	case !r.underCeiling():
		return new(r.ceilingLimit())
	}
	return nil
}

// scarce says that the routes compete, for the processors or for what is left under the ceiling.
func (l *limiter) scarce() bool {
	return l.processors.Limited() || l.shared.gate.hasWaiters() || l.inFlight+2 >= ceilingShare*(l.ceiling-l.inFlight-2)
}

func (r *route) fill() {
	switch l := r.l; {
	case r == &l.shared:
		l.fillAll()
	case l.scarce():
		l.shared.gate.touch()
	default:
		for r.open() {
			j := r.gate.next()
			if j == nil {
				return
			}
			l.s.start(j, r.issue())
		}
	}
}

// fillAll starts the jobs of all routes.
func (l *limiter) fillAll() {
	for {
		var best *job
		for g := range l.waitedAt.All {
			if g.returning.Len() > 0 {
				l.s.parking.readmit(g)
			}
			if !g.issuer.(*route).open() {
				continue
			}
			if j := g.next(); j != nil && l.processorsAdmit(j) && (best == nil || l.precedes(j, best)) {
				best = j
			}
		}
		if best == nil {
			return
		}
		l.s.start(best, best.record.route.issue())
	}
}

// precedes orders the jobs of two routes as one route does its own: by priority and then by age.
func (l *limiter) precedes(a, b *job) bool {
	if a.ticket.Priority != b.ticket.Priority {
		return a.ticket.Priority > b.ticket.Priority
	}
	perishable := func(j *job) bool {
		return j.ticket.Sheddable && (l.processors.Limited() || j.record.route.gate.growing())
	}
	newestFirst := perishable(a) && perishable(b)
	return newestFirst == (a.id > b.id)
}

// askLaws is the limiter's tick.
func (e *Executor) askLaws() {
	now := e.now()
	reading := e.lagMeter.read(&e.clock, now)
	s := e.lock()
	l := &s.limiter
	l.tick.rang()
	events := l.reviewRoutes(now, l.reviewProcessors(now, reading))
	if (l.active.Len() > 0 || l.processors.Limited()) && s.state() < Tidying {
		l.tick.ringBy(now+lawTick, now)
	}
	s.unlock()
	for _, event := range events {
		e.Announce(event)
	}
}

func (l *limiter) reviewProcessors(now instant, reading limit.Reading) []Event {
	l.processors.Tick(now, reading, limit.Load{Working: l.working, Waiting: l.waitedAt.Len()})
	if l.sized {
		l.processors = limit.Processors{}
	}
	l.shared.gate.shedder.patience = l.processors.Patience()
	l.crowded.Store(l.processors.Limited())
	return l.shared.show(nil, ConcurrencyLimit{All: true, Value: l.processors.Limit(), Reason: "processors"})
}

func (l *limiter) reviewRoutes(now instant, events []Event) []Event {
	// Of the priorities of the limited routes: the lowest, the lowest that drains, the highest that waits.
	lowest, draining, highest := math.MaxInt, math.MaxInt, math.MinInt
	for r := range l.active.All {
		if r.shown != nil {
			lowest = min(lowest, r.lowest)
		}
		if r.law.Draining(r.working) {
			draining = min(draining, r.lowest)
		}
		if r.shown != nil && r.gate.queued.Len() > 0 {
			highest = max(highest, r.lowest)
		}
	}
	for r := range l.active.All {
		load := limit.Load{
			Working: r.working, Waiting: r.gate.queued.Eligible() + r.gate.blocked.Eligible(),
			Favoured: r.lowest > lowest && r.lowest != math.MaxInt, Outranked: r.lowest < highest,
			Excused: l.processors.Strained() || r.lowest > draining && r.lowest != math.MaxInt,
		}
		busy := r.law.Tick(time.Duration(l.s.e.epoch.UnixNano())+now, load)
		if l.sized {
			r.law, busy = limit.Law{}, false
		}
		events = r.show(events, ConcurrencyLimit{Job: r.name, Value: r.law.Limit(), Reason: "congested"})
		r.gate.shedder.patience = r.law.Patience()
		if r.limit = cmp.Or(r.law.Limit(), math.MaxInt); !busy {
			r.usedAt = now
			l.active.Remove(&r.activeNode)
		}
	}
	return events
}
