package limit

import "time"

const (
	// The processors are short when the lag has passed shortLag and has kept rising.
	shortLag = 30 * time.Millisecond
	rises    = 3
	shortFor = 250 * time.Millisecond
	// The limit is raised while the lag is below lowLag and cut while it is above highLag, both
	// counted from the lag that remains when almost no job runs.
	lowLag, highLag = 2 * time.Millisecond, 8 * time.Millisecond
	// It is lifted when it has kept up with the arrivals for this long.
	settled = 2 * time.Second
)

// Processors limits all jobs together while the processors cannot keep up. Its signal is the lag:
// how long a goroutine waits for its turn. A lag that is high but steady comes from a fixed number
// of clients, or from other work, and is left alone. The zero value has no limit.
type Processors struct {
	limit       float64
	peak        time.Duration // of the lag, in this rise
	rises       int
	began, last time.Duration // of this rise; the lag before this one
	peakAt      time.Duration
	ambient     time.Duration
	strained    time.Duration // until when latencies are not to be trusted
	now         time.Duration

	since            time.Duration
	arrivals, starts int
}

// Limit returns 0 if there is none.
func (p *Processors) Limit() int { return int(p.limit) }

// Limited reports whether there is a limit.
func (p *Processors) Limited() bool { return p.limit > 0 }

// Admits reports whether a job may start beside so many.
func (p *Processors) Admits(working int) bool { return p.limit == 0 || working < int(p.limit) }

// Strained reports whether jobs have lately been slowed by waiting for a processor.
func (p *Processors) Strained() bool { return p.now < p.strained }

// Arrive counts a job that wants to start.
func (p *Processors) Arrive() { p.arrivals++ }

// Start counts one that does.
func (p *Processors) Start() { p.starts++ }

// Tick takes a measurement of the lag.
func (p *Processors) Tick(now, lag time.Duration, procs int, load Load) {
	if p.now = now; lag > shortLag {
		p.strained = now + 4*lag
	}
	if p.limit == 0 {
		p.watch(now, lag, procs)
		p.arrivals, p.starts = 0, 0
		return
	}
	floor, last := float64(procs), p.last
	p.last = lag
	if p.limit <= floor && load.Working <= procs {
		p.ambient += (lag - p.ambient) / 8
	} else if lag < p.ambient {
		p.ambient -= (p.ambient - lag) / 16
	}
	switch {
	case min(lag, last) > highLag+2*p.ambient && load.Working <= p.Limit():
		p.limit = max(floor, 0.85*p.limit-0.5)
	case lag < lowLag+p.ambient && load.Waiting > 0 && load.Working >= p.Limit()/2:
		p.limit = 1.1*p.limit + 0.25
	}
	if now-p.since >= settled {
		if p.arrivals-p.starts <= p.arrivals/100 {
			*p = Processors{now: now}
		}
		p.since, p.arrivals, p.starts = now, 0, 0
	}
}

func (p *Processors) watch(now, lag time.Duration, procs int) {
	switch {
	case lag < shortLag/2:
		p.peak, p.rises, p.began = 0, 0, now
	case lag > p.peak+p.peak/5:
		p.peak, p.peakAt = lag, now
		p.rises++
	case now-p.peakAt > 10*p.peak:
		p.rises = 0
	}
	if p.rises >= rises && lag > 2*shortLag && now-p.began > shortFor && p.arrivals > 0 {
		p.limit, p.since, p.arrivals, p.starts = float64(2*procs), now, 0, 0
	}
}
