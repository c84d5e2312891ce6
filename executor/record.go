package executor

import (
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/container"
	"github.com/penstock-go/penstock/internal/limit"
)

// A permit is the right to run one job. The zero permit is none.
type permit struct {
	gate   *gate   // that issued it
	worker *worker // if that is the pool's
}

// A record is the scheduler's state for a job that runs, or that more than the queue must know of.
// Records are used again, which keeps a plain job small.
type record struct {
	job    *job
	index  int // in records.all
	status     // cleared when the record is freed

	// Rarely used, so cleared only if used says so.
	parkState
	loanState
}

type status struct {
	permit          permit
	home            *gate   // where its permit came from; nil for a job that runs without one
	runner          *worker // whose goroutine runs it
	since           instant // roughly when it started
	timedFrom       instant // exactly, if it is timed
	waitsAt         *gate   // unless that is the pool's
	mailbox         chan verdict
	route           *route
	sample          limit.Sample
	outer           *job      // the task whose nested Do this is
	subtasks        *subtasks // its own, or those that it is one of
	isSubtask       bool
	exempt, metered bool // from the processors' limit; counted for it
	ownsSubtasks    bool // what it submits and waits for does not go to the pool
	charged         int8 // to its tenant
	gauged          bool // its running time is to go into durations
	byPolicy        bool // a rejection policy runs it in its submitter
	stream, used    bool
}

// records keeps the records, those in use first.
type records struct {
	all   []*record
	inUse int
	peak  int // the most in use during this tick

	clock     *clock
	coarseNow instant
	refresh   alarm
}

const (
	spareRecords = 64
	// One reading of the clock serves as the start time of jobs for this long. A reading for each
	// would cost as much as the rest of a short job's way.
	coarseTick = 100 * time.Millisecond
)

func (rs *records) init(e *Executor) {
	rs.clock = &e.clock
	rs.refresh.ring = func() {
		s := e.lockLazily()
		defer s.unlock()
		rs.refresh.rang()
		rs.trim()
	}
}

// of returns j's record, which it makes if there is none.
func (rs *records) of(j *job) *record {
	if j.record == nil {
		if rs.inUse == len(rs.all) {
			rs.all = append(rs.all, &record{index: rs.inUse})
		}
		j.record = rs.all[rs.inUse]
		j.record.job = j
		rs.inUse++
		rs.peak = max(rs.peak, rs.inUse)
	}
	return j.record
}

func (rs *records) free(r *record) {
	if r.used {
		r.parkState, r.loanState = parkState{}, loanState{}
	}
	r.job.record, r.job, r.status = nil, nil, status{}
	rs.inUse--
	if last := rs.all[rs.inUse]; last != r {
		rs.all[r.index], rs.all[rs.inUse] = last, r
		r.index, last.index = last.index, r.index
	}
	if rs.plentyFor(rs.inUse) {
		rs.roughly() // so that trim follows
	}
}

func (rs *records) plentyFor(jobs int) bool { return len(rs.all) > 4*jobs+spareRecords }

// trim lets go of the records that a whole tick has not needed.
func (rs *records) trim() {
	if rs.plentyFor(rs.peak) {
		rs.all = slices.Clone(rs.all[:2*rs.peak])
	}
	if rs.peak = rs.inUse; rs.plentyFor(rs.inUse) {
		rs.readClock()
	}
}

func (rs *records) each(yield func(*record) bool) { slices.Values(rs.all[:rs.inUse])(yield) }

// running yields the record of every running job.
func (rs *records) running(yield func(*record) bool) {
	for _, r := range rs.all[:rs.inUse] {
		if r.job.position == running && !yield(r) {
			return
		}
	}
}

func (rs *records) roughly() instant {
	if !rs.refresh.isSet() {
		rs.readClock()
	}
	return rs.coarseNow
}

func (rs *records) readClock() {
	rs.coarseNow = rs.clock.now()
	rs.refresh.ringBy(rs.coarseNow+coarseTick, rs.coarseNow)
}

// exemptAsStream says that r needs a permit only in order to lend it.
func (r *record) exemptAsStream() bool { return r.stream && r.route != nil && r.lender == nil }

// tell wakes the job's submitter, if it sleeps.
func (r *record) tell(v verdict) {
	if r.mailbox != nil {
		r.mailbox <- v
	}
}

