package loadtest

import (
	"math/rand/v2"
)

// In these kinds a dependency is asked for two to ten times what it can do.
var overloadKinds = []Kind{
	{Protect, "database", "A database's connections are all taken", fullDatabase},
	{Protect, "cold-overload", "The process starts in overload", coldOverload},
	{Protect, "thrashing", "A dependency that does less the more it is asked", thrashing},
	{Protect, "cache-misses", "Mostly cache hits, and the misses overload", cacheMisses},
	{Protect, "capacity-falls", "Capacity falls to a fifth; all are served 2 s after it returns", capacityFalls},
	{Protect, "priority", "Two routes on one database; the higher priority loses nothing", priorities},
	{Protect, "replicas", "Replicas share a database, and more start in the overload", replicas},
	{Protect, "tenants", "One tenant costs twenty times another, who loses nothing", tenants},
}

var moreOverloadKinds = []Kind{
	{MoreOverload, "ten-minutes", "Ten minutes of overload, without drift", tenMinutes},
	{MoreOverload, "random-order", "Waiters get a connection in random order, as in database/sql", randomOrder},
	{MoreOverload, "slow-queries", "Queries of seconds, from 20 latencies after the onset", slowQueries},
	{MoreOverload, "slower-database", "Queries become slower, and the connections no longer suffice", slowerDatabase},
	{MoreOverload, "errors-too", "In overload, many calls also fail at once", errorsToo},
	{MoreOverload, "rude-awakening", "A quiet night, and then overload", rudeAwakening},
	{MoreOverload, "crowded-fan-out", "Handlers fan out on the same pool, to a full database", crowdedFanOut},
	{MoreOverload, "lock", "A contended lock, whose waiters cannot leave", contendedLock},
}

// How long a contender has to act, with and without a calm to learn from. Five seconds must be a
// good many latencies, which bounds the queries.
const (
	settling, coldSettling seconds = 5, 15
	slowestQuery           seconds = 0.4
)

// A bottleneck is the size and speed of a dependency.
type bottleneck struct {
	size    int
	latency seconds
}

func (b bottleneck) throughput() float64 { return float64(b.size) / b.latency }

func (b bottleneck) database() *database { return &database{connections: b.size} }

// window is long enough for its edges, and for the luck of a p99, to matter little.
func (b bottleneck) window() seconds { return max(5, 50*b.latency, 500/b.throughput()) }

func (s *scenario) bottleneck(minSize, maxThroughput float64) bottleneck {
	latency := s.time("query", max(minLatency, minSize/maxThroughput), slowestQuery)
	return s.sized(latency, minSize, maxThroughput)
}

func (s *scenario) sized(latency seconds, minSize, maxThroughput float64) bottleneck {
	size := s.count("size", max(minSize, minRate*latency), max(minSize, maxThroughput*latency))
	return bottleneck{int(size), latency}
}

// An overload is a bottleneck that is calm until the onset, and then asked for a multiple of its capacity.
type overload struct {
	bottleneck
	multiple, calm  float64
	onset, patience seconds
}

// overload draws one in which each call to the dependency stands for so many requests.
func (s *scenario) overload(minSize, requestsPerCall float64) overload {
	multiple := s.factor("multiple", 2, 10)
	return s.overloadOf(s.bottleneck(minSize, maxRate/multiple/requestsPerCall), multiple)
}

func (s *scenario) overloadOf(b bottleneck, multiple float64) overload {
	return overload{b, multiple, s.factor("calm", 0.2, 0.7), s.time("onset", 5, 20), s.patience(b)}
}

// patience is short enough for the bare server to serve next to nothing.
func (s *scenario) patience(b bottleneck) seconds {
	return s.time("patience", max(1, 10*b.latency), max(3, 15*b.latency))
}

// flood adds the flow that overloads d.
func (s *scenario) flood(o overload, d dependency) *flow {
	return s.queries("main", o.latency, o.patience, d).from(0, o.calm*o.throughput()).from(o.onset, o.multiple*o.throughput())
}

