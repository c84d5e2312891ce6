package main

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/internal/simload"
)

var simulate = flag.Bool("simulate", false, "run the simulations, which take a minute or two")

func simulated(t *testing.T, c contender, s simload.Scenario) (result simload.Result) {
	if !*simulate {
		t.Skip("needs -simulate")
	}
	synctest.Test(t, func(t *testing.T) {
		var err error
		if result, err = c.run(s, 1); err != nil {
			t.Fatal(err)
		}
	})
	return result
}

func TestShapes(t *testing.T) {
	for _, s := range simload.Scenarios(capacity, latency, defaultLength) {
		for _, c := range contenders() {
			r := simulated(t, c, s)
			t.Logf("%-18s %-32s %5.1f%% %4.1fx", s.Name, c.name, 100*r.Goodput, r.P99)
			if r.Goodput == 0 {
				t.Error("nothing got through")
			}
		}
	}
}

// The best settings have the most goodput among those whose p99 is within 3x.
func TestSearchForFailsafeSettings(t *testing.T) {
	type trial struct {
		settings failsafeSettings
		simload.Result
	}
	s, random := simload.Scenarios(capacity, latency, defaultLength)[0], rand.New(rand.NewPCG(1, 1))
	var trials []trial
	for range 120 {
		f := failsafeSettings{
			initial:     oneOf[uint](random, 20, capacity),
			window:      latency * oneOf[time.Duration](random, 1, 2, 5, 10, 50),
			samples:     oneOf[uint](random, 5, 10, 50),
			quantile:    oneOf(random, 0.1, 0.5, 0.9),
			baselineAge: oneOf[uint](random, 10, 50, 200, 1000),
			correlation: oneOf[uint](random, 10, 50, 200),
			queueing:    oneOf(random, false, true),
		}
		trials = append(trials, trial{f, simulated(t, contender{run: f.run}, s)})
	}
	slices.SortFunc(trials, func(a, b trial) int {
		return cmp.Or(cmp.Compare(max(a.P99, 3), max(b.P99, 3)), cmp.Compare(b.Goodput, a.Goodput))
	})
	for _, trial := range trials[:10] {
		t.Logf("%5.1f%% %4.1fx %+v", 100*trial.Goodput, trial.P99, trial.settings)
	}
	if inUse := simulated(t, contender{run: bestFailsafe.run}, s); inUse.Goodput < trials[0].Goodput-0.01 {
		t.Errorf("bestFailsafe reaches only %+v", inUse)
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
