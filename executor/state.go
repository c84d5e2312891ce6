package executor

import (
	"strconv"
	"sync/atomic"
)

// A State is a stage in an executor's life. It only moves forward.
type State int

// The states, in order. Stopping is skipped unless ShutdownNow is called.
const (
	Running      State = iota // accepts jobs
	ShuttingDown              // refuses new jobs and finishes the queue
	Stopping                  // has dropped the queue and cancelled the running jobs
	Tidying                   // no job or Worker is left; the Terminated hooks are running
	Terminated                // they have returned
)

// String returns the state's name in snake case, such as "shutting_down".
func (s State) String() string {
	return nameOf(s, "running", "shutting_down", "stopping", "tidying", "terminated")
}

func nameOf[T ~int](value T, names ...string) string {
	if value < 0 || int(value) >= len(names) {
		return strconv.Itoa(int(value))
	}
	return names[value]
}

// lifecycle is the scheduler's state, which may be read without the lock.
type lifecycle struct {
	current              atomic.Int32
	draining, terminated chan struct{}
	terminationErr       error // may be read once terminated is closed

	sealed   bool
	sealedAt uint64 // how many jobs were submitted before the seal
}

func (l *lifecycle) init() { l.draining, l.terminated = make(chan struct{}), make(chan struct{}) }

func (l *lifecycle) state() State { return State(l.current.Load()) }

func (l *lifecycle) advance(to State) {
	from := l.state()
	if from >= to {
		return
	}
	l.current.Store(int32(to))
	if from == Running {
		close(l.draining)
	}
	if to == Terminated {
		close(l.terminated)
	}
}

// State returns the executor's state, without taking its lock.
func (e *Executor) State() State { return e.scheduler.state() }

// Draining returns a channel that is closed when the executor starts to shut down.
func (e *Executor) Draining() <-chan struct{} { return e.scheduler.draining }
