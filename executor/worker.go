package executor

import "sync"

// A worker is the right to run one job at a time, and a goroutine that uses that right unless a
// caller of Do has borrowed it.
type worker struct {
	e    *Executor
	wake chan struct{}

	// mu is held for as long as a job runs on this Worker, by whoever runs it, and to retire it.
	mu sync.Mutex

	following *job // taken by the goroutine as it ended its last job; only it uses this field

	// Guarded by Executor.mu.
	id        int
	hold      hold
	handed    *job // for the goroutine to pick up
	ready     bool // its factory has called loop
	failed    bool // its factory never will
	retired   bool
	resting   bool // in Executor.idle
	idleSince instant
	idleNode  node[worker]
	poolNode  node[worker]
}

// loop is the life of a Worker's goroutine: take a job, lock, run the chain, count, unlock, repeat.
func (w *worker) loop() {
	for j := w.take(); j != nil; j = w.take() {
		_ = j.run() // the error has gone to the job's receiver or the error handler
	}
}

// take waits for a job. It returns nil when the Worker has been retired.
func (w *worker) take() *job {
	if j := w.following; j != nil {
		w.following = nil
		return j
	}
	for e := w.e; ; {
		<-w.wake
		e.mu.Lock()
		j := w.handed
		w.handed = nil
		if e.scout == w {
			e.endRestLocked(w)
			j = e.reuseLocked(w, true)
		}
		retired := w.retired
		e.unlock()
		if j != nil || retired {
			return j
		}
	}
}

// signal makes the goroutine look at its fields again.
func (w *worker) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// reuseLocked finds what is next for a Worker that has no job: another job, rest or retirement.
// If the Worker's own goroutine asks, a job that it is to run is returned instead of being handed.
func (e *Executor) reuseLocked(w *worker, ownGoroutine bool) *job {
	state, workers := e.control.load()
	if workers > e.limits.Max || w.failed {
		e.retireLocked(w)
		return nil
	}
	switch j := e.nextLocked(); {
	case j != nil && ownGoroutine && j.mode != borrowing:
		e.claimLocked(j, &w.hold)
		return j
	case j != nil:
		e.startLocked(j, w)
	case state == Running:
		e.restLocked(w)
	default:
		e.retireLocked(w)
	}
	return nil
}

func (e *Executor) hireLocked() *worker {
	w := &worker{e: e, wake: make(chan struct{}, 1)}
	w.hold.worker, w.idleNode.item, w.poolNode.item = w, w, w
	e.workers.pushBack(&w.poolNode)
	e.control.addWorkers(1)
	e.largestWorkers = max(e.largestWorkers, e.workers.len)
	e.launchLocked(w)
	return w
}

func (e *Executor) retireLocked(w *worker) {
	e.closeIntakeLocked() // its credit may have counted on this Worker
	e.endRestLocked(w)
	w.mu.Lock()
	w.retired = true
	w.mu.Unlock()
	e.workers.remove(&w.poolNode)
	e.control.addWorkers(-1)
	w.signal()
}
