package executor

import (
	"fmt"
	"math"
	"runtime"
	"time"
)

// Unbounded is the capacity of a queue without a limit.
const Unbounded = math.MaxInt

const maxWorkers = 1<<29 - 1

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
	s := e.lockLazily()
	defer s.unlock()
	return s.limits
}

// SetLimits changes all the limits at once, or none if they are invalid. Shrinking drops no job:
// idle Workers above Max leave now, busy ones when their job ends, and an overfull queue drains.
// Changing Max gives a pool with no size that size.
func (e *Executor) SetLimits(l Limits) error {
	if err := l.validate(e.eagerGrowth); err != nil {
		return fmt.Errorf("executor %q: %w", e.name, err)
	}
	e.resize(func(old Limits, sized bool) (Limits, bool) { return l, sized || l.Max != old.Max })
	return nil
}

// Sized reports whether the pool was given a size, in New or by a change of Max in SetLimits.
func (e *Executor) Sized() bool {
	s := e.lockLazily()
	defer s.unlock()
	return s.limiter.sized
}

// SetSized makes the limits now in force the pool's size, or with false takes its size
// away, as if New had been given none. The queue's capacity stays.
func (e *Executor) SetSized(sized bool) {
	procs := runtime.GOMAXPROCS(0)
	e.resize(func(l Limits, wasSized bool) (Limits, bool) {
		if wasSized && !sized {
			l.Core, l.Max = procs, procs
		}
		return l, sized
	})
}

func (e *Executor) resize(change func(Limits, bool) (Limits, bool)) {
	s := e.lock()
	old, wasSized := s.limits, s.limiter.sized
	l, sized := change(old, wasSized)
	s.limits, s.stirred = l, true
	s.limiter.sized = sized // the next tick lifts the limits that a size makes void
	if wasSized && !sized {
		s.limiter.takeOver(&s.pool.gate)
	}
	s.pool.resize()
	s.touchAll()
	s.unlock()
	switch {
	case l == old && sized == wasSized, e.observers.current.Load() == nil:
	case sized:
		e.Announce(Event{Name: "limits.changed", Text: fmt.Sprintf("The pool has %d to %d Workers and a queue of %d.", l.Core, l.Max, l.Queue)})
	default:
		e.Announce(Event{Name: "limits.changed", Text: fmt.Sprintf("The pool has no size, and a queue of %d.", l.Queue)})
	}
}

// Prestart starts the core Workers that are missing, and returns how many that was.
func (e *Executor) Prestart() int {
	s := e.lock()
	defer s.unlock()
	started := 0
	for p := &s.pool; s.state() == Running && p.size < s.limits.Core; started++ {
		if w := p.hire(); e.factory != nil {
			p.setUp(w)
		} else {
			p.launch(w)
			p.rest(w)
		}
	}
	return started
}

// Pause lets jobs queue but none start, until Resume or either shutdown. Running jobs go on.
func (e *Executor) Pause() {
	s := e.lock()
	defer s.unlock()
	s.paused = s.state() == Running
}

// Resume undoes Pause.
func (e *Executor) Resume() {
	s := e.lock()
	defer s.unlock()
	s.resume()
}

func (s *scheduler) resume() {
	s.paused, s.pool.factoryFailing = false, false
	s.pool.handOut()
	s.touchAll()
	s.loans.pokeAll(&s.loans.held)
}

// Paused reports whether the executor is paused.
func (e *Executor) Paused() bool {
	s := e.lockLazily()
	defer s.unlock()
	return s.paused
}
