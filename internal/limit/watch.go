package limit

import "math"

const (
	minEndings         = 6
	minWindow  seconds = 0.04
)

// A watcher tells congestion from the other reasons for jobs to pile up or slow down. If more
// arrive, or each takes longer, or some hang, then the more there are in flight the more end. Only
// at a bottleneck does the pile keep growing while as many end as before, and each takes longer.
type watcher struct {
	usual       float64 // jobs in flight, in calm
	calm        seconds // how long that has been learnt for
	pile        float64 // jobs that have started and not finished, those given up included
	readings    [16]reading
	n           int     // of them in this episode
	crowded     bool    // at the last tick
	strained    reading // the latest in which a slow minority of jobs took much longer than usual
	convictions int     // windows in a row that showed congestion
	slowFor     seconds // how long latency has been steady, and far above the baseline
	dipped      bool    // throughput has
}

// A reading sums up one window or several.
type reading struct {
	length                    seconds
	completed, givenUp, grown float64
	took, unloaded            seconds // of the completed jobs together
	squares                   float64 // of their latencies
	pile                      float64 // times length
}

func (r reading) plus(o reading) reading {
	return reading{
		r.length + o.length, r.completed + o.completed, r.givenUp + o.givenUp, r.grown + o.grown,
		r.took + o.took, r.unloaded + o.unloaded, r.squares + o.squares, r.pile + o.pile,
	}
}

func sum(readings []reading) (total reading) {
	for _, r := range readings {
		total = total.plus(r)
	}
	return total
}

func (r reading) work() float64      { return r.unloaded / max(r.length, 1e-12) }
func (r reading) latency() seconds   { return r.took / max(r.completed, 1) }
func (r reading) long() seconds      { return r.squares / max(r.took, 1e-12) }
func (r reading) inflation() float64 { return max(r.took, 1e-12) / max(r.unloaded, 1e-12) }
func (r reading) meanPile() float64  { return max(r.pile/r.length, 1) }

// bottleneck is work, for the slow jobs alone.
func (r reading) bottleneck(unloaded seconds) float64 { return r.took / r.long() * unloaded / r.length }

func (l *Law) read(now seconds) reading {
	w := &l.window
	r := reading{length: now - w.began, completed: w.completed(), givenUp: w.givenUp()}
	r.grown = float64(w.started - w.endings[Completed] - w.endings[Failed] - w.endings[Inconclusive])
	inflation, _ := l.baseline.compare(&w.latency)
	r.took = r.completed * w.latency.total().mean()
	r.unloaded, r.squares = r.took/inflation, r.took*w.latency.total().long()
	return r
}

func (l *Law) watch(now seconds, load Load) {
	w, wt := &l.window, &l.watcher
	long := l.baseline.long()
	length := max(minWindow, long/3, min(sum(wt.readings[:wt.n]).length/6, 2*long+0.25))
	age, crowded := now-w.began, float64(load.Working) > 1.5*wt.usual+3*math.Sqrt(wt.usual)+4
	// A quiet window that a crowd has broken into ends early, so that the next is all of a piece.
	broken := crowded && !wt.crowded && age > 4*length && w.completed() > 0
	if wt.crowded = crowded; broken {
		wt.n = 0
	}
	if !broken && (age < length || w.completed()+w.givenUp()/2 < minEndings) {
		return
	}
	r := l.read(now)
	if wt.n == 0 {
		wt.pile = float64(load.Working) + r.givenUp - r.grown
	}
	r.pile = (wt.pile + r.grown/2) * r.length
	wt.pile += r.grown
	slack := 2*math.Sqrt(float64(load.Working)) + 2

	switch recent := sum(wt.readings[max(wt.n-2, 0):wt.n]).plus(r); {
	case load.Excused:
		wt.n = 0
	case l.ceiling > 0 && w.slow > max(2*minEndings, int(w.latency.total().n/2)):
		l.impose(now, load, r) // a ceiling keeps the pile from growing
	case recent.givenUp >= 2*minEndings && (recent.givenUp > 2*recent.completed || recent.inflation() > 2 && recent.givenUp > recent.completed/3):
		l.impose(now, load, wt.busiest(r))
	case recent.givenUp >= 2*minEndings && wt.n > 0 && wt.strained.length > 0:
		l.impose(now, load, wt.strained) // and now the jobs that meet the bottleneck are all given up
	case l.baseline.overall.weight < minEndings:
		l.baseline.learn(&w.latency)
		wt.usual, wt.calm = min(float64(load.Working), r.took/r.length), 0
	case crowded:
		if wt.add(r); wt.n == 1 && wt.calm > 0 && !l.baseline.mixed() {
			l.epoch++ // the last of the old jobs and the first of slower ones would add up to a steady flow
		}
		if recent.long() > 3*long && recent.took/recent.long() >= minEndings && recent.bottleneck(long) > 0.4 && l.baseline.mixed() {
			wt.strained = recent
		}
		late, finding := wt.judge(long)
		if wt.convictions++; finding != congested {
			wt.convictions = 0
		}
		switch {
		case finding == congested:
			// At first latency rises by itself, as the slower jobs begin to end.
			if wt.calm > 0 || wt.convictions >= 3 {
				l.impose(now, load, late)
			}
		case finding == flowing && wt.calm == 0:
			l.baseline.replace(&w.latency) // it came from the first jobs to end, which are the quick ones
		case late.length > max(1, 1.5*late.latency()) && math.Abs(late.grown-late.givenUp) <= slack && late.givenUp < late.completed/3:
			l.accept(late, load.Working)
		}
	default:
		l.relearn(r)
		wt.n, wt.calm = 0, wt.calm+r.length
		wt.usual += (r.meanPile() - wt.usual) * min(r.length/min(wt.calm+0.5, max(10, 30*long)), 0.5)
	}
	l.restart(now)
}

