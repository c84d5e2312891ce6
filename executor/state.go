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

const (
	workerBits = 29
	maxWorkers = 1<<workerBits - 1
)

// A controlWord holds the state and the Worker count. It changes only under Executor.mu.
type controlWord struct{ word atomic.Uint32 }

func (c *controlWord) load() (State, int) {
	word := c.word.Load()
	return State(word >> workerBits), int(word & maxWorkers)
}

func (c *controlWord) state() State { return State(c.word.Load() >> workerBits) }
func (c *controlWord) workers() int { return int(c.word.Load() & maxWorkers) }

func (c *controlWord) addWorkers(delta int32) { c.word.Add(uint32(delta)) }

func (c *controlWord) advance(to State) {
	if state, workers := c.load(); state < to {
		c.word.Store(uint32(to)<<workerBits | uint32(workers))
	}
}

// State returns the executor's state, without taking its lock.
func (e *Executor) State() State { return e.control.state() }
