package simload

import (
	"math/rand/v2"
	"slices"
	"time"
)

// Scenarios returns dependencies that are healthy, then in trouble, then healthy again, within length.
// The first is the plain case: a queue in front of a capacity that falls to a quarter.
func Scenarios(capacity int, latency, length time.Duration) []Scenario {
	healthy := Phase{Capacity: capacity, Latency: latency}
	quarter := Phase{Capacity: capacity / 4, Latency: latency}
	half := Phase{Capacity: capacity / 2, Latency: latency}
	scenario := func(name string, crowding Crowding, spread Spread, trouble ...Phase) Scenario {
		phases := slices.Concat([]Phase{healthy}, trouble, []Phase{healthy})
		return Scenario{name, crowding, spread, phases, length / time.Duration(len(phases)), 25 * latency}
	}
	return []Scenario{
		scenario("queue", Queues, narrow, quarter),
		scenario("shared", Shares, narrow, quarter),
		scenario("thrashing", Thrashes, narrow, quarter),
		scenario("refusing", Refuses, narrow, quarter),
		scenario("log-normal", Queues, logNormal, quarter),
		scenario("exponential", Queues, (*rand.Rand).ExpFloat64, quarter),
		scenario("bimodal", Queues, bimodal, quarter),
		scenario("slower", Queues, narrow, Phase{Capacity: capacity, Latency: 4 * latency}),
		scenario("failing", Queues, narrow, Phase{Capacity: capacity / 4, Latency: latency, Failing: 0.7}),
		scenario("hanging", Queues, narrow, Phase{Capacity: capacity, Latency: latency, Hanging: 0.05}),
		scenario("outage", Queues, narrow, Phase{Capacity: capacity, Latency: latency, Hanging: 1}),
		scenario("stepwise", Queues, narrow, Phase{Capacity: capacity * 3 / 4, Latency: latency}, half, quarter, half),
		scenario("flapping", Shares, narrow, quarter, healthy, quarter, healthy, quarter, healthy, quarter),
		scenario("heavy-tailed", Shares, pareto, quarter),
		scenario("slower-and-smaller", Queues, logNormal, Phase{Capacity: capacity / 2, Latency: 2 * latency}),
		scenario("collapsing", Queues, narrow, Phase{Capacity: max(1, capacity/20), Latency: latency}),
	}
}
