package executor

import "sync"

// A mutex is a sync.Mutex whose loser stands back for a moment. The executor's critical sections
// are shorter than the move of their cache lines to another core, so two cores that take strict
// turns get less done than one. This way the winner has a run of them.
type mutex struct{ sync.Mutex }

const (
	backOffTries = 3
	backOffSteps = 8000 // about 2 µs
)

func (m *mutex) Lock() {
	if !m.TryLock() {
		m.backOff()
	}
}

func (m *mutex) backOff() {
	for range backOffTries {
		for range backOffSteps { //nolint:revive // the loop is the pause
		}
		if m.TryLock() {
			return
		}
	}
	m.Mutex.Lock()
}
