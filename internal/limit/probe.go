package limit

import "math"

// A probe measures the unloaded latency, by allowing less than the dependency can do. It follows a
// cohort of jobs by when they start, since the first to end are the quick ones.
type probe struct {
	phase      probePhase
	due        seconds // the next one
	agreements int     // of probes with the baseline, in a row
	last       finding // if the last one found a higher latency than the baseline

	began, drainedAt, enrolledFrom, enrolledTo seconds
	depth, resume                              float64 // the limit during it, and afterwards
	epoch                                      uint16
	enrolled, ended                            int
	cohort                                     latencies
}

// A finding is what a probe found, if that was in doubt.
type finding struct {
	inflation float64
	since     seconds // when probes first found about the same
}

type probePhase uint8

const (
	notProbing probePhase = iota
	draining              // to the lower limit
	enrolling             // the cohort
	following             // it to its end
)

// Probes take about a probeRarity-th of the time.
const probeRarity = 16

// After this many agreements, probes become rare and shallow.
const trusted = 2

func (l *Law) beginProbe(now seconds, work, resume float64) {
	p := &l.probe
	depth := 0.75
	if p.agreements < trusted-1 || !l.steering.confirmed {
		depth = 0.55
	}
	*p = probe{phase: draining, agreements: p.agreements, last: p.last, began: now, drainedAt: now, resume: resume}
	l.setLimit(depth * work)
	p.depth = l.limit
}

func (l *Law) advanceProbe(now seconds, load Load) {
	p, s := &l.probe, &l.steering
	if l.outlived(now) || l.disproved(now, load) {
		l.lift(now)
		return
	}
	if p.began == 0 {
		p.began, p.enrolledFrom = now, now
	}
	total := p.cohort.total()
	latency := max(total.long(), l.baseline.long())
	// A queue at a bottleneck would have moved in the time that it takes to work it off.
	if p.phase != following && (s.before.grown < s.before.completed/2 && !l.baseline.mixed() || l.ceiling > 0) && load.Working >= l.Limit() &&
		now-max(l.completedAt, p.began) > 0.1+3*s.before.latency()+3*max(latency, s.latency)*(1+float64(load.Working)/max(s.work, 1)) {
		l.abandonProbe(now, load)
		return
	}
	switch p.phase {
	case draining:
		if load.Working > l.Limit() {
			p.drainedAt = now
		} else if p.agreements >= trusted-1 || now-p.drainedAt >= 2*min(s.latency, 0.25) { // others' backlogs drain too
			l.epoch++
			p.phase, p.epoch, p.enrolledFrom, s.crowd = enrolling, l.epoch, now, 0
		}
	case enrolling:
		age := now - p.enrolledFrom
		precise := total.n >= 4 && age > latency && (l.baseline.noiseOf(&p.cohort) < 0.1 || age > max(0.5, 2*latency))
		if precise || p.ended >= 8 && p.ended > 4*int(total.n) && age > 1 {
			l.epoch++
			p.phase, p.enrolledTo = following, now
			l.setLimit(p.resume)
		}
	case following:
		if p.ended >= p.enrolled || now-p.enrolledTo > max(3*latency, p.enrolledTo-p.enrolledFrom) {
			l.endProbe(now, load)
		}
	}
}

// abandonProbe gives up on jobs that are stuck, and in no queue.
func (l *Law) abandonProbe(now seconds, load Load) {
	if l.steering.crowd = 0; l.ceiling == 0 && !l.steering.confirmed {
		l.watcher.usual = float64(load.Working)
		l.lift(now)
		return
	}
	l.probe.phase = notProbing
	l.setLimit(l.probe.resume)
	l.scheduleProbe(now, now-l.probe.began)
	l.restart(now)
}

func (l *Law) endProbe(now seconds, load Load) {
	p, s := &l.probe, &l.steering
	p.phase, s.verified = notProbing, 0
	l.restart(now)
	defer l.scheduleProbe(now, p.enrolledTo-p.enrolledFrom)
	total := p.cohort.total()
	if total.n < 4 {
		return
	}
	inflation, _ := l.baseline.compare(&p.cohort)
	noise := math.Hypot(l.baseline.noiseOf(&p.cohort), l.baseline.uncertainty())
	margin := math.Exp(0.1+2.7*noise) - 1
	last, agreements := p.last, p.agreements
	p.last, p.agreements, s.latency = finding{}, min(agreements, 0), max(total.long(), l.baseline.long())
	switch {
	case !l.baseline.known():
		p.agreements = trusted - 1
		l.baseline.learn(&p.cohort)
	case inflation < 1/(1+margin):
		l.baseline.replace(&p.cohort)
		s.work = min(s.work, max(s.work*inflation, p.depth))
		// It may be lower still, and by many times if the baseline was learnt in a crowd.
		l.beginProbe(now, min(s.work, 16+s.work/4), l.allowance(s.work, load))
	case inflation <= 1+margin:
		s.confirmed = true
		if p.agreements = agreements + 1; math.Abs(math.Log(inflation)) > 0.05+1.5*noise {
			l.baseline.distrust()
			p.agreements = min(agreements, trusted-1)
		}
		if l.baseline.learn(&p.cohort); l.baseline.uncertainty() > 0.15 {
			p.agreements = min(p.agreements, trusted-1)
		}
		if last.since > 0 {
			s.work = max(s.work, p.depth)
			l.setLimit(l.allowance(s.work, load))
		}
	case inflation < 1.6 && s.confirmed:
		if p.last.inflation = inflation; last.inflation > 0 {
			l.baseline.replace(&p.cohort)
			p.last = finding{}
		}
	default:
		l.doubt(now, load, last, inflation, margin)
	}
}

// scheduleProbe picks a multiple of the period, so that all who share a dependency give it room together.
func (l *Law) scheduleProbe(now, cost seconds) {
	rarity := float64(probeRarity)
	if l.probe.agreements < trusted-1 {
		rarity /= 4
	}
	period := math.Exp2(math.Ceil(math.Log2(max(2, rarity*(cost+l.baseline.long())))))
	l.probe.due = (math.Floor(now/period+0.25) + 1) * period
}

// doubt follows a probe that found a higher latency than the baseline. If the dependency is still
// crowded, allowing less will help. If that does not, its jobs have become slower, unless another
// process is crowding it for a while.
func (l *Law) doubt(now seconds, load Load, last finding, inflation, margin float64) {
	p, s := &l.probe, &l.steering
	p.last = finding{inflation, now}
	alike := last.since > 0 && math.Abs(math.Log(inflation/last.inflation)) < 0.05+math.Log1p(margin)/2
	if alike {
		p.last = last
	}
	if !alike || s.confirmed && now-last.since < rivalsLast {
		if last.since == 0 {
			s.doubtedWork = s.work
		}
		if !alike {
			s.work = min(s.work, p.depth*max((1+margin/2)/inflation, 0.5))
		}
		l.beginProbe(now, s.work, l.allowance(s.work, load))
		return
	}
	p.last = finding{}
	l.baseline.replace(&p.cohort)
	if l.ceiling == 0 && !s.confirmed && p.cohort.total().mean() > 0.8*s.before.latency() {
		l.lift(now) // the limit did not help
		return
	}
	if !s.confirmed { // otherwise it grows from where it is, in case a rival is the cause after all
		s.work = max(s.doubtedWork, s.before.work()) * inflation
	}
	l.setLimit(l.allowance(s.work, load))
}

// rivalsLast is how long latency must hold steady to show that no other process is the cause.
const rivalsLast seconds = 1
