package main

import (
	"sync/atomic"
	"testing"
)

func TestEveryPoolRunsEveryJobBeforeTheClockStops(t *testing.T) {
	for _, s := range sections() {
		for _, r := range s.rows {
			for _, c := range r.contenders {
				var ran atomic.Int64
				w := newWorkload(shape{callers: 2, workers: 3, queue: r.shape.queue, work: func() { ran.Add(1) }})
				c.open(w)(50)
				// The services' handlers have no work to count, but their callers check each reply.
				if got := ran.Load(); got != 50 && s.title != "Services" {
					t.Errorf("%s, %s: %d of 50 jobs ran", r.name, c.name, got)
				}
				w.close()
			}
		}
	}
}
