package executor

import (
	"context"
	"time"
)

// The engine does not act on these declarations yet.

// Park calls wait, and meanwhile lets another job have the Worker of ctx's task. The task takes a
// Worker again, ahead of the queue, before Park returns. Outside a task it only calls wait. Several
// goroutines of one task may park at once. It does not allocate, and wait does not escape.
func Park(_ context.Context, wait func()) { wait() }

// BeginStream says that ctx's task now serves a long-lived stream. On a pool with no size it counts
// toward the ceiling and nothing else from here on. Calling it again, or outside a task, does nothing.
func BeginStream(context.Context) {}

// JobOf returns the job of a task's context: the innermost, on whichever executor.
func JobOf(context.Context) (Job, bool) { return Job{}, false }

// Awaited reports whether anybody waits for the job's result.
func (j Job) Awaited() bool { return j.task == nil }

// Parked is how long the job has spent in [Park] so far, a wait under way included.
func (j Job) Parked() time.Duration { return 0 }

// Waited is how long the job has been blocked or queued.
func (j Job) Waited() time.Duration { return 0 }

// SetPriority, in an Admit hook, changes the job's priority. Later layers see the change.
func (j Job) SetPriority(int) {}

// SetTenant, in an Admit hook, changes the job's tenant. Later layers see the change.
func (j Job) SetTenant(string) {}

// Answer gives the job its result in place of its task's, from an Admit, Around or Recover hook,
// which then returns a nil error. The job has succeeded. After an answer in Admit the job is never
// placed and later layers' Admit hooks are not reached. Answer returns false, and does nothing, if
// the job's result is not a T. The result of a plain [Task] is a struct{}.
func Answer[T any](Job, T) bool { return false }

// ValueOf returns the job's result so far, which in a Done hook is final, and whether it is a T.
func ValueOf[T any](Job) (value T, ok bool) { return value, false }

// Defer returns an error for an Admit hook to return when the rest of its work has to wait. The
// executor calls rest in the hook's place, where waiting holds up no submitter and takes no Worker
// or queue slot: on the caller of Do, and otherwise on a new goroutine, while Submit returns.
func Defer(func(context.Context, Job) (context.Context, error)) error { return ErrRejected }

// Draining returns a channel that is closed when the executor starts to shut down.
func (e *Executor) Draining() <-chan struct{} { return e.terminated }

// Sized reports whether the pool was given a size, in New or by a change of Max in SetLimits.
func (e *Executor) Sized() bool { return true }

// SetSized(true) makes the limits now in force the pool's size, and SetSized(false) takes its size
// away, as if New had been given none. The queue's capacity stays.
func (e *Executor) SetSized(bool) {}

// WithCeiling sets how many jobs a pool with no size may have in flight. The default is 10,000.
func WithCeiling(int) Option { return func(*settings) {} }

// A ConcurrencyLimit is a limit that a pool with no size has found for itself. Each is also among
// the executor's Gauges, as Layer "executor", Name "concurrency_limit", Key Job and Text Reason.
type ConcurrencyLimit struct {
	Job    string // the job name that it covers, unless All
	All    bool   // it covers every name
	Value  int    // how many jobs may run at once
	Reason string // "congested", "processors" or "ceiling"
}

// ConcurrencyLimits returns the limits now in force.
func (e *Executor) ConcurrencyLimits() []ConcurrencyLimit { return nil }

// An Event is a change that an operator would want to know of. The executor's own are
// "limit.imposed", "limit.lifted" and "limits.changed".
type Event struct {
	Time time.Time // filled in by Announce
	Name string    // what happened, such as "breaker.opened"; one of a fixed few
	Key  string    // to which job name or breaker; may be empty
	Text string    // a sentence for a person
}

// Announce tells the executor's observers of an event.
func (e *Executor) Announce(Event) {}

// An Observer watches a running executor, and cannot change what becomes of a job. Both fields are
// optional. They are called concurrently, outside the executor's lock, and must be quick.
type Observer struct {
	Ended func(Job, Result)
	Event func(Event)
}

// Observe tells o of the jobs submitted, and the events announced, from now until stop is called.
func (e *Executor) Observe(Observer) (stop func()) { return func() {} }
