package queue_test

import (
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/queue"
)

func TestTrendTellsOverloadFromBurstsAndClosedLoops(t *testing.T) {
	for name, c := range map[string]struct {
		step                  time.Duration
		burst, arrivals, shed int // in each step one item starts; those shed come back at once
		overload              bool
	}{
		"a burst":                    {step: 10 * time.Millisecond, burst: 1000},
		"a closed loop":              {step: 10 * time.Millisecond, burst: 100, arrivals: 1},
		"a closed loop that resends": {step: 100 * time.Millisecond, burst: 100, arrivals: 1, shed: 20},
		"overload at a high rate":    {step: time.Millisecond, arrivals: 2, overload: true},
		"overload at a low rate":     {step: time.Second, arrivals: 2, overload: true},
	} {
		trend, waiting := queue.Trend{Standing: 100 * time.Millisecond}, 0
		arrive := func(now time.Duration, n int) {
			for range n {
				trend.Arrived(now, waiting, 4)
				waiting++
			}
		}
		arrive(1, c.burst)
		for now := c.step; now < 8*time.Second; now += c.step {
			arrive(now, c.arrivals)
			trend.Started(now, 4)
			if waiting -= 1 + c.shed; c.shed > 0 {
				trend.Shed(now)
				arrive(now, c.shed)
			}
			if got := trend.Overloaded(now, 4); got != c.overload && (got || now > 3*time.Second) {
				t.Errorf("%s: Overloaded is %t at %v", name, got, now)
				break
			}
		}
	}
}
