package policies

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// A bucket is one key's rate. Jobs that were admitted at the rate can still bunch up in the queue,
// so their starts are counted too.
type bucket struct {
	tokens   *rate.Limiter
	starts   *rate.Limiter
	heldBack atomic.Int64 // the jobs that are waiting to start

	mu    sync.Mutex
	limit rate.Limit
	burst int
	used  time.Time
}

// newBucket has no limit until it is told to follow one.
func newBucket(tokens *rate.Limiter) *bucket {
	return &bucket{tokens: tokens, starts: unlimited(), limit: rate.Inf}
}

func unlimited() *rate.Limiter { return rate.NewLimiter(rate.Inf, 0) }

// follow brings the starts to the given rate, and the tokens too if they are the bucket's own.
func (b *bucket) follow(limit rate.Limit, burst int, ownTokens bool, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	previous := b.used
	b.used = now
	if limit == b.limit && burst == b.burst {
		return
	}
	// The change came at some time since the previous job, and the key gets the benefit of the doubt.
	since := now
	if limit > b.limit {
		since = previous
	}
	adjust := func(l *rate.Limiter) {
		if b.limit == rate.Inf {
			l.SetBurstAt(since.Add(-time.Second), burst) // so that it starts full
		}
		l.SetLimitAt(since, limit)
		l.SetBurstAt(since, burst)
	}
	adjust(b.starts)
	if ownTokens {
		adjust(b.tokens)
	}
	b.limit, b.burst = limit, burst
}

func (b *bucket) full() bool {
	return b.tokens.Limit() == rate.Inf || b.tokens.Tokens() >= float64(b.tokens.Burst())
}

// untilToken is how long a job would wait now, or rate.InfDuration if no token will ever come.
func untilToken(l *rate.Limiter, now time.Time) time.Duration {
	nanoseconds := math.Ceil(max(0, 1-l.TokensAt(now)) * float64(time.Second) / float64(l.Limit()))
	if l.Burst() > 0 && 0 <= nanoseconds && nanoseconds < float64(rate.InfDuration) {
		return time.Duration(nanoseconds)
	}
	return rate.InfDuration
}
