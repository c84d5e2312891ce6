package executor

import (
	"cmp"
	"slices"
	"time"
)

// Stats is a snapshot of an executor. At rest, Submitted is the sum of Blocked, Queued, Active and
// the six outcomes.
type Stats struct {
	State State
	// Active counts running jobs. Those run in their caller or on a lent Worker count too, so it can
	// exceed Workers. Blocked counts submitters that wait for room.
	Workers, LargestWorkers, Active, Queued, Blocked int
	Parked                                           int // of the Active jobs, those that are waiting without a Worker
	Submitted                                        uint64
	Succeeded, Failed, Panicked                      uint64 // the task ran
	Rejected, Dropped, Canceled                      uint64 // it never did
}

// Stats returns a consistent snapshot.
func (e *Executor) Stats() Stats {
	e.mu.Lock()
	defer e.unlock()
	e.collectIntakeLocked()
	state, workers := e.control.load()
	backlog := e.backlogLocked()
	return Stats{
		State: state, Workers: workers, LargestWorkers: e.largestWorkers,
		Active: e.active + e.queue.len - backlog, Queued: backlog, Blocked: e.blocked.len,
		Submitted: e.submitted.Load() &^ sealedBit,
		Succeeded: e.outcomes[Succeeded], Failed: e.outcomes[Failed], Panicked: e.outcomes[Panicked],
		Rejected: e.outcomes[Rejected], Dropped: e.outcomes[Dropped], Canceled: e.outcomes[Canceled],
	}
}

// A RunningJob is a job that has started and not ended.
type RunningJob struct {
	Job
	Worker  int           // the id of its Worker; 0 if it runs in its caller
	Elapsed time.Duration // since it started, rounded up by at most 100 ms
}

// RunningJobs returns the jobs that are running now, the longest-running first.
func (e *Executor) RunningJobs() []RunningJob {
	e.lock()
	jobs, now := make([]RunningJob, 0, e.active), e.now()
	for h := range e.eachHoldLocked {
		r := RunningJob{Job: h.job.view(), Elapsed: now - h.since}
		if h.worker != nil {
			r.Worker = h.worker.id
		}
		jobs = append(jobs, r)
	}
	e.unlock()
	slices.SortFunc(jobs, func(a, b RunningJob) int {
		return cmp.Or(cmp.Compare(b.Elapsed, a.Elapsed), cmp.Compare(a.ID, b.ID))
	})
	return jobs
}

// eachHoldLocked yields the hold of every running job.
func (e *Executor) eachHoldLocked(yield func(*hold) bool) {
	for w := range e.workers.all {
		if w.hold.job != nil && !yield(&w.hold) {
			return
		}
	}
	e.guests.all(yield)
}
