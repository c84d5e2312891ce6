package limit

import "time"

const (
	// The processors are short when the run queue has risen again and again for shortFor, and the
	// lag is beyond shortLag.
	shortFor = 200 * time.Millisecond
	shortLag = 50 * time.Millisecond
	rises    = 4
	// The limit is raised, quickly while the lag is below lowLag, and cut while it is above highLag, both
	// counted from the lag that remains when almost no job runs.
	lowLag, highLag = 3 * time.Millisecond, 8 * time.Millisecond
	// It is lifted when it has kept up with the arrivals for this long.
	settled = 2 * time.Second
)

// A Reading is the state of Go's scheduler.
type Reading struct {
	Procs, Runnable int
	Lag             time.Duration // how long a goroutine waited for its turn
}

// Processors limits all jobs together while the processors cannot keep up. A lag that is high but
// steady comes from a fixed number of clients, or from other work, and is left alone. The zero value
// has no limit.
type Processors struct {
	limit         float64
	now           time.Duration
	strainedUntil time.Duration

	began, peakAt time.Duration // of the present rise of the run queue
	peak, rises   int

	tolerated time.Duration // a lag that a limit has been found not to help

	relievedAt       time.Duration // when the lag was last short
	lag, ambient     time.Duration // smoothed; what other work adds to it
	crowdedTicks     int
	since, interval  time.Duration // of this period; between starts, in the one before
	arrivals, starts int
}

// Limit returns 0 if there is none.
func (p *Processors) Limit() int { return int(p.limit) }

// Limited reports whether there is a limit.
func (p *Processors) Limited() bool { return p.limit > 0 }

// Admits reports whether a job may start beside so many.
func (p *Processors) Admits(working int) bool { return p.limit == 0 || working < int(p.limit) }

// Strained reports whether jobs have lately been slowed by waiting for a processor.
func (p *Processors) Strained() bool { return p.now < p.strainedUntil }

// Patience is as for a [Law].
func (p *Processors) Patience() time.Duration { return max(2*highLag, 3*p.interval) }

// Arrive counts a job that wants to start.
func (p *Processors) Arrive() { p.arrivals++ }

// Start counts one that does.
func (p *Processors) Start() { p.starts++ }

// Tick lets the law act.
func (p *Processors) Tick(now time.Duration, r Reading, load Load) {
	if p.now = now; r.Lag > shortLag/2 {
		p.strainedUntil = now + 4*r.Lag
	}
	if p.limit == 0 {
		p.watch(r)
		return
	}
	if r.Lag < shortLag || load.Working > max(p.Limit(), r.Runnable/2) {
		p.relievedAt = now
	} else if now-p.relievedAt > settled/4 {
		*p = Processors{now: now, tolerated: 2 * r.Lag} // other work keeps the processors busy
		return
	}
	p.steer(r, load)
	if p.starts > 0 {
		p.interval = (now - p.since) / time.Duration(p.starts)
	}
	if now-p.since >= settled {
		if p.arrivals-p.starts <= p.arrivals/100 {
			*p = Processors{now: now}
		}
		p.since, p.arrivals, p.starts = now, 0, 0
	}
}

func (p *Processors) watch(r Reading) {
	switch {
	case r.Runnable <= r.Procs && r.Lag < highLag:
		p.began, p.peak, p.rises, p.arrivals, p.tolerated = p.now, r.Procs, 0, 0, 0
	case r.Runnable > p.peak+p.peak/5:
		p.peak, p.peakAt = r.Runnable, p.now
		p.rises++
	case p.now-p.peakAt > settled:
		p.rises = 0
	}
	// The run queue stops growing when new connections no longer get as far as that.
	growing := p.rises >= rises && p.peak > 16*r.Procs && p.peakAt-p.began > shortFor || r.Lag > shortFor
	if growing && r.Lag > max(shortLag, p.tolerated) && p.arrivals > 0 {
		p.relievedAt, p.limit, p.since, p.arrivals, p.starts = p.now, float64(2*r.Procs), p.now, 0, 0
	}
}

func (p *Processors) steer(r Reading, load Load) {
	floor := float64(r.Procs)
	if load.Working > p.Limit()+r.Procs {
		return // the last cut has yet to work
	}
	p.lag += (min(r.Lag, 2*(p.lag+highLag)) - p.lag) / 2
	// The lag is that of other work only if more goroutines keep waiting than there are jobs.
	if p.crowdedTicks++; r.Runnable <= min(load.Working, r.Procs) || r.Lag < highLag {
		p.crowdedTicks = 0
	}
	if p.limit < floor+1 && p.crowdedTicks >= 8 {
		p.ambient += (max(2*p.lag-2*highLag, 0) - p.ambient) / 2
	} else if p.lag < p.ambient/4 || p.crowdedTicks == 0 {
		p.ambient -= p.ambient / 16
	}
	wanted := load.Waiting > 0 && load.Working >= p.Limit()/2
	switch {
	case p.lag > highLag+p.ambient:
		p.limit = max(floor, 0.93*p.limit-0.25)
	case wanted && p.lag < lowLag+p.ambient:
		p.limit = 1.1*p.limit + 0.25
	case wanted:
		p.limit = 1.02*p.limit + 0.05
	}
}
