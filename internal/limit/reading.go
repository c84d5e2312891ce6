package limit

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

// work is how many jobs' worth the dependency did: throughput times unloaded latency.
func (r reading) work() float64      { return r.unloaded / max(r.length, 1e-12) }
func (r reading) latency() seconds   { return r.took / max(r.completed, 1) }
func (r reading) long() seconds      { return r.squares / max(r.took, 1e-12) }
func (r reading) inflation() float64 { return max(r.took, 1e-12) / max(r.unloaded, 1e-12) }
func (r reading) meanPile() float64  { return max(r.pile/r.length, 1) }

// slowJobs is how many jobs took most of the time.
func (r reading) slowJobs() float64 { return r.took / r.long() }

// bottleneck is work, for the slow jobs alone.
func (r reading) bottleneck(unloaded seconds) float64 { return r.slowJobs() * unloaded / r.length }

func (l *Law) read(now seconds) reading {
	w := &l.window
	r := reading{length: now - w.began, completed: w.completed(), givenUp: w.givenUp()}
	r.grown = float64(w.started - w.endings[Completed] - w.endings[Failed] - w.endings[Inconclusive])
	inflation, _ := l.baseline.compare(&w.latency)
	r.took = r.completed * w.latency.total().mean()
	r.unloaded, r.squares = r.took/inflation, r.took*w.latency.total().long()
	return r
}
