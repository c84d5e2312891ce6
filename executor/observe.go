package executor

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// An Event is a change that an operator would want to know of. The executor's own are
// "limit.imposed", "limit.lifted" and "limits.changed".
type Event struct {
	Time time.Time // filled in by Announce
	Name string    // what happened, such as "breaker.opened"; one of a fixed few
	Key  string    // to which job name or breaker; may be empty
	Text string    // a sentence for a person
}

// An Observer watches a running executor, and cannot change what becomes of a job. Every field is
// optional. They are called concurrently, outside the executor's lock, and must be quick.
type Observer struct {
	Submitted func() // a job has been counted, and is yet to wait or run
	Ended     func(Job, Result)
	Event     func(Event)
}

// Observe tells o of the jobs submitted, and the events announced, from now until stop is called.
func (e *Executor) Observe(o Observer) (stop func()) {
	e.observers.change(func(set observerSet) observerSet { return append(set, &o) })
	return func() {
		e.observers.change(func(set observerSet) observerSet {
			return slices.DeleteFunc(set, func(other *Observer) bool { return other == &o })
		})
	}
}

// Announce tells the executor's observers of an event.
func (e *Executor) Announce(event Event) {
	set := e.observers.current.Load()
	if set == nil {
		return
	}
	event.Time = time.Now()
	for _, o := range *set {
		if o.Event != nil {
			e.housekeeping().notify(func() { o.Event(event) })
		}
	}
}

type observers struct {
	mu      sync.Mutex
	current atomic.Pointer[observerSet] // nil if there is none
}

type observerSet []*Observer

func (o *observers) change(change func(observerSet) observerSet) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var set observerSet
	if current := o.current.Load(); current != nil {
		set = slices.Clone(*current)
	}
	if set = change(set); len(set) == 0 {
		o.current.Store(nil)
	} else {
		o.current.Store(&set)
	}
}

func (set *observerSet) submitted(j *job) {
	for _, o := range *set {
		if o.Submitted != nil {
			j.notify(o.Submitted)
		}
	}
}

// notify calls an observer, and reports its panic.
func (j *job) notify(observer func()) {
	returned := false
	defer j.catch(&returned, new(error))
	observer()
	returned = true
}

// housekeeping stands in for a job where a hook runs on behalf of the executor itself.
func (e *Executor) housekeeping() *job {
	return &job{details: &e.plain[detached], trail: new(trail), ctx: context.Background()}
}
