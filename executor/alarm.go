package executor

import "time"

// An instant is the time since an executor's epoch. It is never zero, so zero can mean "not set".
type instant = time.Duration

func (e *Executor) now() instant { return time.Since(e.epoch) }

// An alarm is a timer that is only set while there is something to wait for. Its fields are
// guarded by Executor.mu. It may ring early or twice, so ring checks what is really due.
type alarm struct {
	ring  func()
	timer *time.Timer
	armed bool
}

func (a *alarm) set(after time.Duration) {
	a.armed = true
	if a.timer == nil {
		a.timer = time.AfterFunc(after, a.ring)
		return
	}
	a.timer.Reset(after)
}

func (a *alarm) stop() {
	if a.armed {
		a.armed = false
		a.timer.Stop()
	}
}

// tickLength is how long one reading of the clock serves as the start time of jobs. A reading for
// each would cost as much as the rest of a short job's way.
const tickLength = 100 * time.Millisecond

func (e *Executor) coarseNowLocked() instant {
	if !e.tickAlarm.armed {
		e.coarseNow = e.now()
		e.tickAlarm.set(tickLength)
	}
	return e.coarseNow
}

func (e *Executor) tick() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tickAlarm.armed = false
}
