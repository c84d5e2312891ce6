package loadtest

import (
	"math"
	"math/rand/v2"
)

// In these kinds the bare server serves every request that is judged.
var healthyKinds = []Kind{
	{DoNoHarm, "cold-start", "Cold start straight into heavy traffic", coldStart},
	{DoNoHarm, "slow-calls", "Calls that take seconds", slowCalls},
	{DoNoHarm, "slower", "A dependency becomes ten times slower, but is not crowded", slower},
	{DoNoHarm, "popular-route", "Beside a slow route that becomes popular", popularRoute},
	{DoNoHarm, "hung-route", "Beside a route that hangs", hungRoute},
	{DoNoHarm, "streams", "Beside thousands of event streams", streams},
	{DoNoHarm, "uploads", "Beside a thousand slow uploads", uploads},
	{DoNoHarm, "flooded-route", "Beside a route that floods its own database", floodedRoute},
	{DoNoHarm, "heavy-tail", "Latency with a heavy tail", heavyTail},
	{DoNoHarm, "some-hang", "A sixth of one route's calls hang whatever the load", someHang},
	{DoNoHarm, "stall", "From 2 s after a stall of several seconds", stall},
	{DoNoHarm, "bursts", "Bursts of about a second's work", bursts},
	{DoNoHarm, "patient-clients", "A fixed number of patient clients queue for a database", patientClients},
}

var moreHealthyKinds = []Kind{
	{MoreHealthy, "load-tester", "A fixed number of clients, and nothing is crowded", loadTester},
	{MoreHealthy, "busy-database", "A database that is busy, and keeps up", busyDatabase},
	{MoreHealthy, "quick-errors", "Many calls begin to fail at once, and later stop failing", quickErrors},
	{MoreHealthy, "morning", "A quiet night, and then the morning", morning},
	{MoreHealthy, "impatient", "Impatient clients among patient ones", impatient},
	{MoreHealthy, "fan-out", "Handlers fan out on the same pool", healthyFanOut},
	{MoreHealthy, "rare-slow", "One call in fifty takes a thousand times longer", rareSlow},
	{MoreHealthy, "deadline-stall", "From 2 s after a stall of 3 s, with deadlines of 1 s", deadlineStall},
}

// steady adds the healthy flow of most kinds, and expects it to be unharmed throughout.
func (s *scenario) steady(latency seconds, atLeast float64, hold seconds) *flow {
	f := s.route("main", latency).from(0, s.rate("rate", atLeast, hold))
	s.expect(Unharmed, 0, f)
	return f
}

// bystander is steady for a route that has trouble beside it, and leaves the most room to that.
func (s *scenario) bystander() {
	latency := s.time("latency", minLatency, 0.5)
	s.steady(latency, minRate, 5*latency)
}

func coldStart(s *scenario) {
	latency := s.time("latency", minLatency, 1)
	s.length = 10
	s.steady(latency, 500, latency)
}

func slowCalls(s *scenario) {
	latency := s.time("latency", 1, maxLatency)
	s.length = 15 * latency
	s.steady(latency, minRate, latency)
}

func slower(s *scenario) {
	latency := s.time("latency", minLatency, maxLatency/10.0)
	onset := s.onset(max(10, 100*latency))
	f := s.route("main", latency).from(0, s.rate("rate", minRate, 10*latency)).alter(onset, 1, slowerBy(10))
	f.patience = max(f.patience, 100*latency)
	s.expect(Unharmed, onset, f)
}

func popularRoute(s *scenario) {
	slow := s.time("slow", 0.5, maxLatency)
	onset := s.onset(max(10, 8*slow))
	s.bystander()
	f := s.route("slow", slow).from(0, s.factor("rare", 0.2, 5)).from(onset, s.rate("popular", 100, slow))
	s.expect(Unharmed, onset, f)
}

func hungRoute(s *scenario) {
	patience := s.time("patience", 1, 30)
	onset := s.onset(10 + patience)
	s.bystander()
	s.route("hung", s.between(minLatency, 0.1)).from(0, s.rate("hanging", minRate, patience)).alter(onset, 1, hang).patience = patience
}

// lingering adds a flow whose clients come in a rush at the onset, each stay a while, and are replaced.
func (s *scenario) lingering(name string, style style, crowd float64, stay, interval seconds) {
	onset, rush := s.onset(max(15, stay)), s.time("rush", 0.5, 5)
	s.bystander()
	f := s.route(name, 0.01).from(onset, crowd/rush).from(onset+rush, crowd/stay/2).from(onset+stay, crowd/stay)
	f.style, f.interval = style, interval
	f.work = func(r *rand.Rand, _ seconds) work { return work{own: 0.01, client: stay * (0.5 + r.Float64())} }
	s.expect(Spared, onset, f)
}

func streams(s *scenario) {
	stay := s.time("stay", 10, 30)
	s.lingering("events", eventStream, s.count("streams", 2000, 4000), stay, stay/s.between(2, 6))
}

func uploads(s *scenario) {
	stay := s.time("stay", 5, 30)
	s.lingering("upload", upload, s.count("uploads", 500, 2000), stay, stay/s.between(5, 15))
}

func floodedRoute(s *scenario) {
	multiple := s.factor("multiple", 2, 10)
	b := s.bottleneck(2, 1500/multiple)
	onset := s.onset(15)
	s.bystander()
	s.queries("flooded", b.latency, s.between(1, 3), b.database()).from(0, b.throughput()/2).from(onset, multiple*b.throughput())
}

func heavyTail(s *scenario) {
	const patience = 60
	latency, alpha := s.time("latency", minLatency, 0.5), s.factor("pareto", 1.1, 2)
	s.drawn = s.drawn[1:] // the ordinary spread is not used
	s.spread = func(r *rand.Rand) float64 { return min(math.Pow(1-r.Float64(), -1/alpha)/2, 0.9*patience/latency) }
	s.length = max(20, 100*latency)
	s.steady(latency, minRate, 3*latency).patience = patience
}

