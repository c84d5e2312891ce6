package executor

import (
	"fmt"
	"math"
	"time"
)

// Unbounded is the capacity of a queue without a limit.
const Unbounded = math.MaxInt

// Limits are the sizes that can change while an executor runs.
type Limits struct {
	// Core Workers are kept, and there are at most Max. Queue is the queue's capacity: 0 is a
	// hand-off, and [Unbounded] no limit.
	Core, Max, Queue int
	KeepAlive        time.Duration // how long a Worker beyond Core may be idle
	CoreTimeout      bool          // core Workers expire too
}

func (l Limits) validate(eagerGrowth bool) error {
	switch {
	case l.Max < 1 || l.Max > maxWorkers:
		return fmt.Errorf("max workers is %d; it must be from 1 to %d", l.Max, maxWorkers)
	case l.Core < 0:
		return fmt.Errorf("core workers is %d; it cannot be negative", l.Core)
	case l.Core > l.Max:
		return fmt.Errorf("core workers is %d; it cannot exceed max workers, %d", l.Core, l.Max)
	case l.Queue < 0:
		return fmt.Errorf("queue capacity is %d; it cannot be negative (Unbounded means no limit)", l.Queue)
	case l.KeepAlive < 0:
		return fmt.Errorf("keep-alive is %v; it cannot be negative", l.KeepAlive)
	case l.CoreTimeout && l.KeepAlive == 0:
		return fmt.Errorf("keep-alive is %v; core timeout needs a positive one", l.KeepAlive)
	case l.Queue == Unbounded && l.Max > max(l.Core, 1) && !eagerGrowth:
		return fmt.Errorf("max workers is %d, but an unbounded queue never lets the pool grow past core, %d; "+
			"bound the queue or use WithEagerGrowth", l.Max, l.Core)
	}
	return nil
}

// Limits returns the limits now in force.
func (e *Executor) Limits() Limits {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.limits
}

// SetLimits changes all the limits at once, or none if they are invalid. Shrinking drops no job:
// idle Workers above Max leave now, busy ones when their job ends, and an overfull queue drains.
func (e *Executor) SetLimits(l Limits) error {
	if err := l.validate(e.eagerGrowth); err != nil {
		return fmt.Errorf("executor %q: %w", e.name, err)
	}
	e.lock()
	defer e.unlock()
	e.limits, e.factoryFailing = l, false
	e.retireIdleLocked(l.Max)
	e.restartKeepAliveLocked()
	return nil
}

// Prestart starts the core Workers that are missing, and returns how many that was.
func (e *Executor) Prestart() int {
	e.lock()
	defer e.unlock()
	started := 0
	for ; e.control.state() == Running && e.control.workers() < e.limits.Core; started++ {
		e.restLocked(e.hireLocked())
	}
	return started
}

// Pause lets jobs queue but none start, until Resume or either shutdown. Running jobs go on.
func (e *Executor) Pause() {
	e.lock()
	defer e.unlock()
	e.paused = e.control.state() == Running
}

// Resume undoes Pause.
func (e *Executor) Resume() {
	e.lock()
	defer e.unlock()
	e.resumeLocked()
}

func (e *Executor) resumeLocked() {
	e.paused, e.factoryFailing = false, false
	e.handOutLocked()
	e.stirLendersLocked()
}

// Paused reports whether the executor is paused.
func (e *Executor) Paused() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.paused
}
