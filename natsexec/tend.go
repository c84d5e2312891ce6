package natsexec

import (
	"time"
)

const (
	tendInterval = 100 * time.Millisecond
	// maxQueued is how long a job may wait for a Worker before it is handed back.
	maxQueued = time.Second
	// growthRest is how long the executor is not tempted to grow after it has left jobs queued.
	growthRest = time.Minute
)

// tend looks after the held messages until done is closed.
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
		h.keepAlive()
	}
}

// keepAlive restarts each ack wait that is a third gone. The backlog is handed back before that.
func (h *hand) keepAlive() {
	now := time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	for r := range h.runners {
		r.abandonIfHung(now, h.ackWait)
		if now.Sub(r.renewed) >= h.ackWait/3 {
			r.renewed = now
			_ = r.msg.InProgress() // fails once the message is answered, or while the server is away
		}
	}
}

// withdrawStuck gives up the jobs that were fetched in the hope of a Worker that has not come.
func (h *hand) withdrawStuck() {
	stats, limits := h.e.Stats(), h.e.Limits()
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.backlog) > 0 && time.Since(h.backlog[0].at) > min(maxQueued, h.ackWait/3) {
		h.withdrawBacklogLocked()
	}
	if stats.Queued+stats.Blocked == 0 {
		return // if any other waits, it is for a middleware, which is as the user wants it
	}
	for r := range h.runners {
		if time.Since(r.at) > maxQueued && !r.alone.Load() && r.withdraw() && stats.Workers < limits.Max {
			h.noGrowUntil = time.Now().Add(growthRest)
		}
	}
}

// withdrawAll gives up every job whose handler has not been called.
func (h *hand) withdrawAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for r := range h.runners {
		r.withdraw()
	}
	h.withdrawBacklogLocked()
}

func (h *hand) withdrawBacklogLocked() {
	backlog := h.backlog
	h.backlog, h.backlogBytes, h.ahead = nil, 0, 0
	h.outside.Add(-int64(len(backlog)))
	for _, a := range backlog {
		h.handBack(a.msg, 0)
	}
}
