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
	jammed atomic.Int32 // how many losers go straight to sleep, since standing back was in vain
}

// The pauses are in turns of an empty loop: from about 0.25 µs to 4 µs.
const firstPause, lastPause, jamLength = 1000, 16_000, 8

func (m *mutex) Lock() {
	if !m.TryLock() {
		m.standBack()
	}
}

func (m *mutex) standBack() {
	if m.jammed.Load() > 0 {
		m.jammed.Add(-1)
		m.Mutex.Lock()
		return
	}
	for pause := firstPause; pause <= lastPause; pause *= 2 {
		for range pause {
		}
		if m.TryLock() {
			return
		}
	}
	m.jammed.Store(jamLength)
	m.Mutex.Lock()
}