func someHang(s *scenario) {
	latency := s.time("latency", minLatency, 1)
	patience := s.time("patience", max(1, 10*latency), 30)
	onset := s.onset(10 + 2*patience)
	if s.random.IntN(2) == 0 {
		onset = s.note("hanging-from", "%.0f", 0)
	}
	s.steady(latency, minRate, latency+patience/6).alter(onset, 1.0/6, hang).patience = patience
}

func stall(s *scenario) {
	load := s.factor("load", 0.1, 0.3) // so that the bare server has cleared its backlog in time
	b := s.bottleneck(4, 1500/load)
	s.stalling(b, load*b.throughput(), s.time("stall", 2, 8), s.time("patience", 1, 3))
}

func deadlineStall(s *scenario) {
	s.stalling(bottleneck{size: 40, latency: s.time("latency", 0.01, 0.04)}, 500, 3, 1).deadline = true
}

// stalling adds a flow whose database stops for a while.
func (s *scenario) stalling(b bottleneck, rate float64, stall, patience seconds) *flow {
	onset, db := s.onset(stall+12), b.database()
	s.changes = []change{{onset, db.resize(0)}, {onset + stall, db.resize(b.size)}}
	f := s.queries("main", b.latency, max(patience, 10*b.latency), db).from(0, rate)
	s.expect(Unharmed, onset+stall+2, f)
	return f
}

func bursts(s *scenario) {
	b := s.bottleneck(2, 3000)
	load, burst, within := s.factor("load", 0.1, 0.4), s.time("burst", 0.5, 1.25), s.time("within", 0.001, 0.2)
	period := s.time("period", 5, 10)
	s.length = 4 * period
	f := s.queries("main", b.latency, s.time("patience", 5+10*b.latency, 30), b.database()).from(0, load*b.throughput())
	for at := period; at < s.length; at += period {
		f.from(at, burst*b.throughput()/within).from(at+within, load*b.throughput())
	}
	s.expect(Unharmed, 0, f)
}

func patientClients(s *scenario) {
	b := s.bottleneck(2, 3000)
	clients := s.count("clients", 2*float64(b.size), min(2000, 4*b.throughput()))
	f := s.queries("main", b.latency, 60, b.database())
	f.clients, f.pause = int(clients), clients/b.throughput()
	s.length = max(15, 10*f.pause)
	s.expect(Unharmed, 0, f)
}

func loadTester(s *scenario) {
	latency := s.time("latency", 0.01, 1)
	f := s.route("main", latency)
	f.clients, f.pause = int(s.count("clients", 16, min(2000, maxRate*latency))), latency
	s.length = max(10, 20*latency)
	s.expect(Unharmed, 0, f)
}

func busyDatabase(s *scenario) {
	b := s.bottleneck(2, 2000)
	s.length = max(30, 200*b.latency)
	s.expect(Unharmed, 0, s.queries("main", b.latency, 30, b.database()).from(0, s.factor("load", 0.6, 0.9)*b.throughput()))
}

func quickErrors(s *scenario) {
	latency := s.time("latency", minLatency, 1)
	spell := max(10, 10*latency)
	onset, failing := s.onset(2*spell), s.factor("failing", 0.3, 0.99)
	f := s.steady(latency, minRate, latency)
	usual := f.work
	troubled := f.alter(onset, failing, failQuickly).work
	f.work = func(r *rand.Rand, at seconds) work {
		if at < onset+spell {
			return troubled(r, at)
		}
		return usual(r, at)
	}
}

// At night the caches are warm with the few things asked for, so calls are quicker than by day.
func morning(s *scenario) {
	latency, ramp := s.time("latency", minLatency, 1), s.time("ramp", 0.1, 10)
	s.length = ramp + max(10, 10*latency)
	peak, night := s.rate("rate", 200, latency), s.time("night", 600, 3600)
	s.length += night
	quicker := s.factor("quicker", 1, 4)
	f := s.route("main", latency/quicker).from(0, s.factor("trickle", 0.02, 1)).alter(night, 1, slowerBy(quicker))
	f.patience *= quicker
	for tenth := range 10 {
		f.from(night+ramp*float64(tenth)/10, peak*float64(tenth+1)/10)
	}
	s.expect(Unharmed, night, f)
}

func impatient(s *scenario) {
	latency := s.time("latency", 0.01, maxLatency)
	onset := s.onset(max(10, 15*latency))
	patient := s.steady(latency, minRate, 2*latency)
	f := s.route("impatient", latency).from(onset, s.factor("impatient", 0.05, 1)*patient.rates[0].rate)
	f.route, f.patience = patient.route, s.time("patience", latency/10, latency)
}

func healthyFanOut(s *scenario) {
	latency, branches := s.time("latency", minLatency, 1), s.count("branches", 2, 16)
	s.length = max(10, 15*latency)
	f := s.route("main", latency).from(0, s.count("rate", minRate, min(maxInFlight/latency, maxRequests/s.length)/(branches+1)))
	f.style, f.branches = fanOut, int(branches)
	s.expect(Unharmed, 0, f)
}

// At most 300 calls are in flight, so that a limit with an upper bound of 500 can serve them all.
func rareSlow(s *scenario) {
	latency := s.time("latency", minLatency, 0.02)
	s.length = 5 + max(20, 4000*latency)
	f := s.route("main", latency).from(0, s.count("rate", 100, min(300/(21*latency), maxRequests/s.length))).alter(0, 0.02, slowerBy(1000))
	f.patience = 10_000 * latency
	s.expect(Spared, 5, f)
}
