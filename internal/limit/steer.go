package limit

import "math"

// steering is a law's state while it has a limit.
type steering struct {
	before reading // when the limit was imposed
	epoch  uint16  // the first under it
	crowd  int     // jobs in flight then, until they have drained

	work        float64 // jobs' worth that the dependency does
	doubtedWork float64 // work, before probes began to doubt the baseline
	verified    float64 // the most work since the last probe
	thrashes    bool    // the dependency did less in the crowd than it does now
	verdictDue  bool    // on that
	confirmed   bool    // a probe has borne out the baseline
	latency     seconds // of the jobs that take most of the time
	patience    seconds
	calm        int // windows in a row in which more jobs did not take longer
	setbacks    int // times that it has gone back to the usual number
	silences    int // windows in a row in which none completed

	since              seconds
	arrivals, unserved int
	behind             bool // the limit did not keep up with the arrivals in the period before
}

// allowance is the limit for a dependency that does so many jobs' worth of work. The excess keeps it
// busy. It is a larger share of a small limit, so that those who share a dependency even out, and of
// a favoured one, so that the others give way to it.
func (l *Law) allowance(work float64, load Load) float64 {
	if load.Favoured {
		work = max(work, l.watcher.usual)
	}
	excess := 0.15*work + (0.4+0.5*min(l.baseline.scatter.mean, 1))*math.Sqrt(work) + 1
	if s := &l.steering; s.thrashes || load.Outranked {
		excess /= 2
	}
	excess += min(1.5*l.baseline.uncertainty(), 0.5) * work
	if load.Favoured {
		excess = 0.5*work + 1.5*excess
	}
	return work + excess
}

func (l *Law) steer(now seconds, load Load) {
	w, s := &l.window, &l.steering
	age, total, noise := now-w.began, w.latency.total(), l.baseline.noiseOf(&w.latency)
	precise := noise <= 0.08 && total.n >= 2*minEndings
	switch {
	case l.outlived(now) || l.disproved(now, load) || l.limit == l.ceiling && s.unproven():
		l.lift(now)
	case l.silent(now):
	case l.probeDue(now, load):
		l.beginProbe(now, s.work, l.limit)
	case age >= max(minWindow, s.latency) && total.n >= 4 && (precise || age >= max(0.4, 2*s.latency)):
		l.adjust(now, load, noise)
	case w.givenUp() >= 2*minEndings && w.givenUp() > 4*total.n && s.crowd == 0:
		s.work /= 2
		l.setLimit(l.limit / 2)
		l.restart(now)
	}
}

// unproven says that the limit is one that Between began with, and no congestion has been seen.
func (s *steering) unproven() bool { return s.before.length == 0 }

func (l *Law) probeDue(now seconds, load Load) bool {
	s := &l.steering
	if l.limit == l.ceiling && s.confirmed && s.calm > 0 {
		return false // the dependency has room, and no finding could raise the limit
	}
	return l.probe.due > 0 && now >= l.probe.due && load.Waiting > 0 && l.window.endings[Completed] > 0 && (s.behind || l.ceiling > 0)
}

// adjust sets the limit from a window with enough samples.
func (l *Law) adjust(now seconds, load Load, noise float64) {
	w, s := &l.window, &l.steering
	// Work is known from latency and from throughput. After a change they err in opposite directions.
	inflation, byLatency := l.baseline.compare(&w.latency)
	byThroughput := l.read(now).work()
	work := math.Sqrt(byLatency * byThroughput)
	switch stragglers := inflation < 1.6 && byThroughput < byLatency/2.5; {
	case byThroughput/l.limit > 1.25+2*noise && inflation < 0.8-noise:
		l.baseline.replace(&w.latency) // no more work can be done than is in flight
		l.probe.agreements = 0
		l.restart(now)
		return
	case stragglers && s.unproven():
		l.lift(now)
		return
	case stragglers:
		work = byLatency // they hold nobody up
	}
	roomy := inflation*byLatency/work*(1+0.7*noise) < (1+l.allowance(work, load)/work)/2
	if !roomy && now-w.began < 2*s.latency {
		return
	}
	l.takeIn(work, noise, roomy)
	switch target := l.allowance(s.work, load); {
	case !w.wanted:
	case s.work < 0.6*s.verified && inflation > 1.3:
		l.beginProbe(now, s.work, target) // either the dependency can do less, or its jobs take longer
	case w.endings[Completed] == 0:
	case roomy:
		l.grow(target, noise, inflation+noise < 1.06)
	default:
		s.calm = 0
		l.setLimit(target)
	}
	if l.restart(now); l.probe.due == 0 && l.probe.phase == notProbing {
		l.scheduleProbe(now, s.latency)
	}
}

