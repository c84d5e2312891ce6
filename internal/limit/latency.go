package limit

import "math"

// Tenants, and failures, are told apart in this many classes, since their jobs may differ in cost.
// Otherwise a
// change in their mix would pass for a change in congestion.
const classes, failures = 8, classes - 1

// A window is what has happened since a law last decided.
type window struct {
	began   seconds
	started int
	endings [GivenUp + 1]int
	slow    int  // samples that took twice as long as the long ones should
	wanted  bool // a job has waited for the limit
	latency latencies
}

func (w *window) completed() float64 { return float64(w.endings[Completed] + w.endings[Failed]) }
func (w *window) givenUp() float64   { return float64(w.endings[GivenUp]) }

// latencies sums up samples by class.
type latencies [classes]sums

type sums struct{ n, took, squares, working float64 }

func (ls *latencies) add(s Sample, took seconds) {
	c := &ls[s.class]
	c.n++
	c.took += took
	c.squares += took * took
	c.working += float64(s.working)
}

func (ls *latencies) total() (t sums) {
	for _, c := range ls {
		t = sums{t.n + c.n, t.took + c.took, t.squares + c.squares, t.working + c.working}
	}
	return t
}

func (s sums) mean() seconds { return s.took / max(s.n, 1) }

// long is the latency of the jobs that take most of the time.
func (s sums) long() seconds { return s.squares / max(s.took, 1e-12) }

// noise is the standard error of the mean latency, as a share of it.
func (ls *latencies) noise() float64 {
	var scatter float64
	for _, c := range ls {
		scatter += c.squares - c.took*c.mean()
	}
	return math.Sqrt(max(scatter, 0)) / max(ls.total().took, 1e-12)
}

// noiseOf is ls.noise, unless earlier samples show that its few are alike only by luck.
func (b *baseline) noiseOf(ls *latencies) float64 {
	return max(ls.noise(), math.Sqrt(b.scatter.mean/max(ls.total().n, 1)))
}

// uncertainty is the standard error of the baseline, as a share of it.
func (b *baseline) uncertainty() float64 { return math.Sqrt(b.scatter.mean / max(b.overall.weight, 1)) }

func (b *baseline) learnScatter(ls *latencies) {
	if n, noise := ls.total().n, ls.noise(); n > 1 {
		b.scatter.learn(n-1, noise*noise*n*n/(n-1), memory*10)
	}
}

// A baseline is how long jobs take when nothing is crowded.
type baseline struct {
	overall estimate
	squares estimate // of latency squared
	scatter estimate // of the variance of latency, over its mean squared
	byClass [classes]estimate
	tags    [classes]uint32
	seen    [classes]uint32 // when each class was last asked for, by clock
	clock   uint32
}

type estimate struct {
	mean   seconds
	weight float64
}

// memory is how many samples an estimate stands for at most, if they are alike.
const memory = 500

// learn takes in the mean of n samples. No one window counts for much, since trouble may have begun in it.
func (e *estimate) learn(n, mean, memory float64) {
	if n > 0 {
		n = min(n, max(memory/16, memory-e.weight))
		e.mean += (mean - e.mean) * n / (e.weight + n)
		e.weight = min(e.weight+n, memory)
	}
}

// classOf gives a tenant a class of its own if one is free or long unused. Class 0 is for the rest.
func (b *baseline) classOf(tenant string) uint8 {
	if tenant == "" {
		return 0
	}
	tag := uint32(2166136261) // FNV-1a, which unlike maphash is the same on every run
	for i := range min(len(tenant), 64) {
		tag = (tag ^ uint32(tenant[i])) * 16777619
	}
	b.clock++
	free := 0
	for c := failures - 1; c > 0; c-- {
		if b.tags[c] == tag {
			b.seen[c] = b.clock
			return uint8(c)
		}
		if b.tags[c] == 0 || b.clock-b.seen[c] > 10_000 {
			free = c
		}
	}
	if free > 0 {
		b.tags[free], b.seen[free], b.byClass[free] = tag, b.clock, estimate{}
	}
	return uint8(free)
}

// long is the latency of the jobs that take most of the time.
func (b *baseline) long() seconds {
	long := b.squares.mean / max(b.overall.mean, 1e-12)
	for _, e := range b.byClass {
		long = max(long, e.mean)
	}
	return long
}

// mixed says that a minority of jobs takes most of the time, as misses of a cache do.
func (b *baseline) mixed() bool { return b.scatter.mean > 1.4 }

func (b *baseline) known() bool { return b.overall.weight > 0 }

func (b *baseline) learn(ls *latencies) {
	b.learnScatter(ls)
	successes := *ls
	successes[failures] = sums{}
	t, memory := successes.total(), memory*min(max(b.scatter.mean, 1), 40)
	b.overall.learn(t.n, t.mean(), memory)
	b.squares.learn(t.n, t.squares/max(t.n, 1), memory)
	for c, s := range ls {
		b.byClass[c].learn(s.n, s.mean(), memory)
	}
}

// distrust lets the next samples count for more.
func (b *baseline) distrust() {
	b.overall.weight /= 2
	b.squares.weight /= 2
	for c := range b.byClass {
		b.byClass[c].weight /= 2
	}
}

// scale makes the baseline longer or shorter, and ready to learn anew.
func (b *baseline) scale(by float64) {
	b.overall, b.squares = estimate{b.overall.mean * by, 2}, estimate{b.squares.mean * by * by, 2}
	for c, e := range b.byClass {
		b.byClass[c] = estimate{e.mean * by, min(e.weight, 2)}
	}
}

// replace forgets what was known, but for how the classes compare.
func (b *baseline) replace(ls *latencies) {
	inflation, _ := b.compare(ls)
	b.scale(inflation)
	b.learn(ls)
}

// compare returns how many times longer than unloaded the samples took, and how many jobs' worth of
// work the dependency was doing meanwhile. The others in flight were only waiting there.
func (b *baseline) compare(ls *latencies) (inflation, work float64) {
	var took, unloaded float64
	for c, s := range ls {
		base := b.byClass[c].mean
		if b.byClass[c].weight == 0 {
			base = min(b.overall.mean, s.mean())
		}
		took += s.took
		unloaded += s.n * base
		work += s.working * base
	}
	if took == 0 || unloaded == 0 {
		t := ls.total()
		return 1, t.working / max(t.n, 1)
	}
	return took / unloaded, work / took
}
