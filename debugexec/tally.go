package debugexec

import (
	"errors"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// outcomes counts jobs by how they ended.
type outcomes struct {
	Succeeded uint64 `json:"succeeded"`
	Failed    uint64 `json:"failed"`
	Panicked  uint64 `json:"panicked"`
	Rejected  uint64 `json:"rejected"`
	Dropped   uint64 `json:"dropped"`
	Canceled  uint64 `json:"canceled"`
}

func outcomesOf(s executor.Stats) outcomes {
	return outcomes{s.Succeeded, s.Failed, s.Panicked, s.Rejected, s.Dropped, s.Canceled}
}

// counters are in the order of [executor.Outcome].
func (o *outcomes) counters() [6]*uint64 {
	return [...]*uint64{&o.Succeeded, &o.Failed, &o.Panicked, &o.Rejected, &o.Dropped, &o.Canceled}
}

func (o *outcomes) add(other outcomes) {
	for i, n := range other.counters() {
		*o.counters()[i] += *n
	}
}

func (o outcomes) minus(other outcomes) outcomes {
	for i, n := range other.counters() {
		*o.counters()[i] -= *n
	}
	return o
}

func (o outcomes) ran() uint64     { return o.Succeeded + o.Failed + o.Panicked }
func (o outcomes) refused() uint64 { return o.Rejected + o.Dropped }
func (o outcomes) ended() uint64   { return o.ran() + o.refused() + o.Canceled }
func (o outcomes) lost() uint64    { return o.ended() - o.Succeeded }

// weight ranks names and tenants when not all can be kept. Those in trouble matter most.
func (o outcomes) weight() uint64 { return o.Succeeded + 10*o.lost() }

// A cause is why a job was lost, where its outcome does not say.
type cause int

const (
	unremarkable cause = iota
	callerLeft
	overload
	overQuota
	shutdown
	otherPolicy
	causes
)

func causeOf(r *executor.Result) cause {
	switch {
	case r.Outcome == executor.Failed && (r.Abandoned || r.Blamed == executor.Client):
		return callerLeft
	case r.Outcome != executor.Rejected && r.Outcome != executor.Dropped:
		return unremarkable
	case errors.Is(r.Err, executor.ErrOverQuota):
		return overQuota
	case errors.Is(r.Err, executor.ErrShutdown):
		return shutdown
	case errors.Is(r.Err, executor.ErrSaturated), errors.Is(r.Err, executor.ErrShed), errors.Is(r.Err, executor.ErrDiscarded):
		return overload
	}
	return otherPolicy
}

// A nameTally sums up the jobs of one name.
type nameTally struct {
	outcomes
	byCause   [causes]uint64
	inCaller  uint64
	wait, run histogram
}

func (t *nameTally) record(r *executor.Result, why cause) {
	*t.counters()[r.Outcome]++
	t.byCause[why]++
	if r.InCaller {
		t.inCaller++
	}
	// Jobs that were refused or answered at the door would make the times look better than they are.
	if r.Outcome == executor.Rejected || r.AnsweredBy != "" && r.Ran == 0 {
		return
	}
	t.wait.record(r.Waited)
	if r.Outcome < executor.Rejected {
		t.run.record(r.Ran)
	}
}

func (t *nameTally) add(other *nameTally) {
	t.outcomes.add(other.outcomes)
	for why, n := range other.byCause {
		t.byCause[why] += n
	}
	t.inCaller += other.inCaller
	t.wait.add(&other.wait)
	t.run.add(&other.run)
}

// A tenantTally sums up the jobs of one tenant.
type tenantTally struct {
	outcomes
	working time.Duration
}

func (t *tenantTally) record(r *executor.Result) {
	*t.counters()[r.Outcome]++
	t.working += r.Ran - r.Parked
}

func (t *tenantTally) add(other *tenantTally) {
	t.outcomes.add(other.outcomes)
	t.working += other.working
}
