package limit

import "math"

// Tenants are told apart, in this many classes, since their jobs may differ in cost. Otherwise a
// change in their mix would pass for a change in congestion.
const classes = 8

// A window is what has happened since a law last decided.
type window struct {
	began   seconds
	started int
	endings [GivenUp + 1]int
	wanted  bool // a job has waited for the limit
	latency latencies
}

func (w *window) completed() float64 { return float64(w.endings[Completed]) }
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

// A baseline is how long jobs take when nothing is crowded.
type baseline struct {
	overall estimate
	byClass [classes]estimate
	tags    [classes]uint32
	seen    [classes]uint32 // when each class was last asked for, by clock
	clock   uint32
}

type estimate struct {
	mean   seconds
	weight float64
}

// memory is how many samples an estimate stands for at most.
const memory = 500

func (e *estimate) learn(s sums) {
	if s.n > 0 {
		n := min(s.n, max(memory/4, memory-e.weight))
		e.mean += (s.mean() - e.mean) * n / (e.weight + n)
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
	for c := classes - 1; c > 0; c-- {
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

func (b *baseline) known() bool { return b.overall.weight > 0 }

func (b *baseline) learn(ls *latencies) {
	b.overall.learn(ls.total())
	for c := range ls {
		b.byClass[c].learn(ls[c])
	}
}

// replace forgets what was known, but for how the classes compare.
func (b *baseline) replace(ls *latencies) {
	inflation, _ := b.compare(ls)
	b.overall = estimate{}
	for c, e := range b.byClass {
		b.byClass[c] = estimate{e.mean * inflation, min(e.weight, 2)}
	}
	b.learn(ls)
}

// compare returns how many times longer than unloaded the samples took, and how many jobs' worth of
// work the dependency was doing meanwhile. The others in flight were only waiting there.
func (b *baseline) compare(ls *latencies) (inflation, work float64) {
	var took, unloaded float64
	for c, s := range ls {
		base := b.byClass[c].mean
		if b.byClass[c].weight == 0 {
			base = b.overall.mean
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
