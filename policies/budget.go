package policies

import (
	"math"
	"sync"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// WithBudget limits the retries of each job name. Each one spends a token. A job that succeeds earns
// perSuccess tokens, and perSecond come with time, so that a quiet service can always retry. A budget
// starts full, and holds ten seconds' worth of tokens or 10, whichever is more.
//
// The defaults are 0.2 and 10: in an outage, 100 retries and then 10 a second.
func WithBudget(perSuccess, perSecond float64) RetryOption {
	return retryOption(func(r *retrier) error {
		r.allowance = &allowance{perSuccess, perSecond}
		return require(perSuccess >= 0 && perSecond > 0 && !math.IsInf(perSuccess+perSecond, 0),
			"the budget is %v for each success and %v a second; both must be finite, the first at least 0 and the second above 0",
			perSuccess, perSecond)
	})
}

// WithoutBudget lets every job use all its attempts, however many others are failing.
func WithoutBudget() RetryOption {
	return retryOption(func(r *retrier) error {
		r.allowance = nil
		return nil
	})
}

type allowance struct{ perSuccess, perSecond float64 }

func (a allowance) capacity() float64 { return max(10, 10*a.perSecond) }

// A budget is a token bucket that successes can also fill, which a rate.Limiter cannot be.
type budget struct {
	allowance

	mu      sync.Mutex
	tokens  float64
	updated time.Time
}

func newBudget(a allowance) *budget {
	return &budget{allowance: a, tokens: a.capacity(), updated: time.Now()}
}

func (b *budget) earn() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tokens += b.perSuccess // capped at the next refill
}

func (b *budget) spend() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refillLocked() < 1 {
		return false
	}
	b.tokens--
	return true
}

func (b *budget) balance() float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.refillLocked()
}

func (b *budget) full() bool { return b.balance() == b.capacity() }

func (b *budget) refillLocked() float64 {
	now := time.Now()
	b.tokens = min(b.capacity(), b.tokens+now.Sub(b.updated).Seconds()*b.perSecond)
	b.updated = now
	return b.tokens
}

// earn credits a success. A key without an entry has not retried lately, so its budget is full.
func (r *retrier) earn(job executor.Job) {
	if e := r.budgets.peek(job); e != nil {
		e.value.earn()
	}
}

func (r *retrier) spend(job executor.Job) bool {
	if r.allowance == nil {
		return true
	}
	e := r.budgets.acquire(r.budgets.keyOf(job))
	defer e.release()
	return e.value.spend()
}

func (r *retrier) gauges() []executor.Gauge {
	var gauges []executor.Gauge
	for _, e := range r.budgets.all() {
		gauges = append(gauges, executor.Gauge{Name: "retry.budget", Key: e.key, Value: math.Floor(e.value.balance())})
	}
	return gauges
}
