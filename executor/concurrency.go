package executor

import (
	"cmp"
	"fmt"
	"slices"
)

// A ConcurrencyLimit is a limit that a pool with no size has found for itself, and applies to the
// jobs of [Executor.Do] and [Call]. Its Reason is one of these:
//
//   - "congested": the name's jobs were piling up and taking longer, while no more of them ended.
//   - "processors": goroutines were waiting longer and longer to be run.
//   - "ceiling": the name has its share of [WithCeiling].
//
// Each is also among the executor's Gauges, as Layer "executor", Name "concurrency_limit", Key Job
// and Text Reason. The first 1,000 names in use are told apart.
type ConcurrencyLimit struct {
	Job    string // the job name that it covers, unless All
	All    bool   // it covers every name
	Value  int    // how many jobs may run at once
	Reason string
}

// ConcurrencyLimits returns the limits now in force, by job name.
func (e *Executor) ConcurrencyLimits() []ConcurrencyLimit {
	var limits []ConcurrencyLimit
	s := e.lockLazily()
	if shown := s.limiter.shared.shown; shown != nil {
		limits = append(limits, *shown)
	}
	for _, r := range s.limiter.routes.All {
		if r.shown != nil {
			limits = append(limits, *r.shown)
		} else if r.inFlight > 0 && !r.underCeiling() {
			limits = append(limits, r.ceilingLimit())
		}
	}
	s.unlock()
	slices.SortStableFunc(limits, func(a, b ConcurrencyLimit) int { return cmp.Compare(a.Job, b.Job) })
	return limits
}

func (r *route) ceilingLimit() ConcurrencyLimit {
	return ConcurrencyLimit{Job: r.name, Value: max(r.inFlight, 1), Reason: "ceiling"}
}

// show publishes r's limit, whose Value is 0 for none, and appends the event if it has come or gone.
func (r *route) show(events []Event, now ConcurrencyLimit) []Event {
	was := r.shown
	if was == nil && now.Value == 0 || was != nil && *was == now {
		return events
	}
	r.gate.touch()
	event := Event{Name: "limit.lifted", Key: now.Job, Text: "The congestion is over, so the limit is lifted."}
	if r.shown = nil; now.Value == 0 {
		return append(events, event)
	}
	if r.shown = new(now); was != nil {
		return events
	}
	event.Name = "limit.imposed"
	event.Text = fmt.Sprintf("Jobs were piling up while no more of them ended, so %d may run at once.", now.Value)
	if now.All {
		event.Text = fmt.Sprintf("The processors are short, so %d jobs may run at once in all.", now.Value)
	}
	return append(events, event)
}
