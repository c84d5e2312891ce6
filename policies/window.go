package policies

import (
	"math"
	"time"
)

// A sample is one attempt, as AdaptiveLimit saw it.
type sample struct {
	end              time.Time
	took             time.Duration
	inFlight         int // at its end, itself included
	failed, timedOut bool
}

// A window sums the samples taken under one limit. Times are in seconds.
type window struct {
	start         time.Time
	count, failed float64
	sum, squares  float64
	inFlight      float64 // summed
	peak          int
}

func (w *window) add(s sample) {
	if w.count == 0 {
		w.start = s.end
	}
	took := max(s.took, time.Nanosecond).Seconds()
	w.count++
	w.sum += took
	w.squares += took * took
	w.inFlight += float64(s.inFlight)
	w.peak = max(w.peak, s.inFlight)
	if s.failed {
		w.failed++
	}
}

// variance is that of one sample, as a share of the mean's square.
func (w *window) variance() float64 { return max(0, w.squares*w.count/(w.sum*w.sum)-1) }

// concurrency is the mean number of attempts in flight.
func (w *window) concurrency() float64 { return w.inFlight / w.count }

// read sums the window up. Its margin assumes at least the given variance.
func (w *window) read(variance float64) reading {
	return reading{
		latency:     w.sum / max(1, w.count-w.failed),
		margin:      math.Sqrt(max(variance, w.variance()) / w.count),
		hopeless:    w.failed > w.count/2,
		concurrency: w.concurrency(),
		peak:        w.peak,
	}
}

// A reading is what a window says of the dependency.
type reading struct {
	latency     float64 // the time spent for each success
	margin      float64 // its standard error, as a share of it
	hopeless    bool    // most attempts failed, so latency must not be taken for normal, however steady
	concurrency float64
	peak        int
}

func (r reading) atMost() float64  { return r.latency * (1 + 2*r.margin) }
func (r reading) atLeast() float64 { return r.latency / (1 + 2*r.margin) }

// resembles says whether two latencies are alike, or differ by no more than their noise.
func (r reading) resembles(other reading) bool {
	ratio := min(r.latency, other.latency) / max(r.latency, other.latency)
	return ratio >= min(alike, 1/(1+math.Hypot(r.margin, other.margin)))
}
