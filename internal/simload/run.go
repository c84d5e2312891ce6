// Package simload offers a concurrency limiter more calls than a simulated dependency can serve,
// and measures what gets through. It works on the real clock and in a synctest bubble.
package simload

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// A Scenario is a dependency that goes through phases, under steady random arrivals at one and a
// half times the most that it can ever serve.
type Scenario struct {
	Name        string
	Crowding    Crowding
	Spread      Spread
	Phases      []Phase
	PhaseLength time.Duration
	Deadline    time.Duration // of each call, from its arrival
}

// A Limiter runs call, now or after a wait, or refuses it.
type Limiter func(ctx context.Context, call func(context.Context) error) error

// A Result is how well a limiter did over a whole scenario, its changes included.
type Result struct {
	Goodput float64 // successes, as a share of what the dependency could have served
	P99     float64 // of successes, from arrival, as a multiple of the dependency's p99 without load
}

// Run plays the scenario through limiter. The seed fixes the arrivals and the lengths of the calls.
func (s Scenario) Run(limiter Limiter, seed uint64) Result {
	d := &dependency{Scenario: s, start: time.Now(), random: rand.New(rand.NewPCG(seed, 1))}
	arrivals := rand.New(rand.NewPCG(seed, 2))
	var rate float64
	for _, p := range s.Phases {
		rate = max(rate, 1.5*p.throughput())
	}

	var (
		calls     sync.WaitGroup
		mu        sync.Mutex
		latencies []float64 // in multiples of their phase's mean
	)
	end := s.PhaseLength * time.Duration(len(s.Phases))
	for at := time.Duration(0); at < end; at += time.Duration(arrivals.ExpFloat64() / rate * float64(time.Second)) {
		time.Sleep(time.Until(d.start.Add(at)))
		calls.Go(func() {
			arrived := time.Now()
			ctx, cancel := context.WithTimeout(context.Background(), s.Deadline)
			defer cancel()
			if limiter(ctx, d.call) == nil {
				took := time.Since(arrived)
				mu.Lock()
				defer mu.Unlock()
				latencies = append(latencies, float64(took)/float64(s.Phases[at/s.PhaseLength].Latency))
			}
		})
	}
	calls.Wait()

	var possible float64
	for _, p := range s.Phases {
		possible += min(p.throughput(), rate*(1-p.Failing-p.Hanging)) * s.PhaseLength.Seconds()
	}
	unloaded := make([]float64, 10_000)
	for i := range unloaded {
		unloaded[i] = s.Spread(arrivals)
	}
	return Result{Goodput: float64(len(latencies)) / possible, P99: p99(latencies) / p99(unloaded)}
}

func p99(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[len(values)*99/100]
}
