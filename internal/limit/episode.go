package limit

import "math"

// An episode tells congestion from the other reasons for jobs to pile up or slow down. If more
// arrive, or each takes longer, or some hang, then the more there are in flight the more end. Only
// at a bottleneck does the pile keep growing while as many end as before, and each takes longer.
type episode struct {
	readings    [16]reading
	n           int
	pile        float64 // jobs that have started and not finished, those given up included
	strained    reading // the latest in which a slow minority of jobs took much longer than usual
	convictions int     // windows in a row that showed congestion
	dipped      bool    // throughput has
}

type verdict uint8

const (
	unclear verdict = iota
	flowing         // the more there are, the more end
	suspect         // congested, unless the next windows say otherwise
	congested
)

// leastBottleneck is in jobs' worth of work. Slow jobs that amount to less are stragglers, in no queue.
const leastBottleneck = 0.4

func (ep *episode) end()            { ep.n, ep.dipped, ep.strained = 0, false, reading{} }
func (ep *episode) length() seconds { return sum(ep.readings[:ep.n]).length }
func (ep *episode) forget(n int)    { ep.n = copy(ep.readings[:], ep.readings[n:ep.n]) }

// track fills in r's pile.
func (ep *episode) track(r *reading, working int) {
	if ep.n == 0 {
		ep.pile = float64(working) + r.givenUp - r.grown
	}
	r.pile = (ep.pile + r.grown/2) * r.length
	ep.pile += r.grown
}

// recent is r with the two windows before it.
func (ep *episode) recent(r reading) reading { return sum(ep.readings[max(ep.n-2, 0):ep.n]).plus(r) }

func (ep *episode) add(r reading) {
	if ep.n == len(ep.readings) {
		ep.forget(ep.n / 2)
	}
	ep.readings[ep.n] = r
	ep.n++
}

// judge returns the late part of the episode, and what it shows. It asks for more if the unloaded
// latency is a guess, since at first latency rises by itself, as the slower jobs begin to end.
func (ep *episode) judge(unloaded seconds, guessing bool) (reading, verdict) {
	sureness, needed := 1.5, 1
	if guessing {
		sureness, needed = 2.5, 3
	}
	late, v := ep.compare(unloaded, sureness)
	if ep.convictions++; v != suspect {
		ep.convictions = 0
	} else if ep.convictions >= needed {
		v = congested
	}
	return late, v
}

// compare compares the late half of the episode with the early half. The first two windows are left
// out: the trouble began in one, and the jobs from before it ended in the other. sureness is in
// standard errors.
func (ep *episode) compare(unloaded seconds, sureness float64) (late reading, _ verdict) {
	if ep.n < 4 {
		return late, unclear
	}
	readings := ep.readings[2:ep.n]
	half := len(readings) / 2
	early, late := sum(readings[:half]), sum(readings[half:])
	if early.completed == 0 || late.completed == 0 {
		return late, unclear
	}
	noise := math.Sqrt(1/early.completed + 1/late.completed)
	rise, piled := math.Log(late.work()/early.work()), math.Log(late.meanPile()/early.meanPile())
	switch {
	case rise < -0.2-noise && !ep.dipped:
		// Throughput dips like this when jobs become slower, until the first slow ones end.
		ep.dipped = true
		ep.forget(half)
		return late, unclear
	case rise > 0.1+2*noise:
		ep.forget(half)
		return late, flowing
	case early.grown <= 0 && half > 1:
		ep.forget(half)
		return late, unclear
	}
	flat := piled > 0.35 && rise+sureness*noise < piled && rise < piled/3
	piling := late.grown/late.length > 0.65*early.grown/early.length && late.grown > 3*math.Sqrt(early.meanPile())+minEndings
	if flat && piling && slowing(early, late, unloaded) && late.bottleneck(unloaded) > leastBottleneck {
		return late, suspect
	}
	return late, unclear
}

func slowing(early, late reading, unloaded seconds) bool {
	all := early.inflation() > 1.3 && late.inflation() > max(2, 1.25*early.inflation())
	// Where most jobs miss the bottleneck, as with a cache, the mean hides it.
	longest := early.long() > 1.5*unloaded && late.long() > max(3*unloaded, 1.25*early.long())
	// Where all share it at once, only the quick ones get through.
	unfinished := late.grown > 4*late.completed && early.length+late.length > 3*unloaded
	return all || longest || unfinished
}

// busiest returns the part of the episode, r included, in which the dependency did most.
func (ep *episode) busiest(r reading) reading {
	best := r
	for i := 1; i < ep.n; i++ {
		if part := sum(ep.readings[i:min(i+3, ep.n)]); part.work() > best.work() {
			best = part
		}
	}
	return best
}
