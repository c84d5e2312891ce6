// Package delay says how long to wait before a retry.
package delay

import (
	"math"
	"math/rand/v2"
	"time"
)

// A Backoff is exponential, with jitter. It goes by the retry's number, and so keeps no state.
type Backoff struct{ First, Longest time.Duration }

// Before is the wait before a retry, which counts from 1. It doubles from First to Longest, and is
// spread by up to half either way, but not above Longest.
//
// It is never less than asked, the wait that the failure named. Many callers are told the same, so
// that is spread too, over up to a quarter more. The zero Backoff adds nothing.
func (b Backoff) Before(retry int, asked time.Duration) time.Duration {
	if b.Longest == 0 {
		return asked
	}
	middle := b.Longest
	if doublings := max(retry, 1) - 1; b.First <= b.Longest>>doublings {
		middle = b.First << doublings
	}
	// The range is cut, not the result, or half the waits would be exactly Longest.
	own := between(middle/2, middle+min(middle/2, b.Longest-middle))
	return max(own, between(asked, asked+min(asked/4, math.MaxInt64-asked)))
}

func between(least, most time.Duration) time.Duration { return least + rand.N(most-least+1) }
