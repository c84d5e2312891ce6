package policies

import (
	"sync/atomic"
	"time"
)

const (
	// leastPatience is the shortest wait that can show a hang, however quick the dependency has been.
	leastPatience = 50 * time.Millisecond
	// leastSilence is how long a hang must last. With no success to go by, one attempt must wait as long.
	leastSilence = 500 * time.Millisecond
	// sampling is how many successes share one reading of the clock, where there is no deadline.
	sampling = 16
)

// A hangDetector tells a dependency that has stopped answering from callers that leave it too
// little time. Their expired deadlines look alike, one at a time.
type hangDetector struct {
	successes atomic.Uint64
	slowest   atomic.Int64 // the time that recent successes took at most, or 0 before the first
	silence   atomic.Pointer[silence]
}

// A silence began with the first attempt to go unanswered after so many successes.
type silence struct {
	successes uint64
	since     time.Time
}

// wantsSample reports whether an attempt that begins after so many successes should be timed.
func wantsSample(successes uint64) bool { return successes < sampling || successes%sampling == 0 }

// learn takes the time of a success. It follows a rise at once, and a fall slowly.
func (h *hangDetector) learn(took time.Duration) {
	slowest := h.slowest.Load()
	h.slowest.Store(max(int64(max(took, leastPatience)), slowest-slowest/16))
}

// hung judges an attempt that its caller's deadline ended after it had run for took. It must have
// had longer than successes need, in a silence: nothing else has succeeded either.
func (h *hangDetector) hung(a attempt, took time.Duration) bool {
	needed := time.Duration(h.slowest.Load())
	if needed == 0 {
		needed = leastSilence
	}
	if took < needed || h.successes.Load() != a.successes {
		return false
	}
	s := h.silence.Load()
	if s == nil || s.successes != a.successes {
		s = &silence{a.successes, a.start}
		h.silence.Store(s)
	}
	return max(took, time.Since(s.since)) >= leastSilence
}
