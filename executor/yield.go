package executor

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	slowYield   = 2 * time.Millisecond
	yieldRarity = 50 // after a slow yield, there is none for this many times as long
)

// A yielder lets a goroutine that has just been woken run first, which is cheaper than sleeping
// until it has. If the CPUs are busy with other work that costs a whole time slice instead, so then
// it is skipped.
type yielder struct{ notBefore atomic.Int64 }

func (y *yielder) yield(c *clock) {
	start := c.now()
	if start < instant(y.notBefore.Load()) {
		return
	}
	runtime.Gosched()
	if took := c.now() - start; took > slowYield {
		y.notBefore.Store(int64(start + yieldRarity*took))
	}
}
