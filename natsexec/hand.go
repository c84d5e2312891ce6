package natsexec

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/executor"
)

const (
	// A job that is over within quickJob of its arrival lets one more be fetched ahead of the
	// Workers, up to maxAhead, and a slower one lets one fewer. So quick jobs come in batches, and
	// slow ones stay on the server for whichever process is free first.
	quickJob = 50 * time.Millisecond
	maxAhead = 512
	// maxQueued is how long a job may wait for a Worker before it is handed back.
	maxQueued = time.Second
	// refusalRest is how long each refusal holds up fetching, so that a refusing executor cannot
	// race through a backlog. It is short because jobs of other names may be welcome.
	refusalRest = 2 * time.Millisecond
	// growthRest is how long the executor is not tempted to grow after it has left jobs queued.
	growthRest   = time.Minute
	tendInterval = 100 * time.Millisecond
)

// A hand is the deliveries that a consumer holds. It decides how many more to take.
type hand struct {
	e       *executor.Executor
	ackWait time.Duration
	freed   chan struct{} // signalled when a delivery leaves
	outside atomic.Int64  // the deliveries that the executor has not been given yet

	mu          sync.Mutex
	held        map[*delivery]time.Time // when each one's ack wait began
	ahead       int
	restUntil   time.Time
	noGrowUntil time.Time
}

func newHand(e *executor.Executor, ackWait time.Duration) *hand {
	return &hand{e: e, ackWait: ackWait, freed: make(chan struct{}, 1), held: map[*delivery]time.Time{}}
}

func (h *hand) add(d *delivery) {
	h.outside.Add(1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.held[d] = d.arrived
}

func (h *hand) remove(d *delivery) {
	quick := d.phase.Load() == started && time.Since(d.arrived) < quickJob
	h.mu.Lock()
	delete(h.held, d)
	if quick {
		h.ahead = min(h.ahead+1, maxAhead)
	} else {
		h.ahead = max(h.ahead-1, 0)
	}
	h.mu.Unlock()
	select {
	case h.freed <- struct{}{}:
	default:
	}
}

// rest holds up fetching for one refusal.
func (h *hand) rest() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.restUntil = time.Now().Add(max(time.Until(h.restUntil), 0) + refusalRest)
}

// room is how many messages to ask for now.
func (h *hand) room() int {
	if h.e.Paused() {
		return 0
	}
	outside := int(h.outside.Load()) // before Stats, so that a job on its way in is not missed
	stats, limits, now := h.e.Stats(), h.e.Limits(), time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	if now.Before(h.restUntil) {
		return 0
	}
	ahead := min(h.ahead, limits.Queue)
	taken := max(len(h.held), outside+stats.Active+stats.Queued+stats.Blocked)
	room := workers(stats, limits, now.After(h.noGrowUntil)) + ahead - taken
	if room <= ahead/2 {
		return 0 // the Workers have enough to go on with until a larger batch fits
	}
	return room
}

// workers is how many jobs the executor can be expected to run at once. Whether it grows past its
// core or queues first is only learnt by trying, so while nothing is queued it is offered one job
// more, and then twice what it has grown by.
func workers(stats executor.Stats, limits executor.Limits, mayGrow bool) int {
	if limits.Queue == 0 {
		return limits.Max
	}
	core := max(limits.Core, 1)
	n := max(stats.Workers, core)
	if mayGrow && stats.Queued == 0 {
		n += 1 + n - core
	}
	return min(n, limits.Max)
}

// tend looks after the held deliveries until done is closed.
func (h *hand) tend(done <-chan struct{}) {
	tick := time.NewTicker(tendInterval)
	defer tick.Stop()
	for {
		select {
		case <-done:
			return
		case <-tick.C:
		}
		if h.e.Paused() {
			h.withdrawAll()
		}
		h.withdrawStuck()
		for _, d := range h.due() {
			_ = d.msg.InProgress() // fails once d is answered, or while the server is away
		}
	}
}

// due returns the deliveries that have used a third of their ack wait, and restarts their clocks.
func (h *hand) due() (due []*delivery) {
	now := time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	for d, since := range h.held {
		if now.Sub(since) >= h.ackWait/3 {
			h.held[d] = now
			due = append(due, d)
		}
	}
	return due
}

// withdrawStuck gives up the jobs that were fetched in the hope of a Worker that has not come.
func (h *hand) withdrawStuck() {
	stats, limits := h.e.Stats(), h.e.Limits()
	h.mu.Lock()
	defer h.mu.Unlock()
	if stats.Queued+stats.Blocked == 0 && len(h.held) <= limits.Max {
		return // if any waits, it is for a middleware, which is as the user wants it
	}
	for d := range h.held {
		if time.Since(d.arrived) > maxQueued && d.withdraw() {
			h.ahead = 0
			if stats.Workers < limits.Max {
				h.noGrowUntil = time.Now().Add(growthRest)
			}
		}
	}
}

func (h *hand) withdrawAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for d := range h.held {
		d.withdraw()
	}
}
