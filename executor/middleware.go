package executor

import (
	"context"
	"time"
)

// A Task is the work of a job.
type Task func(context.Context) error

// A Job describes a submitted task to hooks and policies. It is a value: safe to copy and keep.
type Job struct {
	ID                      uint64 // counts from 1 in each executor
	Name, Tenant, SerialKey string
	Priority, Attempt       int // Attempt counts from 1; the executor advances it after each run
	Payload                 any

	job  *job
	task Task
}

// Executor returns the executor that the job was submitted to.
func (j Job) Executor() *Executor {
	if j.job == nil {
		return nil
	}
	return j.job.e
}

// Once reports whether the job was submitted with [Once].
func (j Job) Once() bool { return j.job != nil && j.job.once }

// Sheddable reports whether the job was submitted with [Sheddable].
func (j Job) Sheddable() bool { return j.job != nil && j.job.ticket.Sheddable }

// Awaited reports whether anybody waits for the job's result. If not, its error goes to the error handler.
func (j Job) Awaited() bool { return j.job != nil && !j.job.unattended() }

// Repeating reports whether the job is a run of [Executor.AtFixedRate] or [Executor.AtFixedDelay].
func (j Job) Repeating() bool {
	return j.job != nil && j.job.schedule() != nil && j.job.schedule().next != nil
}

// Task returns the task, so that it can be submitted again. It is nil for a job with a waiter,
// and in what [JobOf] returns.
func (j Job) Task() Task { return j.task }

// A Handler runs the rest of the chain and then the task.
type Handler func(context.Context, Job) error

// A Middleware is one layer of the chain. Every field is optional.
//
// Hooks run outside the executor's lock and may call back into it. A panic in one is reported,
// and costs no other layer its Done.
type Middleware struct {
	// Name appears in errors from New and on the layer's gauges.
	Name string

	// Attach is called once, in New, and reports bad settings. It cannot submit jobs yet. If a
	// later layer's Attach fails, this layer's Terminated is called to undo it.
	Attach func(*Executor) error

	// Admit runs on the submitter, first layer to last, before the job is placed. An error refuses
	// the job. Admit sees the caller's cancellation, but only the values of the context it returns
	// are kept: deadlines belong in Around. It may also [Answer] the job, set its priority and
	// tenant, or [Defer] its decision.
	Admit func(context.Context, Job) (context.Context, error)

	// Around is called once, in New, to wrap the rest of the chain. The Handler it returns holds
	// the job's Worker, and calls next on its own goroutine, one call at a time, with the Job it was
	// given. A panic further in comes back from next as a *PanicError; only runtime.Goexit does not
	// come back, so release what you hold with defer. For a Once job, a second call of next returns
	// the first run's result. A job that has a typed result keeps its error unless it gets an [Answer].
	Around func(next Handler) Handler

	// Recover runs when the job has failed, panicked or been refused or dropped, last layer to first,
	// before the Done hooks, and even if this layer's Admit was not reached. It may [Answer] the job
	// and return nil; otherwise it returns the error to go on with. Its context ends with the caller's.
	// A job that never ran has no Worker. One that ran still has, unless the hook waits in [Park].
	Recover func(context.Context, Job, error) error

	// Done runs once however the job ends, last layer to first, before the job's waiter is
	// released. It is skipped only if this layer has an Admit that refused or was not reached. Its
	// context has the values that its own Admit returned, and is never cancelled.
	//
	// A job submitted after shutdown has left no work is refused without passing through the
	// chain, so that Terminated really comes after the last Done.
	Done func(context.Context, Job, Result)

	// Terminated runs once, last layer to first, after the last Done, with a live context. Its
	// error is returned by AwaitTermination.
	Terminated func(context.Context, *Executor) error

	// Gauges publishes the layer's state through [Executor.Gauges].
	Gauges func() []Gauge

	// If is asked once for each job. False skips this layer and its Layers.
	If func(Job) bool

	// Layers are nested inside this one.
	Layers []Middleware
}

// A Gauge is one current reading of a layer's state.
type Gauge struct {
	Layer string  // the Middleware's Name; filled in by Executor.Gauges
	Name  string  // what is measured, such as "breaker.state"; one of a fixed few
	Key   string  // which one, where a layer keeps several; may be empty
	Value float64 // the reading
	Text  string  // the reading in a word, such as "open"; may be empty
}

// An Outcome is the way a job ended.
type Outcome int

// With the first three outcomes the task ran, unless it was answered; with the others it never did.
const (
	Succeeded Outcome = iota // the chain returned nil, or a layer gave an [Answer]
	Failed                   // the chain returned an error
	Panicked                 // the chain returned the job's own *PanicError
	Rejected                 // refused: saturated, shut down, or by a layer
	Dropped                  // discarded, evicted, shed or drained
	Canceled                 // given up by its caller
)

// String returns the outcome's name in lower case.
func (o Outcome) String() string {
	return nameOf(o, "succeeded", "failed", "panicked", "rejected", "dropped", "canceled")
}

// A Result tells [Middleware.Done] how a job ended.
type Result struct {
	Outcome Outcome
	Err     error
	// Waited is the time spent blocked or queued, after the Admit hooks. Ran is the time spent in
	// the Around chain, all attempts included.
	Waited, Ran time.Duration
	Parked      time.Duration    // the part of Ran spent in Park
	AnsweredBy  string           // the Name of the layer that answered the job, if one did
	Limit       ConcurrencyLimit // the limit that made the job wait or refused it; its Value is 0 if none did
	Blamed      Party            // whose fault Err is
	Abandoned   bool             // its caller cancelled it, as opposed to letting a deadline pass
	InCaller    bool             // a rejection policy ran it in its submitter
}
