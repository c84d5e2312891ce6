package simload

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

var errUnavailable = errors.New("the dependency is unavailable")

// A Phase is how the dependency behaves for a while.
type Phase struct {
	Capacity int           // calls that it can serve at once
	Latency  time.Duration // the mean, without load
	Failing  float64       // the share of calls that fail at once
	Hanging  float64       // the share that never answer
}

func (p Phase) throughput() float64 { return float64(p.Capacity) / p.Latency.Seconds() }

// Crowding is what a dependency does with calls beyond its capacity.
type Crowding int

// The kinds of crowding.
const (
	Queues   Crowding = iota // serves them in order, even those whose caller has gone
	Shares                   // slows every call in proportion
	Thrashes                 // slows every call more than in proportion, and so does less
	Refuses                  // fails them at once
)

// A Spread draws the length of one call, as a multiple of the mean.
type Spread func(*rand.Rand) float64

func narrow(r *rand.Rand) float64 { return 0.9 + 0.2*r.Float64() }

func logNormal(r *rand.Rand) float64 { return math.Exp(0.5*r.NormFloat64() - 0.125) }

func pareto(r *rand.Rand) float64 { return 0.6 * math.Pow(1-r.Float64(), -1/2.5) }

// bimodal is a cache that misses one time in ten.
func bimodal(r *rand.Rand) float64 {
	if r.IntN(10) == 0 {
		return 5.5
	}
	return 0.5
}

type dependency struct {
	Scenario
	start time.Time

	mu     sync.Mutex
	random *rand.Rand
	ends   []time.Time // of the calls that it has taken, in order
}

func (d *dependency) call(ctx context.Context) error {
	took, err := d.take()
	if err != nil {
		return err
	}
	select {
	case <-time.After(took):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// take works out on arrival how long a call will last, so that late timers cost no capacity.
func (d *dependency) take() (time.Duration, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	phase := d.Phases[min(int(now.Sub(d.start)/d.PhaseLength), len(d.Phases)-1)]
	ended, _ := slices.BinarySearchFunc(d.ends, now.Add(1), time.Time.Compare)
	d.ends = d.ends[ended:]
	excess := len(d.ends) + 1 - phase.Capacity
	switch luck := d.random.Float64(); {
	case luck < phase.Failing, d.Crowding == Refuses && excess > 0:
		return 0, errUnavailable
	case luck < phase.Failing+phase.Hanging:
		return time.Hour, nil
	}

	took := float64(phase.Latency) * d.Spread(d.random)
	if load := float64(len(d.ends)+1) / float64(phase.Capacity); excess > 0 {
		switch d.Crowding {
		case Queues:
			took += float64(d.ends[excess-1].Sub(now))
		case Shares:
			took *= load
		case Thrashes:
			took *= math.Pow(load, 1.2)
		}
	}
	end := now.Add(time.Duration(took))
	at, _ := slices.BinarySearchFunc(d.ends, end, time.Time.Compare)
	d.ends = slices.Insert(d.ends, at, end)
	return time.Duration(took), nil
}