// takeIn updates what is known of the dependency. Only a large and clear change counts in full.
func (l *Law) takeIn(work, noise float64, roomy bool) {
	s, ls := &l.steering, &l.window.latency
	l.baseline.learnScatter(ls)
	s.latency = max(ls.total().long(), 0.75*s.latency, l.baseline.long())
	s.patience, s.crowd = l.baseline.long(), 0
	if !roomy && work > 0.6*s.work || noise > 0.1 {
		work = s.work + (work-s.work)*min(max(0.06/noise, 0.25), 0.5)
	}
	if s.work, s.verified = work, max(s.verified, work); s.verdictDue && !roomy {
		s.verdictDue, s.thrashes = false, work > 1.3*s.before.work()+1
	}
}

// grow raises a limit that holds jobs back from a dependency with room to spare, faster each time.
func (l *Law) grow(target, noise float64, ample bool) {
	s := &l.steering
	switch s.calm++; {
	case s.calm == 1 && ample, s.calm == 2 && !ample, s.calm > 2 && noise > 0.12:
		target = max(target, (1.5-min(noise, 0.3))*l.limit)
	case s.calm >= 2:
		target = max(target, 2*l.limit)
	}
	if s.calm >= min(1+s.setbacks, 2) && l.limit < l.watcher.usual {
		target = max(target, 1.2*l.watcher.usual) // the trouble may be over
		s.setbacks++
	}
	l.setLimit(max(target, l.limit+1))
}

// outlived says whether the limit has kept up with the arrivals for a while.
func (l *Law) outlived(now seconds) bool {
	s := &l.steering
	if l.ceiling > 0 || now-s.since < max(2, 4*s.latency) {
		return false
	}
	s.behind = s.unserved > s.arrivals/100
	s.since, s.arrivals, s.unserved = now, 0, 0
	return !s.behind
}

// disproved says whether throughput has risen while the crowd is still there, so it was no bottleneck.
func (l *Law) disproved(now seconds, load Load) bool {
	w, s := &l.window, &l.steering
	if load.Favoured && load.Excused && !s.confirmed {
		return true
	}
	if load.Working < s.crowd*7/10 {
		s.crowd = 0
	}
	expected := s.before.completed / s.before.length * (now - w.began)
	return s.crowd > 0 && now-w.began > s.before.length/2 && s.before.completed >= minEndings &&
		w.completed() > 1.6*expected+3*math.Sqrt(expected)+minEndings
}

// silent says whether the dependency has stalled. That is no reason to cut the limit, unless it
// lasts, and the jobs that sat through it say nothing about the time after.
func (l *Law) silent(now seconds) bool {
	w, s := &l.window, &l.steering
	switch {
	case l.completedAt == now && w.completed() > 0 && s.silences > 0:
		s.silences = 0
		l.epoch++
		l.setLimit(max(l.limit, l.allowance(s.work, Load{})))
	case now-max(w.began, l.completedAt) < max(0.25, 4*s.latency):
		return w.completed() == 0
	case w.givenUp() == 0 && w.wanted && s.unproven():
		l.setLimit(2 * l.limit) // nothing has shown that it needs to be so low
	case w.givenUp() == 0:
		s.silences = max(s.silences, 1)
		return true
	default:
		if s.silences++; s.silences%4 == 0 {
			s.work /= 2
			l.setLimit(l.limit / 2)
		}
	}
	l.restart(now)
	return true
}
