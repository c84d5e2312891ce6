package executor

import "time"

// An instant is the time since an executor's epoch. It is never zero, so zero can mean "not set".
type instant = time.Duration

type clock struct{ epoch time.Time }

func newClock() clock { return clock{time.Now().Add(-1)} }

func (c *clock) now() instant { return time.Since(c.epoch) }

// An alarm is a timer that is only set while there is something to wait for. It is guarded by the
// scheduler's lock. It may ring early or twice, so ring calls rang and checks what is really due.
type alarm struct {
	ring  func()
	timer *time.Timer
	due   instant // 0 unless it is set
}

func (a *alarm) isSet() bool { return a.due != 0 }
func (a *alarm) rang()       { a.due = 0 }

// ringBy makes the alarm ring at due, unless it will ring sooner.
func (a *alarm) ringBy(due, now instant) {
	switch {
	case a.isSet() && a.due <= due:
		return
	case a.timer == nil:
		a.timer = time.AfterFunc(due-now, a.ring)
	default:
		a.timer.Reset(due - now)
	}
	a.due = due
}

// stop reports whether the alarm was set.
func (a *alarm) stop() bool {
	wasSet := a.isSet()
	if a.due = 0; wasSet {
		a.timer.Stop()
	}
	return wasSet
}

// later is t+d, held to the range of an instant.
func later(t instant, d time.Duration) instant { return t + min(max(d, 0), 1<<63-1-t) }
