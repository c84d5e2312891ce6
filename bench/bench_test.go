package main

import (
	"sync/atomic"
	"testing"
	"time"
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

func TestOnlyTimelyAnswersInsideTheWindowAreGoodput(t *testing.T) {
	const s = time.Second
	got := service{workers: 1}.summarize([]attempt{
		{began: 0, work: s, took: s, ok: true},
		{began: s, work: s, took: 2 * s, ok: true},
		{began: 2 * s, work: s, took: s},
		{began: 3 * s, work: s, took: 2 * s, ok: true},
	})
	if want := (outcome{goodput: 1.0 / 3, served: 0.5, p99: 2 * s, waitP99: s}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