// relearn keeps the baseline up to date. A much longer latency must last before it is believed, or
// a queue that grows slowly would drag the baseline along.
func (l *Law) relearn(r reading) {
	wt, ls := &l.watcher, &l.window.latency
	if wt.slowFor += r.length; wt.calm < 2 || r.inflation() < 2+4*l.baseline.noiseOf(ls) {
		wt.slowFor = 0
	}
	if wt.slowFor == 0 || wt.slowFor > 30 {
		l.baseline.learn(ls)
	}
}

// accept ends an episode that has settled: this is how many jobs there are now, and how long they take.
func (l *Law) accept(late reading, working int) {
	if inflation := late.inflation(); inflation > 1.3 && l.watcher.calm == 0 {
		l.baseline.scale(inflation)
		l.baseline.learn(&l.window.latency)
	}
	l.watcher.n, l.watcher.usual, l.watcher.calm = 0, float64(working), l.watcher.calm+0.1
}

func (wt *watcher) add(r reading) {
	if wt.n == 0 {
		wt.dipped, wt.strained = false, reading{}
	}
	if wt.n == len(wt.readings) {
		wt.forget(wt.n / 2)
	}
	wt.readings[wt.n] = r
	wt.n++
}

func (wt *watcher) forget(n int) { wt.n = copy(wt.readings[:], wt.readings[n:wt.n]) }

type verdict uint8

const (
	unclear verdict = iota
	flowing         // the more there are, the more end
	congested
)

// judge compares the late part of the episode, which it returns, with the early part. The first two
// windows are left out: the trouble began in one, and the jobs from before it ended in the other.
func (wt *watcher) judge(unloaded seconds) (late reading, _ verdict) {
	if wt.n < 4 {
		return late, unclear
	}
	readings := wt.readings[2:wt.n]
	half := len(readings) / 2
	early, late := sum(readings[:half]), sum(readings[half:])
	if early.completed == 0 || late.completed == 0 {
		return late, unclear
	}
	noise := math.Sqrt(1/early.completed + 1/late.completed)
	rise, piled := math.Log(late.work()/early.work()), math.Log(late.meanPile()/early.meanPile())
	switch {
	case rise < -0.2-noise && !wt.dipped:
		// Throughput dips like this when jobs become slower, until the first slow ones end.
		wt.dipped = true
		wt.forget(half)
		return late, unclear
	case rise > 0.1+2*noise:
		wt.forget(half)
		return late, flowing
	case early.grown <= 0 && half > 1:
		wt.forget(half)
		return late, unclear
	}
	sureness := 1.5
	if wt.calm == 0 {
		sureness = 2.5
	}
	flat := piled > 0.35 && rise+sureness*noise < piled && rise < piled/3
	piling := late.grown/late.length > 0.65*early.grown/early.length && late.grown > 3*math.Sqrt(early.meanPile())+minEndings
	slowing := early.inflation() > 1.3 && late.inflation() > max(2, 1.25*early.inflation()) ||
		early.long() > 1.5*unloaded && late.long() > max(3*unloaded, 1.25*early.long()) || // where most jobs miss the bottleneck
		late.grown > 4*late.completed && early.length+late.length > 3*unloaded // where only quick jobs get through
	if flat && piling && slowing && late.bottleneck(unloaded) > 0.4 {
		return late, congested
	}
	return late, unclear
}

// busiest returns the part of the episode, r included, in which the dependency did most.
func (wt *watcher) busiest(r reading) reading {
	best := r
	for i := 1; i < wt.n; i++ {
		if part := sum(wt.readings[i:min(i+3, wt.n)]); part.work() > best.work() {
			best = part
		}
	}
	return best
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
	l.watcher.n = 0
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
