package executor

import (
	"runtime"
	"time"
)

const (
	slowYield   = 2 * time.Millisecond
	yieldRarity = 50 // after a slow yield, there is none for this many times as long
)

// yield lets a goroutine that has just been woken run first, which is cheaper than sleeping until
// it has. It is only ever a shortcut. If the CPUs are busy with other work it costs a whole time
// slice instead, so then it is skipped.
func (e *Executor) yield() {
	start := e.now()
	if start < instant(e.noYieldUntil.Load()) {
		return
	}
	runtime.Gosched()
	if took := e.now() - start; took > slowYield {
		e.noYieldUntil.Store(int64(start + yieldRarity*took))
	}
}
