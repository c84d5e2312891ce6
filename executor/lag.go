package executor

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/internal/limit"
)

// A lagMeter measures how long a goroutine waits for a processor. In a synctest bubble that is never
// any time at all.
type lagMeter struct {
	waitingSince atomic.Int64 // of the goroutine that is finding out; 0 if there is none
	latest       atomic.Int64
}

// read does not wait for the next measurement, which in overload takes seconds.
func (m *lagMeter) read(c *clock, now instant) limit.Reading {
	runnable := [1]metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(runnable[:])
	r := limit.Reading{Procs: runtime.GOMAXPROCS(0), Runnable: int(runnable[0].Value.Uint64()), Lag: time.Duration(m.latest.Load())}
	if since := instant(m.waitingSince.Load()); since != 0 {
		r.Lag = max(r.Lag, now-since)
		return r
	}
	m.waitingSince.Store(int64(now))
	go func() {
		runtime.Gosched()
		m.latest.Store(int64(c.now() - now))
		m.waitingSince.Store(0)
	}()
	return r
}
