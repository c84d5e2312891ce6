// Package limit finds how many jobs should run at once. It has no lock and no clock: its user
// guards it, counts jobs into it, and says what time it is. docs/overload.md explains the laws.
//
// A [Law] watches the jobs of one name, and sets no limit until they pile up while no more of them
// end (episode.go). It then allows the work that the dependency really does, and a little more
// (steer.go). That is throughput times unloaded latency, which it measures now and then by allowing
// less for a moment (probe.go). [Processors] is the one limit over all names.
package limit

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"
)

// An Ending is what a job's end shows about its dependency.
type Ending uint8

// The endings.
const (
	Inconclusive Ending = iota
	Completed
	Failed
	GivenUp // it timed out, or its caller left
)

// EndingOf classes the error of an attempt made with ctx, given whose fault it is.
func EndingOf(ctx context.Context, err error, dependencys, nobodys bool) Ending {
	switch {
	case nobodys:
		return Inconclusive
	case ctx.Err() != nil, errors.Is(err, context.DeadlineExceeded):
		return GivenUp
	case dependencys:
		return Failed
	}
	return Inconclusive
}

// A Sample goes with a job from its start to its end.
type Sample struct {
	working int32
	epoch   uint16
	class   uint8
	timed   bool
}

// FullCost is the Cost of a job of the dearest tenant, and of any job while there is no limit.
const FullCost = 4

// Cost says how much a running job of the tenant counts when the limit is shared out. A cheap job
// spends most of its time waiting behind dear ones, which takes nothing from the dependency.
func (l *Law) Cost(tenant string) int {
	if l.limit == 0 {
		return FullCost
	}
	own, dearest := l.baseline.byClass[l.baseline.classOf(tenant)].mean, 0.0
	for _, e := range l.baseline.byClass {
		dearest = max(dearest, e.mean)
	}
	if own == 0 {
		return FullCost
	}
	return max(1, int(math.Round(FullCost*math.Sqrt(own/dearest))))
}

// Timed reports whether End must be told how long the job took.
func (s Sample) Timed() bool { return s.timed }

// Load is the state of a law's jobs at a tick.
type Load struct {
	Working, Waiting int
	// Favoured says that jobs of a lower priority are being limited, perhaps for the same dependency.
	Favoured bool
	// Outranked says that jobs of a higher priority are waiting for a limit, likewise.
	Outranked bool
	// Excused says that latency is no evidence just now: the processors are short, or a crowd of a
	// lower priority is draining.
	Excused bool
}

// seconds is a time or a duration.
type seconds = float64

// A Law limits jobs that share a dependency. The zero value has no limit.
type Law struct {
	limit          float64 // 0 for none
	floor, ceiling float64 // 0 unless the limit is never lifted

	baseline    baseline
	window      window
	epoch       uint16 // jobs that started in an earlier one are not sampled
	starts      int    // since the last tick
	arrivals    int    // likewise
	overdue     bool   // the latest timed job from an earlier epoch took far too long
	impatient   bool   // the latest timed job to be given up was
	completions int    // since the last tick
	completedAt seconds
	watcher     watcher
	steering    steering
	probe       probe
}

// Between returns a law whose limit starts at floor, and stays within the bounds.
func Between(floor, ceiling int) Law {
	var l Law
	l.Bound(floor, ceiling)
	l.probe = probe{phase: enrolling, resume: l.floor}
	l.limit, l.steering.work = l.floor, l.floor
	return l
}

// Bound changes the bounds of a law that Between made, and sets the limit to the new ceiling.
func (l *Law) Bound(floor, ceiling int) {
	l.floor, l.ceiling, l.limit = float64(floor), float64(ceiling), float64(ceiling)
	l.probe.phase = notProbing
}

// Limit returns 0 if there is none.
func (l *Law) Limit() int { return int(cmp.Or(l.limit, l.ceiling)) }

// Draining reports whether the crowd that led to the limit is still in flight.
func (l *Law) Draining(working int) bool {
	return l.limit > 0 && !l.steering.confirmed && float64(working) > 2*max(l.limit, l.steering.work)
}

