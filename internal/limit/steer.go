package limit

import "math"

// steering is a law's state while it has a limit.
type steering struct {
	before reading // when the limit was imposed
	crowd  int     // jobs in flight then, until they have drained

	work, peak float64 // jobs' worth that the dependency does: lately, and at most
	latency    seconds // of the jobs that take most of the time
	patience   seconds
	calm       int // windows in a row in which more jobs did not take longer
	silences   int // windows in a row in which none completed

	since              seconds
	arrivals, unserved int
}

// allowance is the limit for a dependency that does so many jobs' worth of work. The excess keeps it
// busy. It is a larger share of a small limit, so that those who share a dependency even out, and of
// a favoured one, so that the others give way to it.
func allowance(work float64, load Load) float64 {
	excess := 0.15*work + 0.4*math.Sqrt(work) + 1
	if load.Favoured {
		excess = 0.7*work + 2*excess
	}
	return work + excess
}

func (l *Law) steer(now seconds, load Load) {
	w, s := &l.window, &l.steering
	if l.outlived(now) || l.disproved(now, load) {
		l.lift(now)
		return
	}
	if l.silent(now) {
		return
	}
	age, total, noise := now-w.began, w.latency.total(), w.latency.noise()
	if age < max(minWindow, s.latency) || total.n < 4 || (noise > 0.08 || total.n < 12) && age < max(0.4, 2*s.latency) {
		if w.givenUp() >= minEndings && w.givenUp() > 4*total.n && s.crowd == 0 {
			l.setLimit(l.limit / 2)
			l.restart(now)
		}
		return
	}
	inflation, work := l.baseline.compare(&w.latency)
	s.latency, s.patience = total.long(), 0.8*total.long()/max(inflation, 1)
	if s.crowd = 0; noise > 0.08 {
		work = s.work + (work-s.work)*0.08/noise
	}
	s.work, s.peak = work, max(s.peak, work)
	target := allowance(work, load)
	switch expected := target / work; {
	case inflation*(1-2*noise) > 1.4*expected:
		l.beginProbe(now, work, target) // either the dependency can do less, or its jobs take longer
	case inflation*(1+noise) < 1+(expected-1)/2 && w.wanted:
		l.grow(target)
	case !w.wanted:
	case now >= l.probe.due:
		l.beginProbe(now, work, target)
	default:
		s.calm = 0
		l.setLimit(target)
	}
	l.restart(now)
}

// grow raises a limit that holds jobs back from a dependency with room to spare, faster each time.
func (l *Law) grow(target float64) {
	s := &l.steering
	switch s.calm++; {
	case s.calm == 2:
		target = max(target, 1.5*l.limit, l.watcher.usual)
	case s.calm > 2:
		target = max(target, 2*l.limit)
	}
	l.setLimit(max(target, l.limit+1))
}

// outlived says whether the limit has kept up with the arrivals for a while.
func (l *Law) outlived(now seconds) bool {
	s := &l.steering
	if l.ceiling > 0 || now-s.since < max(2, 4*s.latency) {
		return false
	}
	keptUp := s.unserved <= s.arrivals/100
	s.since, s.arrivals, s.unserved = now, 0, 0
	return keptUp
}

// disproved says whether throughput has risen while the crowd is still there, so it was no bottleneck.
func (l *Law) disproved(now seconds, load Load) bool {
	w, s := &l.window, &l.steering
	if load.Working < s.crowd*7/10 {
		s.crowd = 0
	}
	expected := s.before.throughput * (now - w.began)
	return s.crowd > 0 && s.before.completed >= minEndings && w.completed() > 1.6*expected+3*math.Sqrt(expected)+minEndings
}

// silent says whether the dependency has stalled. That is no reason to cut the limit, unless it
// lasts, and the jobs that sat through it say nothing about the time after.
func (l *Law) silent(now seconds) bool {
	w, s := &l.window, &l.steering
	switch {
	case w.completed() > 0 && s.silences > 0:
		s.silences = 0
		l.epoch++
		l.setLimit(max(l.limit, allowance(s.work, Load{})))
	case w.completed() > 0 || now-w.began < max(0.25, 4*s.latency):
		return w.completed() == 0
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
