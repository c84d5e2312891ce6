package limit

import "math"

const (
	minEndings         = 10
	minWindow  seconds = 0.05
	// Latency this many times the unloaded one starts an episode, in which congestion is looked for.
	suspicious = 1.4
)

// A watcher tells congestion from the other reasons for jobs to pile up or slow down. If more
// arrive, or each takes longer, or some hang, then the more there are in flight the more end. Only
// at a bottleneck does the pile keep growing while as many end as before, and each takes longer.
type watcher struct {
	usual     float64 // jobs in flight, in calm
	began     seconds // of the episode; 0 if there is none
	pile      float64 // jobs that have started and not finished, those given up included
	reference reading // the earlier window of the episode that later ones are compared with
	falls     int     // of throughput, in a row
}

// A reading sums up a window.
type reading struct {
	completed  float64
	throughput float64
	growth     float64 // of the pile, a second
	pile       float64 // in the middle of the window
	inflation  float64
	latency    seconds
}

func (l *Law) watch(now seconds, load Load) {
	w, wt := &l.window, &l.watcher
	age, length := now-w.began, max(minWindow, l.baseline.overall.mean/2)
	if wt.began != 0 {
		length = max(length, (w.began-wt.began)/4)
	}
	if age < length || w.completed()+w.givenUp() < minEndings {
		return
	}
	grown := float64(w.started - w.endings[Completed] - w.endings[Failed] - w.endings[Inconclusive])
	r := reading{completed: w.completed(), throughput: w.completed() / age, growth: grown / age, latency: w.latency.total().mean()}
	r.inflation, _ = l.baseline.compare(&w.latency)
	if wt.began == 0 {
		wt.pile = float64(load.Working) + w.givenUp() - grown
	}
	r.pile = max(wt.pile+grown/2, 1)
	wt.pile += grown
	steady := math.Abs(grown-w.givenUp()) <= 2*math.Sqrt(float64(load.Working))+2

	switch lost := w.givenUp(); {
	case load.ShortOfProcessors:
		wt.began = 0
	case lost >= minEndings && (lost > 2*r.completed || r.inflation > 2 && lost > r.completed/3):
		l.impose(now, load, r)
	case r.inflation < suspicious:
		if wt.began = 0; steady || !l.baseline.known() {
			l.baseline.learn(&w.latency)
			wt.usual += (r.throughput*r.latency - wt.usual) / 4
		}
	case wt.began == 0:
		wt.began, wt.reference, wt.falls = w.began, r, 0
	case wt.congested(r):
		l.impose(now, load, r)
	case steady && w.began-wt.began > max(1, 4*r.latency) && r.latency < 1.1*wt.reference.latency:
		l.baseline.replace(&w.latency) // this is how long they take now
		wt.began = 0
	}
	l.restart(now)
}

// congested compares r with the reference, which r may then replace.
func (wt *watcher) congested(r reading) bool {
	ref := wt.reference
	noise := math.Sqrt(1/max(r.completed, 1) + 1/max(ref.completed, 1))
	rise, piled := math.Log(r.throughput/ref.throughput), math.Log(r.pile/ref.pile)
	switch {
	case r.growth < 0.6*ref.growth, ref.growth <= 0:
		if r.growth <= 0 || ref.growth <= 0 || rise > 0 {
			wt.reference, wt.falls = r, 0
		}
		return false
	case rise < -0.3 && wt.falls < 1:
		// Throughput dips like this when jobs become slower, until the first slow ones end.
		wt.reference = r
		wt.falls++
		return false
	}
	return piled > 0.5 && rise+2*noise < piled*0.9 && rise < piled/3 &&
		r.inflation > max(2.5, 1.3*ref.inflation) && r.pile-ref.pile > 3*math.Sqrt(ref.pile)+6
}

// impose sets the first limit: a little over throughput times unloaded latency.
func (l *Law) impose(now seconds, load Load, r reading) {
	work := r.throughput * r.latency / r.inflation
	stalled := l.window.givenUp() > 2*r.completed
	if stalled {
		work = max(work, l.watcher.usual)
	}
	l.watcher.began = 0
	l.steering = steering{since: now, before: r, crowd: load.Working, latency: l.baseline.overall.mean, work: work}
	l.epoch++
	l.setLimit(allowance(work, load))
	l.probe = probe{unsure: true}
	if !stalled || !l.baseline.known() {
		l.beginProbe(now, work, l.limit)
	}
}

func (l *Law) lift(now seconds) {
	l.limit, l.probe, l.steering = 0, probe{}, steering{}
	l.restart(now)
}
