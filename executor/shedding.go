package executor

import (
	"time"

	"github.com/penstock-go/penstock/internal/container"
	"github.com/penstock-go/penstock/internal/queue"
)

const (
	// In lasting overload, the Sheddable jobs that have waited promptWait are shed every
	// shedInterval, so each hears within half a second.
	promptWait   = 350 * time.Millisecond
	shedInterval = 100 * time.Millisecond
	// shedGap spaces out the searches for overdue jobs, when many fall due one after another.
	shedGap = 5 * time.Millisecond
)

// A shedder is a gate's view of its Sheddable jobs.
type shedder struct {
	trend    queue.Trend
	checkAt  instant
	patience time.Duration // in lasting overload, a job that has waited longer is not started; 0 if unknown
}

// growing says whether Sheddable jobs are now served newest first.
func (g *gate) growing() bool { return g.shedder.trend.Growing(g.s.e.now(), g.issuer.issued()) }

// noteSheddable counts a Sheddable job that cannot start at once, and returns the time.
func (g *gate) noteSheddable() instant {
	now := g.s.e.now()
	g.shedder.trend.Arrived(now, g.queued.Sheddable(), g.issuer.issued())
	soon := later(now, min(shedInterval, g.s.e.maxWait))
	if g.queued.Sheddable() == 0 || soon < g.shedder.checkAt {
		g.shedder.checkAt = soon
	}
	return now
}

// shedOverdue ends the Sheddable jobs that have waited too long, and sets the alarm for the next.
func (g *gate) shedOverdue() {
	e, sh, now := g.s.e, &g.shedder, g.s.e.now()
	if now >= sh.checkAt {
		maxWait, gap := e.maxWait, shedGap
		overloaded := sh.trend.Overloaded(now, g.issuer.issued())
		if overloaded && maxWait > promptWait {
			maxWait, gap = promptWait, shedInterval
		}
		overdue, next := g.queued.Overdue(now, maxWait, !e.maxWaitGiven && !overloaded)
		for _, j := range overdue {
			g.s.dismiss(j, Dropped, e.errShed)
		}
		if sh.checkAt = next; len(overdue) > 0 {
			sh.trend.Shed(now)
			sh.checkAt = max(next, now+gap)
		}
	}
	g.reviewBy(sh.checkAt, now)
}

// shedIfStale sheds j, whose turn has come, if it has waited too long in lasting overload. A fresher
// job is about to arrive, which will be answered sooner.
func (g *gate) shedIfStale(j *job) bool {
	sh, now := &g.shedder, g.s.e.now()
	if !sh.trend.Overloaded(now, g.issuer.issued()) || !g.queued.Stale(j, now-sh.patience) {
		return false
	}
	g.s.dismiss(j, Dropped, g.s.e.errShed)
	sh.trend.Shed(now)
	return true
}

// displaceFor queues j in the place of a Sheddable job, if one must give way to it.
func (g *gate) displaceFor(j *job) bool {
	if g.queued.Sheddable() == 0 {
		return false
	}
	// Counted first, since j's own arrival may be what shows that the backlog grows.
	before := g.shedder
	if j.ticket.Sheddable {
		g.noteSheddable()
	}
	victim := g.queued.Victim(j.Ticket(), g.growing())
	if victim == nil {
		return false
	}
	g.shedder = before
	g.replace(victim, j, g.s.e.errShed)
	return true
}

// replace gives victim's place in the queue to j.
func (g *gate) replace(victim, j *job, err error) {
	g.enqueue(j)
	g.s.dismiss(victim, Dropped, err)
}

// tooLate says whether j, whose turn has come, should give it to a job that can still make use of it.
func (g *gate) tooLate(j *job) bool {
	deadline, ok := j.ctx.Deadline()
	if !ok || g.issuer.backlog() < 2 {
		return false
	}
	g.s.records.of(j).gauged = true
	left := time.Until(deadline)
	return left > 0 && left < g.s.durations.typical(j.name)
}

// durations knows roughly how long each name's jobs take to succeed.
type durations struct {
	byName container.Table[string, runningMedian]
}

type runningMedian struct {
	value   time.Duration
	samples int
}

const trustedSamples = 3

// sampled picks the jobs to time for durations: the first few, and then one in 32.
func sampled(id uint64) bool { return id <= 256 || id*0x9E3779B97F4A7C15>>59 == 0 }

func (d *durations) observe(name string, took time.Duration) {
	if d.byName.Len() >= maxNames && d.byName.Get(name) == nil {
		*d = durations{}
	}
	m, made := d.byName.Open(name)
	switch {
	case made, took < m.value && m.samples < trustedSamples:
		m.value = took
	case took < m.value:
		m.value = max(took, m.value-m.value/4)
	default:
		m.value = min(took, m.value+m.value/8+time.Microsecond)
	}
	m.samples++
}

// typical returns 0 for a name of which too little is known.
func (d *durations) typical(name string) time.Duration {
	if m := d.byName.Get(name); m != nil && m.samples >= trustedSamples {
		return m.value
	}
	return 0
}
