package natsexec

import (
	"time"

	"github.com/penstock-go/penstock/executor"
)

const (
	// A job that is over within quickJob of its arrival lets one more be fetched ahead of the
	// Workers, up to maxAhead, and a slower one lets one fewer. So quick jobs come in batches, and
	// slow ones stay on the server for whichever process is free first.
	quickJob = 50 * time.Millisecond
	maxAhead = 1024
	// maxAheadBytes bounds the memory of the jobs that are fetched ahead.
	maxAheadBytes = 16 << 20
	// refusalRest is how long each refusal holds up fetching, so that a refusing executor cannot
	// race through the queue. It is short because jobs of other names may be welcome.
	refusalRest = 2 * time.Millisecond
)

// makeRoom fits the runners to the executor, and returns how many messages to ask for now.
func (h *hand) makeRoom() int {
	if h.e.Paused() {
		return 0
	}
	outside := int(h.outside.Load()) // before Stats, so that a job on its way in is not missed
	stats, limits, now := h.e.Stats(), h.e.Limits(), time.Now()
	h.sized.Store(h.e.Sized())
	h.mu.Lock()
	defer h.mu.Unlock()
	used := len(h.runners) + len(h.backlog)
	if h.sized.Load() {
		h.maxRunners = workers(stats, limits, now.After(h.noGrowUntil)) + stats.Parked
		used = max(used, outside+stats.Active+stats.Queued+stats.Blocked)
	} else { // Stats also counts calls of Do, which take no Worker from these jobs
		h.maxRunners = limits.Max + h.startedLocked(stats.Parked)
	}
	h.staffLocked()

	ahead := min(h.ahead, limits.Queue)
	room := h.maxRunners + ahead - used
	// With half still in hand, wait for a larger batch.
	if room <= ahead/2 || h.backlogBytes >= maxAheadBytes || now.Before(h.restUntil) {
		return 0
	}
	return room
}

// startedLocked counts the jobs that have started, up to limit.
func (h *hand) startedLocked(limit int) (n int) {
	for r := range h.runners {
		if n == limit {
			break
		}
		if r.phase.Load() == started {
			n++
		}
	}
	return n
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

// rest holds up fetching for one refusal.
func (h *hand) rest() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.restUntil = time.Now().Add(max(time.Until(h.restUntil), 0) + refusalRest)
}
