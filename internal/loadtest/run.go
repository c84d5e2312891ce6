package loadtest

import (
	"math/rand/v2"
	"sync"
	"time"
)

// A run is a scenario being played against a contender.
type run struct {
	*scenario
	contender Contender
	start     time.Time
	busy      sync.WaitGroup // everything that sends, and every request

	mu      sync.Mutex
	servers []*server // of the replicas that have started
}

func newRun(s *scenario, c Contender) *run { return &run{scenario: s, contender: c, start: time.Now()} }

func (r *run) now() seconds { return time.Since(r.start).Seconds() }

func (r *run) sleepUntil(at seconds) { time.Sleep(time.Until(r.start.Add(duration(at)))) }

func (r *run) play(line *timeline) {
	// A contender that keeps a request and a ticker would otherwise spin through virtual time for good.
	defer time.AfterFunc(duration(r.length+forever), func() { panic("loadtest: a request never returned") }).Stop()

	for _, f := range r.flows {
		for range max(1, f.clients) {
			random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
			if f.clients > 0 {
				r.busy.Go(func() { r.sendWhenAnswered(f, random) })
			} else {
				r.busy.Go(func() { r.sendAtRandom(f, random) })
			}
		}
	}
	r.busy.Go(func() {
		for _, c := range r.changes {
			r.sleepUntil(c.at)
			c.apply()
		}
	})
	if line != nil {
		r.busy.Go(func() { line.watch(r) })
	}
	r.busy.Wait()
	for _, s := range r.servers {
		s.close()
	}
}

// sendAtRandom is a Poisson process. What it sends does not depend on what is answered.
func (r *run) sendAtRandom(f *flow, random *rand.Rand) {
	for i, step := range f.rates {
		end := f.endOfStep(i, r.length)
		for at := step.from + random.ExpFloat64()/step.rate; at < end; at += random.ExpFloat64() / step.rate {
			r.sleepUntil(at)
			request, to := r.newRequest(f, random, at)
			r.busy.Go(func() { request.send(to) })
		}
	}
}

func (r *run) sendWhenAnswered(f *flow, random *rand.Rand) {
	const connecting = 0.01
	r.sleepUntil(connecting * random.Float64())
	for r.now() < r.length {
		request, to := r.newRequest(f, random, r.now())
		if request.send(to); request.ending != served {
			time.Sleep(duration(f.pause))
		}
	}
}

func (r *run) newRequest(f *flow, random *rand.Rand, at seconds) (*request, *server) {
	request := &request{work: f.work(random, at), flow: f, at: at}
	r.mu.Lock()
	defer r.mu.Unlock()
	f.requests = append(f.requests, request)
	for len(r.servers) < len(r.replicas) && r.replicas[len(r.servers)] <= at {
		r.servers = append(r.servers, r.contender.start(r.flows))
	}
	return request, r.servers[random.IntN(len(r.servers))]
}