// receive gives the running job a permit back.
func (s *scheduler) receive(r *record, p permit) {
	if r.exemptAsStream() && r.willLend.Len() == 0 {
		s.parking.excuse(r)
		s.giveBack(p)
		return
	}
	r.permit = p
	s.parking.received(r)
	s.loans.received(r)
}

// takePermit takes the permit of a running job that is waiting.
func (s *scheduler) takePermit(r *record) permit {
	p := r.permit
	if r.permit = (permit{}); p.gate != nil {
		p.gate.parked.Remove(&r.parkNode)
	}
	return p
}

func (s *scheduler) giveBack(p permit) {
	if p.gate != nil {
		p.gate.issuer.release(p)
	}
}

// charge counts r among its tenant's running jobs, or ceases to.
func (s *scheduler) charge(r *record, running bool) {
	if s.hasTenants {
		s.chargeTenant(r, running)
	}
}

// noteTenant starts the counting when the first tenant shows up.
func (s *scheduler) noteTenant(j *job) {
	if s.hasTenants || j.ticket.Tenant == "" {
		return
	}
	s.hasTenants = true
	for r := range s.records.running {
		s.charge(r, r.owedBy == nil && r.heir == nil && !r.exemptAsStream())
	}
}

func (s *scheduler) chargeTenant(r *record, running bool) {
	tenant, cost := r.job.ticket.Tenant, 0
	if running && r.route != nil {
		cost = r.route.law.Cost(tenant)
	} else if running {
		cost = limit.FullCost
	}
	s.queue.Charge(tenant, cost-int(r.charged))
	r.charged = int8(cost)
}

// claim makes j a running job with permit p. Whoever calls it sees that j is run.
func (s *scheduler) claim(j *job, p permit) *record {
	if j.waiting() {
		s.gateOf(j).advance(j)
	}
	if j.ranked {
		s.noteTenant(j)
		s.queue.Start(j, &j.ticket)
	}
	r := s.records.of(j)
	j.position, r.permit, r.home, r.since = running, p, p.gate, s.records.roughly()
	s.tally.active++
	s.charge(r, true)
	r.gauged = r.gauged || j.mode != detached && sampled(j.id)
	if r.route != nil && s.limiter.started(r) || r.gauged {
		r.timedFrom = s.e.now()
	}
	return r
}

// start runs j with permit p.
func (s *scheduler) start(j *job, p permit) { s.launch(s.claim(j, p)) }

// launch tells whoever is to run a job that has been claimed.
func (s *scheduler) launch(r *record) {
	switch j, w := r.job, r.permit.worker; {
	case j.mode == inCaller:
		r.tell(verdict{})
	case w != nil && s.pool.canRunOn(w):
		s.pool.hand(r, w)
	default:
		go j.runDetached()
	}
}

// finish counts a job that has ended, and frees whatever it had. It reports whether its permit has
// gone to a caller of Do that is asleep.
func (s *scheduler) finish(j *job, end *finale) (wokeCaller bool) {
	s.tally.outcomes[end.outcome]++
	if j.marks&late == 0 {
		s.tally.finished++
	}
	r, ran := j.record, j.position == running
	if r != nil && r.used && !ran {
		j.stall(false)
	}
	j.position, j.task = ended, nil
	if r == nil {
		return false
	}
	var took time.Duration
	if r.timedFrom != 0 {
		took = s.e.now() - r.timedFrom
	}
	p := r.permit
	if r.used {
		if r.owedBy != nil && r.lender != nil {
			r.permit, _ = r.owedBy.issuer.reissue(true) // its lender goes on now, and must be counted
		}
		s.parking.ended(r)
		p = s.loans.ended(r)
	}
	if r.subtasks != nil {
		r.subtasks.ended(r)
	}
	if s.charge(r, false); ran {
		s.tally.active--
		if j.keyed() {
			s.leaveKey(j)
		}
		if r.gauged && end.evidence == limit.Completed && end.outcome == Succeeded {
			s.durations.observe(j.name, took)
		}
		if r.route != nil {
			s.limiter.ended(r, took, end.evidence)
		}
	}
	runner := r.runner
	s.records.free(r)
	if runner != nil && s.pool.vacate(runner, p, end.exiting) {
		return false
	}
	if p.worker == nil {
		s.giveBack(p)
		return false
	}
	waiting := s.tally.queued + s.tally.blocked
	s.pool.reuse(p.worker, false)
	return j.mode == inCaller && s.tally.queued+s.tally.blocked < waiting && !p.worker.occupied
}

// A roster is the list of gates of one kind at which a job waits.
type roster = container.List[gate]