// protect expects all flows together to be protected for a window. The load goes on a little longer,
// so that the last requests judged do not have the dependency to themselves.
func (s *scenario) protect(label string, b bottleneck, from seconds) {
	to := from + b.window()
	s.checks = append(s.checks, check{label, Protected, from, to, s.flows, float64(b.size)})
	s.length = to + max(1, 5*b.latency)
}

// protectAfter is protect, for the usual case.
func (s *scenario) protectAfter(o overload) { s.protect("goodput", o.bottleneck, o.onset+settling) }

func fullDatabase(s *scenario) {
	o := s.overload(2, 1)
	s.flood(o, o.database())
	s.protectAfter(o)
}

func coldOverload(s *scenario) {
	multiple := s.factor("multiple", 2, 10)
	b := s.bottleneck(2, 3000/multiple)
	s.queries("main", b.latency, s.patience(b), b.database()).from(0, multiple*b.throughput())
	s.protect("goodput", b, coldSettling)
}

func thrashing(s *scenario) {
	o := s.overload(8, 1)
	s.flood(o, &thrasher{capacity: float64(o.size), exponent: s.note("exponent", "%.2f", s.between(1.1, 1.3))})
	s.protectAfter(o)
}

// Nobody can tell a hit from a miss beforehand, so the possible goodput is what keeps the database busy.
func cacheMisses(s *scenario) {
	misses := s.factor("misses", 0.05, 0.3)
	o := s.overload(2, 1/misses)
	hit := o.latency / s.count("hits-quicker", 10, 100)
	f := s.flood(o, o.database()).alter(0, 1-misses, func(w work) work { return work{own: hit * w.shared / o.latency} })
	for i := range f.rates {
		f.rates[i].rate /= misses
	}
	s.protectAfter(o)
}

func capacityFalls(s *scenario) {
	multiple := s.factor("multiple", 2, 4)
	b := s.bottleneck(2, 2000/multiple)
	o := overload{bottleneck: b, onset: s.time("onset", 5, 20), patience: s.patience(b)}
	db := &database{connections: 5 * o.size}
	f := s.queries("main", o.latency, o.patience, db).from(0, multiple*o.throughput())
	s.protectAfter(o)
	returns := s.length + o.patience // so that no request of the window is served by the capacity that returns
	s.changes = []change{{o.onset, db.resize(o.size)}, {returns, db.resize(5 * o.size)}}
	s.length = returns + 2 + o.window()
	s.checks = append(s.checks, check{label: "afterwards", goal: Spared, from: returns + 2, to: s.length, flows: []*flow{f}})
}

func priorities(s *scenario) {
	o := s.overload(4, 1)
	db, share := o.database(), s.factor("high-share", 0.1, 0.6)
	o.calm *= 1 - share
	s.flood(o, db)
	latency := o.latency * s.factor("high-cost", 0.5, 2)
	high := s.queries("high", latency, max(o.patience, 10*latency), db).from(0, share*float64(o.size)/latency)
	high.priority = 1
	s.protectAfter(o)
	s.expect(Spared, o.onset+settling, high)
}

func replicas(s *scenario) {
	early, late := s.count("replicas", 2, 4), s.count("latecomers", 1, 4)
	multiple := s.factor("multiple", 2, 10)
	o := s.overloadOf(s.bottleneck(2*(early+late), 2000/multiple), multiple)
	s.flood(o, o.database())
	joining := o.onset + s.time("joining", 2, 10)
	s.replicas = make([]seconds, int(early))
	for range int(late) {
		s.replicas = append(s.replicas, joining)
	}
	s.protect("goodput", o.bottleneck, joining+coldSettling)
}

