package policies

import (
	"math"
	"time"
)

const (
	targetLoad = 1.5 // the latency to aim for, in unloaded latencies
	alarmLoad  = 2   // the latency that starts a probe at once
	alike      = 0.8 // two latencies are alike if the lower is at least this share of the higher
	maxCuts    = 3   // in a row, before the unloaded latency is doubted

	// A window ends when its latency is precise or obvious, or after maxRounds round trips.
	precision  = 0.05
	minSamples = 10
	maxRounds  = 15
	minWindow  = 5 * time.Millisecond

	// The windows between routine probes, by whether the unloaded latency is trusted.
	trustedInterval = 100
	doubtedInterval = 3

	varianceMemory = 250 // samples
)

// A sizer is the control law of AdaptiveLimit.
//
// Below a dependency's capacity, latency does not depend on concurrency; above it, the two rise
// together. So scaling the limit by target/latency finds the right one in a step from above, and in
// a few from below. What latency alone cannot tell is whether the dependency is crowded or has
// become slower. A probe settles that: it halves the limit until latency stops falling.
type sizer struct {
	floor, ceiling, limit int

	unloaded float64 // in seconds; 0 until measured
	trusted  bool    // a precise probe has agreed with unloaded
	variance float64 // of recent windows, since a short one can miss the rare slow task

	window     window
	stale      int // attempts yet to end that began under an earlier limit
	cuts       int
	sinceProbe int
	probe      *probe // while one is under way
}

type probe struct {
	resume  int     // the limit to go back to if this step changes nothing
	before  reading // at that limit, if it can be relied on
	routine bool    // latency was on target, and this is the first step
}

func (s *sizer) target() float64 { return targetLoad * s.unloaded }

func (s *sizer) observe(attempt sample) {
	if attempt.failed && !attempt.timedOut && (s.unloaded == 0 || attempt.took.Seconds() <= s.target()) {
		return // a quick failure says nothing about load
	}
	if s.stale > 0 {
		s.stale--
		return
	}
	w := &s.window
	w.add(attempt)
	if w.count < minSamples || attempt.end.Sub(w.start) < minWindow {
		return
	}
	r := w.read(s.variance)
	if !s.conclusive(r, w.count/r.concurrency) {
		return
	}
	s.variance += (w.variance() - s.variance) * min(1, w.count/varianceMemory)
	*w = window{}
	if limit := min(max(s.decide(r), s.floor), s.ceiling); limit != s.limit {
		s.limit, s.stale = limit, attempt.inFlight-1
	}
}

// conclusive says whether a reading that took so many round trips is enough to act on.
func (s *sizer) conclusive(r reading, rounds float64) bool {
	steering := s.probe == nil && s.unloaded > 0
	if steering && s.alarming(r) {
		return true
	}
	obvious := r.hopeless || steering && r.atMost() < s.target()
	return rounds >= maxRounds || rounds >= 1 && (obvious || r.margin <= precision)
}

func (s *sizer) alarming(r reading) bool { return r.atLeast() > alarmLoad*s.unloaded }

// decide returns the next limit.
func (s *sizer) decide(r reading) int {
	halved := int(math.Round(min(r.concurrency, float64(s.limit)) / 2))
	saturated := r.peak >= s.limit
	headroom := max(s.limit, 2*r.peak) // an unused limit has not been shown to be safe
	switch {
	case r.hopeless:
		s.probe = nil
		return halved
	case s.probe != nil:
		return s.continueProbe(r, halved)
	case s.unloaded == 0, !saturated && halved < max(2, s.floor):
		s.unloaded, s.trusted = r.latency, false // there is no load to take away
		return headroom
	case r.atMost() < alike*s.unloaded:
		// The dependency has become faster, and may be faster still without this load.
		s.unloaded, s.trusted, s.sinceProbe = r.atMost(), false, doubtedInterval
		return s.limit
	}

	s.unloaded = min(s.unloaded, r.atMost())
	limit := min(int(math.Ceil(float64(s.limit)*s.target()/r.latency)), headroom, s.ceiling)
	if s.cuts++; limit >= s.limit {
		s.cuts = 0
	}
	s.sinceProbe++
	switch {
	case s.alarming(r) && halved >= 2*s.floor:
		return s.startProbe(probe{}, halved) // this window may have caught only the start of the change
	case s.alarming(r), s.cuts >= maxCuts:
		return s.startProbe(probe{before: r}, halved)
	case limit > s.limit && r.latency < s.unloaded/alike:
		return limit // still below the dependency's capacity
	case !s.trusted && s.sinceProbe >= doubtedInterval, saturated && s.sinceProbe >= trustedInterval:
		return s.startProbe(probe{before: r, routine: true}, halved)
	}
	return limit
}

func (s *sizer) startProbe(p probe, halved int) int {
	if s.limit < min(2*s.floor, s.ceiling) {
		return 2 * s.floor // make room for a step down
	}
	p.resume = s.limit
	s.probe, s.cuts, s.sinceProbe = &p, 0, 0
	return halved
}

func (s *sizer) continueProbe(r reading, halved int) int {
	p := *s.probe
	s.probe = nil
	crowded := r.atMost() < 0.6*p.before.latency // it fell nearly in step with the limit
	precise := r.margin <= 3*precision
	switch {
	case r.resembles(p.before), p.routine && !crowded && r.resembles(reading{latency: s.unloaded}):
		// A rise may be the work of a dependency that was still getting worse, so it is checked again.
		s.unloaded, s.trusted = r.latency, alike*r.latency <= s.unloaded && precise
		return p.resume
	case s.trusted && alike*s.unloaded <= r.latency && alike*r.latency <= s.target():
		return s.limit // it was crowded, and no longer is
	case 2*s.limit < 3*s.floor: // too near the floor for another step to show anything
		s.unloaded, s.trusted = min(s.unloaded, r.atMost()), precise
		return s.limit
	}
	s.probe = &probe{resume: s.limit, before: r}
	return halved
}
