package main

import (
	"strings"
	"sync/atomic"
	"testing"
)

func TestEveryPoolRunsEveryJobBeforeTheClockStops(t *testing.T) {
	for _, s := range sections() {
		for _, r := range s.rows {
			for _, c := range r.contenders {
				var ran atomic.Int64
				w := newWorkload(shape{callers: 2, workers: 3, queue: r.shape.queue, work: func() { ran.Add(1) }})
				run := c.open(w)
				ran.Store(0) // of warming up
				run(50)
				if got := ran.Load(); got != 50 && countsWork(s, r) {
					t.Errorf("%s, %s: %d of 50 jobs ran", r.name, c.name, got)
				}
				w.close()
			}
		}
	}
}

// countsWork is false where jobs are meant to fail or be answered. There each caller checks its reply.
func countsWork(s section, r row) bool {
	return s.title != "Services" && s.title != "Middleware, when jobs fail" && !strings.HasPrefix(r.name, "Cache")
}