// Unloaded returns how long jobs take when nothing is crowded, or 0 if that is not known.
func (l *Law) Unloaded() time.Duration { return duration(l.baseline.overall.mean) }

// Patience is how long a job may wait for the limit in overload and still be worth starting. It is 0
// if that is not known.
func (l *Law) Patience() time.Duration { return duration(l.steering.patience) }

// Arrive counts a job that wants to start.
func (l *Law) Arrive() { l.arrivals++ }

// Up to timedPerTick jobs are all timed, and then one in timedShare.
const timedPerTick, timedShare = 48, 16

// Start counts a job that starts, and makes working in all.
func (l *Law) Start(working int, tenant string) Sample {
	l.starts++
	if l.starts > timedPerTick && l.starts%timedShare != 0 {
		return Sample{epoch: l.epoch}
	}
	if l.probe.phase == enrolling {
		l.probe.enrolled++
	}
	return Sample{working: int32(working), epoch: l.epoch, class: l.baseline.classOf(tenant), timed: true}
}

// End counts a job that has ended. took leaves out the time that it spent waiting for its client.
func (l *Law) End(s Sample, took time.Duration, how Ending) {
	w := &l.window
	// A caller that would not wait as long as such jobs take is no evidence.
	if how == GivenUp && s.timed {
		enough := 1.5
		if w.completed() == 0 {
			enough = 0.9
		}
		l.impatient = took.Seconds() < enough*l.baseline.long()
	}
	if s.timed && s.epoch != l.epoch {
		l.overdue = took.Seconds() > 2*l.baseline.long()
	}
	if how == GivenUp && l.impatient {
		how = Inconclusive
	}
	if how == Failed && took.Seconds() > 3*l.baseline.long() && l.baseline.known() {
		how = GivenUp // by something on the way to the dependency
	}
	if l.limit == 0 && s.epoch != l.epoch && how != GivenUp && !l.overdue || l.limit > 0 && how == GivenUp && int16(s.epoch-l.steering.epoch) < 0 {
		how = Inconclusive // it is from before the episode, or the limit
	}
	if w.endings[how]++; how == Failed {
		s.class, how = failures, Completed
	}
	if how == Completed {
		l.completions++
	}
	switch {
	case !s.timed:
	case l.probe.phase >= enrolling && s.epoch == l.probe.epoch:
		if l.probe.ended++; how == Completed {
			l.probe.cohort.add(s, took.Seconds())
		}
	case how == Completed && (s.epoch == l.epoch || l.limit == 0):
		if w.latency.add(s, took.Seconds()); l.ceiling > 0 && took.Seconds() > 2*l.baseline.long() {
			w.slow++
		}
	}
}

// Tick lets the law act. It should be called every few tens of milliseconds for as long as it
// returns true, and again from the next arrival or ending. now is the time since the Unix epoch, by
// which the laws of different processes keep step.
func (l *Law) Tick(now time.Duration, load Load) (again bool) {
	t, w := now.Seconds(), &l.window
	if w.began == 0 {
		w.began = t
	}
	busy := l.arrivals+l.starts > 0
	w.started += l.starts
	w.wanted = w.wanted || load.Waiting > 0
	l.steering.unserved += l.arrivals - l.starts
	l.steering.arrivals += l.arrivals
	if l.completions > 0 || l.completedAt == 0 || load.Working == 0 {
		l.completedAt = t
	}
	l.arrivals, l.starts, l.completions = 0, 0, 0
	switch {
	case l.limit == 0:
		l.watch(t, load)
	case l.probe.phase != notProbing:
		l.advanceProbe(t, load)
	default:
		l.steer(t, load)
	}
	return busy || l.limit > 0
}

func (l *Law) setLimit(limit float64) {
	if l.limit = max(limit, l.floor, 1); l.ceiling > 0 {
		l.limit = min(l.limit, l.ceiling)
	}
}

// restart begins a window.
func (l *Law) restart(now seconds) { l.window = window{began: now} }

func duration(s seconds) time.Duration { return time.Duration(math.Round(s * float64(time.Second))) }
