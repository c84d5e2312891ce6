package limit

import "math"

// A probe measures the unloaded latency, by allowing less than the dependency can do. It follows a
// cohort of jobs by when they start, since the first to end are the quick ones.
type probe struct {
	phase  probePhase
	due    seconds // the next one
	unsure bool    // of the baseline, so it goes deeper
	doubt  seconds // a higher latency that the last one found, and that the next must confirm

	began, enrolledFrom, enrolledTo seconds
	resume                          float64 // the limit afterwards
	epoch                           uint16
	enrolled, ended                 int
	cohort                          latencies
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

func (l *Law) beginProbe(now seconds, work, resume float64) {
	p := &l.probe
	depth := 0.75
	if p.unsure {
		depth = 0.6
	}
	*p = probe{phase: draining, unsure: p.unsure, doubt: p.doubt, began: now, resume: resume}
	l.setLimit(depth * work)
}

func (l *Law) advanceProbe(now seconds, load Load) {
	p, s := &l.probe, &l.steering
	if l.outlived(now) || l.disproved(now, load) {
		l.lift(now)
		return
	}
	total := p.cohort.total()
	latency := max(total.long(), l.baseline.overall.mean)
	switch p.phase {
	case draining:
		if load.Working <= l.Limit() {
			l.epoch++
			p.phase, p.epoch, p.enrolledFrom, s.crowd = enrolling, l.epoch, now, 0
		}
	case enrolling:
		if p.enrolledFrom == 0 {
			p.began, p.enrolledFrom = now, now
		}
		age := now - p.enrolledFrom
		precise := total.n >= 6 && p.cohort.noise() < 0.1 || total.n >= 3 && age > max(0.5, 2*latency)
		if precise || p.ended >= 4 && total.n == 0 && age > 1 {
			l.epoch++
			p.phase, p.enrolledTo = following, now
			l.setLimit(p.resume)
		}
	case following:
		if p.ended >= p.enrolled || now-p.enrolledTo > 3*max(latency, now-p.began-(now-p.enrolledTo))/2 {
			l.endProbe(now, load)
		}
	}
}

func (l *Law) endProbe(now seconds, load Load) {
	p, s := &l.probe, &l.steering
	p.phase = notProbing
	l.restart(now)
	// On a multiple of the period, so that all who share the dependency give it room together.
	period := math.Exp2(math.Ceil(math.Log2(max(2, probeRarity*(p.enrolledTo-p.enrolledFrom+s.latency)))))
	p.due = (math.Floor(now/period+0.25) + 1) * period
	total := p.cohort.total()
	if total.n == 0 {
		return
	}
	inflation, _ := l.baseline.compare(&p.cohort)
	margin := 0.1 + 2*math.Hypot(p.cohort.noise(), p.cohort.noise()*math.Sqrt(total.n/max(l.baseline.overall.weight, 1)))
	doubt := p.doubt
	p.doubt, p.unsure, s.latency = 0, false, total.long()
	switch {
	case !l.baseline.known():
		l.baseline.learn(&p.cohort)
	case inflation < 1/(1+margin):
		l.baseline.replace(&p.cohort)
		s.work *= inflation
		l.beginProbe(now, s.work, allowance(s.work, load)) // it may be lower still
	case inflation <= 1+margin:
		l.baseline.learn(&p.cohort)
	case doubt == 0 || math.Abs(math.Log(total.mean()/doubt)) > 0.1+1.5*margin:
		p.doubt = total.mean() // someone else may be crowding the dependency for a moment
		l.beginProbe(now, s.work, p.resume)
	case l.ceiling == 0 && total.mean() > 0.8*s.before.latency && s.before.latency > 0 && s.peak == 0:
		l.baseline.replace(&p.cohort)
		l.lift(now) // the limit did not help
	default:
		l.baseline.replace(&p.cohort)
		s.work *= inflation
		l.setLimit(allowance(s.work, load))
	}
}
