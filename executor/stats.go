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
	// Active counts running jobs. Those that are parked, need no Worker or run on a lent one count
	// too, so it can exceed Workers. Blocked counts submitters that wait for room, and jobs whose
	// admission a layer has deferred.
	Workers, LargestWorkers, Active, Queued, Blocked int
	Parked                                           int // of the Active jobs, those in Park whose Worker another job may have
	Submitted                                        uint64
	Succeeded, Failed, Panicked                      uint64 // the task ran
	Rejected, Dropped, Canceled                      uint64 // it never did
}

// Stats returns a consistent snapshot.
func (e *Executor) Stats() Stats {
	s := e.lockToCount()
	defer s.unlock()
	t, p := &s.tally, &s.pool
	promised := p.gate.queued.Len() - p.backlog()
	return Stats{
		State: s.state(), Workers: p.size, LargestWorkers: p.largest,
		Active: t.active + promised, Queued: t.queued - promised, Blocked: t.blocked + t.deferred, Parked: s.parking.parked,
		Submitted: s.submitted.Load() &^ sealedBit,
		Succeeded: t.outcomes[Succeeded], Failed: t.outcomes[Failed], Panicked: t.outcomes[Panicked],
		Rejected: t.outcomes[Rejected], Dropped: t.outcomes[Dropped], Canceled: t.outcomes[Canceled],
	}
}

// A RunningJob is a job that has started and not ended.
type RunningJob struct {
	Job
	Worker   int           // the id of the Worker that it has now; 0 if it has none
	Elapsed  time.Duration // since it started, rounded up by at most 100 ms
	Parked   bool          // it is in Park
	Stream   bool          // it has called BeginStream
	InCaller bool          // a rejection policy runs it in its submitter
}

// RunningJobs returns the jobs that are running now, the longest-running first.
func (e *Executor) RunningJobs() []RunningJob {
	s := e.lock()
	jobs, now := make([]RunningJob, 0, s.tally.active), e.now()
	for r := range s.records.running {
		job := RunningJob{Job: r.job.view(), Elapsed: now - r.since, Parked: r.awaySince != 0, Stream: r.stream, InCaller: r.byPolicy}
		holder := r
		for holder.heir != nil {
			holder = holder.heir
		}
		if w := holder.permit.worker; w != nil {
			job.Worker = w.id
		}
		jobs = append(jobs, job)
	}
	s.unlock()
	slices.SortFunc(jobs, func(a, b RunningJob) int {
		return cmp.Or(cmp.Compare(b.Elapsed, a.Elapsed), cmp.Compare(a.ID, b.ID))
	})
	return jobs
}
