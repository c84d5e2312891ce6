package limit

import "math"

const (
	minEndings         = 6
	minWindow  seconds = 0.04
	// A latency far above the baseline is believed to be normal when it has lasted this long.
	newNormal seconds = 30
)

// A watcher is a law's state while it has no limit. It learns what is usual, and begins an episode
// when there are many more jobs in flight than that.
type watcher struct {
	usual   float64 // jobs in flight
	calm    seconds // how long that has been learnt for; 0 if the baseline is only a first guess
	slowFor seconds // how long latency has been far above the baseline, with no crowd
	crowded bool    // at the last tick
	episode episode
}

func (l *Law) watch(now seconds, load Load) {
	if !l.windowOver(now, load) {
		return
	}
	wt, r := &l.watcher, l.read(now)
	ep := &wt.episode
	ep.track(&r, load.Working)
	switch recent := ep.recent(r); {
	case load.Excused:
		ep.end()
	case l.ceiling > 0 && l.window.slow > max(2*minEndings, int(l.window.latency.total().n/2)):
		l.impose(now, load, r) // a ceiling keeps the pile from growing
	case recent.abandoned():
		l.impose(now, load, ep.busiest(r))
	case recent.givenUp >= 2*minEndings && ep.strained.length > 0:
		l.impose(now, load, ep.strained) // and now the jobs that meet the bottleneck are all given up
	case l.baseline.overall.weight < minEndings:
		l.baseline.learn(&l.window.latency)
		wt.usual, wt.calm = min(float64(load.Working), r.took/r.length), 0
	case wt.crowded:
		l.follow(now, load, r, recent)
	default:
		ep.end()
		l.learn(r)
	}
	l.restart(now)
}

// windowOver says whether there is enough to read. Windows grow longer as an episode goes on.
func (l *Law) windowOver(now seconds, load Load) bool {
	w, wt, long := &l.window, &l.watcher, l.baseline.long()
	age, length := now-w.began, max(minWindow, long/3, min(wt.episode.length()/6, 2*long+0.25))
	wasCrowded := wt.crowded
	wt.crowded = float64(load.Working) > 1.5*wt.usual+3*math.Sqrt(wt.usual)+4
	// A quiet window that a crowd has broken into ends early, so that the next is all of a piece.
	if wt.crowded && !wasCrowded && age > 4*length && w.completed() > 0 {
		wt.episode.end()
		return true
	}
	return age >= length && w.completed()+w.givenUp()/2 >= minEndings
}

// abandoned says that callers are giving up on most jobs, or on many while the rest are slow.
func (r reading) abandoned() bool {
	return r.givenUp >= 2*minEndings && (r.givenUp > 2*r.completed || r.inflation() > 2 && r.givenUp > r.completed/3)
}

// follow adds r to the episode, and acts on what that shows.
func (l *Law) follow(now seconds, load Load, r, recent reading) {
	wt, b := &l.watcher, &l.baseline
	ep, guessing, long := &wt.episode, wt.calm == 0, b.long()
	if ep.add(r); ep.n == 1 && !guessing && !b.mixed() {
		l.epoch++ // the last of the old jobs and the first of slower ones would add up to a steady flow
	}
	if b.mixed() && recent.long() > 3*long && recent.slowJobs() >= minEndings && recent.bottleneck(long) > leastBottleneck {
		ep.strained = recent
	}
	switch late, verdict := ep.judge(long, guessing); {
	case verdict == congested:
		l.impose(now, load, late)
	case verdict == flowing && guessing:
		b.replace(&l.window.latency) // it came from the first jobs to end, which are the quick ones
	case verdict != suspect && late.steady(load.Working):
		if inflation := late.inflation(); guessing && inflation > 1.3 {
			b.scale(inflation)
			b.learn(&l.window.latency)
		}
		ep.end()
		wt.usual, wt.calm = float64(load.Working), wt.calm+0.1
	}
}

// steady says that for a good while as many jobs have ended as have started.
func (r reading) steady(working int) bool {
	return r.length > max(1, 1.5*r.latency()) && r.givenUp < r.completed/3 &&
		math.Abs(r.grown-r.givenUp) <= 2*math.Sqrt(float64(working))+2
}

// learn keeps what is usual up to date. A much longer latency must last before it is believed, or a
// queue that grows slowly would drag the baseline along.
func (l *Law) learn(r reading) {
	wt, b, ls := &l.watcher, &l.baseline, &l.window.latency
	memory := max(10, 30*b.long())
	if wt.slowFor += r.length; wt.calm < 2 || r.inflation() < 2+4*b.noiseOf(ls) {
		wt.slowFor = 0
	}
	if wt.slowFor == 0 || wt.slowFor > newNormal {
		b.learn(ls)
	}
	wt.calm += r.length
	wt.usual += (r.meanPile() - wt.usual) * min(r.length/min(wt.calm+0.5, memory), 0.5)
}

// impose sets the first limit, from a reading of the dependency at full stretch.
func (l *Law) impose(now seconds, load Load, r reading) {
	work, stalled := max(r.work(), 1), r.completed < minEndings
	if b := &l.baseline; b.mixed() && !stalled {
		work = min(work, 1.3*r.bottleneck(b.long())) // the quick jobs got through, however many came
	}
	if stalled {
		work = 1.5*l.watcher.usual + 2
	} else if r.completed < 2*minEndings {
		work = max(work, l.watcher.usual)
	}
	l.watcher.episode.end()
	l.steering = steering{since: now, before: r, crowd: load.Working, latency: l.baseline.long(), work: work, verdictDue: true}
	l.epoch++
	l.steering.epoch = l.epoch
	l.setLimit(l.allowance(work, load))
	if l.probe = (probe{agreements: -1}); l.watcher.calm > 2 {
		l.probe.agreements = trusted - 1
	}
	if !stalled || !l.baseline.known() {
		l.beginProbe(now, work, l.limit)
	}
}

func (l *Law) lift(now seconds) {
	l.epoch++
	l.limit, l.probe, l.steering = 0, probe{}, steering{}
	l.restart(now)
}