// The cheap tenant asks for less than an equal share of the database's time.
func tenants(s *scenario) {
	const cost = 20
	multiple, share := s.factor("multiple", 2, 10), s.factor("cheap-share", 0.1, 0.35)
	b := s.sized(s.time("query", cost*minLatency, slowestQuery), 4, 3000/(multiple+cost*share))
	o, db := s.overloadOf(b, multiple), b.database()
	o.calm *= 1 - share
	costly := s.flood(o, db)
	cheap := s.queries("cheap", o.latency/cost, o.patience, db).from(0, cost*share*o.throughput())
	costly.name, costly.tenant, cheap.tenant, cheap.route = "costly", "costly", "cheap", costly.route
	s.protectAfter(o)
	s.expect(Spared, o.onset+settling, cheap)
}

func tenMinutes(s *scenario) {
	multiple := s.factor("multiple", 2, 4)
	o := s.overloadOf(s.bottleneck(2, 150/multiple), multiple)
	s.flood(o, o.database())
	end := o.onset + 600
	s.checks = []check{
		{"last-minute", Protected, end - 60, end, s.flows, float64(o.size)},
		{"throughout", Protected, o.onset + settling, end, s.flows, float64(o.size)},
	}
	s.length = end + 2
}

func randomOrder(s *scenario) {
	o := s.overload(2, 1)
	s.flood(o, &database{connections: o.size, lottery: rand.New(rand.NewPCG(s.random.Uint64(), 0))})
	s.protectAfter(o)
}

func slowQueries(s *scenario) {
	multiple, latency := s.factor("multiple", 2, 10), s.time("query", slowestQuery, maxLatency)
	b := bottleneck{int(s.count("size", 8, 600/multiple)), latency}
	o := overload{b, multiple, s.factor("calm", 0.2, 0.7), s.time("onset", 20*latency, 50*latency), s.patience(b)}
	s.flood(o, o.database())
	s.protect("goodput", b, o.onset+20*latency)
}

// What was learnt in the calm is wrong afterwards, so the contender has as long as for a cold start.
func slowerDatabase(s *scenario) {
	multiple := s.factor("multiple", 2, 6)
	o := s.overloadOf(s.bottleneck(2, 2000/multiple), multiple)
	slowdown := s.note("slowdown", "%.2g", multiple/o.calm)
	s.queries("main", o.latency/slowdown, o.patience, o.database()).from(0, multiple*o.throughput()).alter(o.onset, 1, slowerBy(slowdown))
	s.protect("goodput", o.bottleneck, o.onset+coldSettling)
}

func errorsToo(s *scenario) {
	failing := s.factor("failing", 0.2, 0.8)
	o := s.overload(2, 1/(1-failing))
	o.multiple /= 1 - failing
	s.flood(o, o.database()).alter(o.onset, failing, failQuickly)
	s.protectAfter(o)
}

func rudeAwakening(s *scenario) {
	multiple := s.factor("multiple", 2, 10)
	b := s.bottleneck(2, maxRate/multiple)
	o := overload{b, multiple, s.factor("trickle", 0.02, 1) / b.throughput(), s.time("night", 600, 3600), s.patience(b)}
	s.flood(o, o.database())
	s.protectAfter(o)
}

func crowdedFanOut(s *scenario) {
	branches := s.count("branches", 2, 8)
	o := s.overload(4*branches, 1.5)
	o.calm, o.multiple = o.calm/branches, o.multiple/branches
	f := s.flood(o, o.database())
	f.style, f.branches = fanOut, int(branches)
	s.protectAfter(o)
}

// Whatever is let in must pass through the lock, so the multiple is small enough for a late limit to recover.
func contendedLock(s *scenario) {
	b := bottleneck{size: 1, latency: s.time("held", 0.001, 0.02)}
	o, before := s.overloadOf(b, s.factor("multiple", 2, 3)), s.time("before", b.latency, min(0.1, 50*b.latency))
	s.flood(o, lock{b.database()}).work = func(r *rand.Rand, _ seconds) work {
		return work{own: before * s.spread(r), shared: b.latency * s.spread(r)}
	}
	s.protectAfter(o)
}
