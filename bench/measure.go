package main

import (
	"regexp"
	"runtime"
	"slices"
	"syscall"
	"time"
)

type role int

const (
	ours      role = iota
	peer           // does the same job
	unbounded      // a peer that ignores the queue's limit: shown, but not compared with
	floor          // has none of the features
)

type contender struct {
	name string
	role role
	open func(*workload) runner
}

type row struct {
	name       string
	goal       string
	shape      shape
	contenders []contender
}

type section struct {
	title   string
	charted bool
	rows    []row
}

// A cost is what one job takes: nanoseconds of wall and CPU time, and allocations.
type cost struct {
	contender
	wall, cpu, allocs float64
}

type comparison struct {
	row
	costs []cost
}

// best returns the fastest contender of a role.
func (c comparison) best(r role) (fastest cost, found bool) {
	for _, candidate := range c.costs {
		if candidate.role == r && (!found || candidate.wall < fastest.wall) {
			fastest, found = candidate, true
		}
	}
	return fastest, found
}

// speedup is how many times faster than the best peer Penstock is, or 0 if either is missing.
func (c comparison) speedup() float64 {
	own, found := c.best(ours)
	if !found {
		return 0
	}
	rival, _ := c.best(peer)
	return rival.wall / own.wall
}

func (s section) measure(rows, who *regexp.Regexp, rounds int, turn time.Duration) (results []comparison) {
	for _, r := range s.rows {
		if rows.MatchString(s.title + ": " + r.name) {
			r.contenders = slices.DeleteFunc(slices.Clone(r.contenders), func(c contender) bool { return !who.MatchString(c.name) })
			results = append(results, r.measure(rounds, turn))
		}
	}
	return results
}

func (r row) measure(rounds int, turn time.Duration) comparison {
	count := len(r.contenders)
	jobs, samples := make([]int, count), make([][]cost, count)
	for i, c := range r.contenders {
		jobs[i] = r.calibrate(c, turn)
	}
	for round := range rounds {
		for k := range count {
			i := (round + k) % count // nobody always goes first
			samples[i] = append(samples[i], r.sample(r.contenders[i], jobs[i]))
		}
	}
	result := comparison{row: r}
	for i, c := range r.contenders {
		result.costs = append(result.costs, cost{
			contender: c,
			wall:      median(samples[i], func(c cost) float64 { return c.wall }),
			cpu:       median(samples[i], func(c cost) float64 { return c.cpu }),
			allocs:    median(samples[i], func(c cost) float64 { return c.allocs }),
		})
	}
	return result
}

// calibrate finds how many jobs take about one turn. There are always enough to use every Worker
// several times.
func (r row) calibrate(c contender, turn time.Duration) int {
	if r.shape.rest > 0 {
		return int(turn/r.shape.rest) + 1
	}
	n := max(20*r.shape.callers, 4*r.shape.workers)
	for {
		n -= n % r.shape.callers
		took := r.sample(c, n).wall * float64(n)
		if took > float64(turn)*0.7 {
			return n
		}
		n = int(float64(n) * min(float64(turn)/took, 30))
	}
}

// sample gives the contender a fresh pool, so that no other's goroutines weigh on the collector.
func (r row) sample(c contender, n int) cost {
	w := newWorkload(r.shape)
	defer w.close()
	run := c.open(w)
	warmUp := max(n/10, 2*w.workers, w.callers)
	run(warmUp - warmUp%w.callers)
	runtime.GC()

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	cpu := cpuTime()
	wall := r.shape.time(run, n)
	cpu = cpuTime() - cpu
	runtime.ReadMemStats(&after)
	jobs := float64(n)
	return cost{wall: float64(wall) / jobs, cpu: float64(cpu) / jobs, allocs: float64(after.Mallocs-before.Mallocs) / jobs}
}

// time is how long n jobs take, less any rests between them.
func (s shape) time(run runner, n int) (took time.Duration) {
	batch := n
	if s.rest > 0 {
		batch = 1
	}
	for range n / batch {
		time.Sleep(s.rest)
		start := time.Now()
		run(batch)
		took += time.Since(start)
	}
	return took
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func median(samples []cost, figure func(cost) float64) float64 {
	figures := make([]float64, len(samples))
	for i, sample := range samples {
		figures[i] = figure(sample)
	}
	slices.Sort(figures)
	return figures[len(figures)/2]
}
