package loadtest

import (
	"hash/fnv"
	"math/rand/v2"
)

// The ranges that every kind keeps to, unless it says otherwise.
const (
	minRate, maxRate       = 20, 5000
	minLatency, maxLatency = 0.002, 5
	maxInFlight            = 5000   // of one healthy flow, well under the executor's ceiling
	maxRequests            = 60_000 // of one flow, to keep a run cheap
)

// forever is longer than any client's patience.
const forever seconds = 24 * 60 * 60

// A scenario is a draw made ready for one run, and afterwards holds what happened in it.
type scenario struct {
	dice
	spread   spread
	length   seconds   // how long requests keep arriving
	replicas []seconds // when each starts; requests go at random to those that have
	flows    []*flow
	changes  []change // in order of time
	checks   []check
}

// A change is something that happens to a dependency.
type change struct {
	at    seconds
	apply func()
}

func (d *Draw) scenario() *scenario {
	name := fnv.New64a()
	name.Write([]byte(d.Name))
	s := &scenario{dice: dice{random: rand.New(rand.NewPCG(d.Seed, name.Sum64()))}, replicas: []seconds{0}}
	s.spread = s.ordinarySpread()
	d.build(s)
	return s
}

// A style is the shape of a flow's handler.
type style int

const (
	plain       style = iota
	eventStream       // sends an event at each interval until the client leaves
	upload            // first reads a body, of which a chunk comes at each interval
	fanOut            // does its work in each of several branches at once
)

// A flow is the requests of one sort of client to one route.
type flow struct {
	name, route string
	tenant      string
	priority    int

	style    style
	interval seconds // of an eventStream or upload
	branches int     // 1, unless it is a fanOut

	rates    []step  // of open-loop Poisson arrivals, in order of time
	clients  int     // or how many clients each send again when answered
	pause    seconds // before one of those sends again after a refusal
	patience seconds
	deadline bool // the server is told the patience

	work       func(r *rand.Rand, at seconds) work
	dependency dependency

	requests []*request
}

// A step is a rate of arrivals that holds until the next.
type step struct {
	from seconds
	rate float64
}

// work is what one request needs.
type work struct {
	own    seconds // waiting for something that is never crowded
	shared seconds // then, of the flow's dependency
	client seconds // how long the client listens or uploads
	fails  bool    // the answer is an error, whatever the load
}

func (w work) healthy() bool { return !w.fails && w.own < forever }

// route adds a flow that nothing crowds. Its clients wait long enough for any ordinary call.
func (s *scenario) route(name string, latency seconds) *flow {
	f := &flow{name: name, route: name, branches: 1, patience: max(1, 10*latency) * s.between(1, 5)}
	f.work = func(r *rand.Rand, _ seconds) work { return work{own: latency * s.spread(r)} }
	s.flows = append(s.flows, f)
	return f
}

// queries adds a flow whose whole time is spent in d.
func (s *scenario) queries(name string, latency, patience seconds, d dependency) *flow {
	f := s.route(name, latency)
	f.patience, f.dependency = patience, d
	f.work = func(r *rand.Rand, _ seconds) work { return work{shared: latency * s.spread(r)} }
	return f
}

func (f *flow) from(at seconds, rate float64) *flow {
	f.rates = append(f.rates, step{at, rate})
	return f
}

func (f *flow) endOfStep(i int, length seconds) seconds {
	if i+1 < len(f.rates) {
		return min(length, f.rates[i+1].from)
	}
	return length
}

// alter changes the work of a share of the requests that arrive from a time on.
func (f *flow) alter(from seconds, share float64, change func(work) work) *flow {
	usual := f.work
	f.work = func(r *rand.Rand, at seconds) work {
		w := usual(r, at)
		if at >= from && r.Float64() < share {
			return change(w)
		}
		return w
	}
	return f
}

func hang(work) work { return work{own: forever} }

func failQuickly(w work) work { return work{own: (w.own + w.shared) / 50, fails: true} }

func slowerBy(factor float64) func(work) work {
	return func(w work) work { return work{own: factor * w.own, shared: factor * w.shared} }
}

// rate draws the arrivals of a flow whose requests stay for hold on average. The length must be set.
func (s *scenario) rate(name string, atLeast float64, hold seconds) float64 {
	return s.count(name, atLeast, min(maxRate, maxInFlight/hold, maxRequests/s.length))
}

// onset draws when trouble begins, and ends the scenario some time after it.
func (s *scenario) onset(after seconds) seconds {
	onset := s.time("onset", 4, 20)
	s.length = onset + after
	return onset
}
