package executor

import (
	"sync"
	"sync/atomic"
)

// A mutex is a sync.Mutex whose loser stands back for a moment. The scheduler's critical sections
// are shorter than the move of their cache lines to another core, so two cores that take strict
// turns get less done than one. This way the winner has a run of them.
type mutex struct {
	sync.Mutex
	jammed atomic.Bool // standing back was in vain, as when the lock is passing from sleeper to sleeper
}

// The pauses are in turns of an empty loop: from about 0.25 µs to 4 µs.
const firstPause, lastPause = 1000, 16_000

func (m *mutex) Lock() {
	for pause := firstPause; !m.TryLock(); pause *= 2 {
		if pause > lastPause || m.jammed.Load() {
			m.jammed.Store(true)
			m.Mutex.Lock()
			return
		}
		for range pause {
		}
	}
	if m.jammed.Load() {
		m.jammed.Store(false)
	}
}
