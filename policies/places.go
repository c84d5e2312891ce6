package policies

import (
	"container/list"
	"sync"
)

// places is a counting semaphore whose limit may differ from call to call, which a
// semaphore.Weighted's cannot. A limit of zero or less is none. Waiters are served in order.
type places struct {
	mu      sync.Mutex
	taken   int
	limit   int       // the latest
	waiters list.List // of chan struct{}, closed when the place is theirs
}

func (p *places) tryTake(limit int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.grantLocked(limit)
	if p.fullLocked() {
		return false
	}
	p.taken++
	return true
}

// take calls wait with a channel that is closed when a place is free, and reports whether the
// caller has one once that has returned.
func (p *places) take(wait func(granted <-chan struct{})) bool {
	granted := make(chan struct{})
	p.mu.Lock()
	waiter := p.waiters.PushBack(granted)
	p.grantLocked(p.limit)
	p.mu.Unlock()

	wait(granted)

	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-granted:
		return true
	default:
		p.waiters.Remove(waiter)
		return false
	}
}

func (p *places) release(limit int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken--
	p.grantLocked(limit)
}

func (p *places) grantLocked(limit int) {
	for p.limit = limit; p.waiters.Len() > 0 && !p.fullLocked(); p.taken++ {
		close(p.waiters.Remove(p.waiters.Front()).(chan struct{}))
	}
}

func (p *places) fullLocked() bool { return p.limit > 0 && p.taken >= p.limit }

func (p *places) read() (taken, limit int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.taken, p.limit
}
