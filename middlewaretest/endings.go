package middlewaretest

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// errStaged is the value of every failure and panic that a trial brings about itself.
var errStaged = errors.New("staged by middlewaretest")

// An ending is the script of one way for a job to end. Every field but the name is optional.
type ending struct {
	name         string
	finds        room
	policy       executor.RejectionPolicy
	option       executor.TaskOption
	deadline     time.Duration
	outer, inner executor.Middleware // around and inside the layer under test
	task         func(context.Context, *trial) error
	before, then func(*trial) // around the submission; then waits until the job is at rest
}

// A room is what a job finds when it is submitted.
type room int

const (
	idleWorker room = iota
	queueSlot
	noRoom
)

func endings() []ending {
	cancel := func(tr *trial) { tr.cancel() }
	stop := func(tr *trial) { tr.executor.ShutdownNow() }
	return append([]ending{
		{name: "succeeded"},
		{name: "failed", task: func(context.Context, *trial) error { return errStaged }},
		{name: "panicked", task: func(context.Context, *trial) error { panic(errStaged) }},
		{name: "called runtime.Goexit", task: func(context.Context, *trial) error { runtime.Goexit(); return nil }},
		{name: "waited in the queue", finds: queueSlot},

		{name: "was cancelled beforehand", before: cancel},
		{name: "was cancelled in the queue", finds: queueSlot, then: cancel},
		{name: "was cancelled while blocked", finds: noRoom, policy: block, then: cancel},
		{name: "was cancelled while running", task: linger, then: cancel},
		{name: "outlasted its deadline", task: linger, deadline: time.Second},

		{name: "found no room", finds: noRoom},
		{name: "was discarded", finds: noRoom, policy: settling((*executor.Rejection).Discard)},
		{name: "was handled by the rejection policy", finds: noRoom, policy: settling((*executor.Rejection).Handled)},
		{name: "ran in its caller", finds: noRoom, policy: settling((*executor.Rejection).RunInCaller)},
		{name: "was evicted", finds: queueSlot, policy: settling((*executor.Rejection).EvictOldest), then: (*trial).occupy},
		{name: "was shed", finds: queueSlot, option: executor.Sheddable()},

		{name: "came after shutdown", before: stop},
		{name: "was blocked at shutdown", finds: noRoom, policy: block, then: stop},
		{name: "was drained by ShutdownNow", finds: queueSlot, then: stop},
		{name: "was stopped by ShutdownNow", task: linger, then: stop},
	}, endingsByOtherLayers()...)
}

func endingsByOtherLayers() []ending {
	refusesAdmission := executor.Middleware{Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) {
		return ctx, errStaged
	}}
	refusesToRun := executor.Middleware{Around: func(executor.Handler) executor.Handler {
		return func(context.Context, executor.Job) error { return errStaged }
	}}
	panicsInAdmit := executor.Middleware{Admit: func(context.Context, executor.Job) (context.Context, error) { panic(errStaged) }}
	panicsInDone := executor.Middleware{Done: func(context.Context, executor.Job, executor.Result) { panic(errStaged) }}
	runsTwice := executor.Middleware{Around: func(next executor.Handler) executor.Handler {
		return func(ctx context.Context, job executor.Job) error { return errors.Join(next(ctx, job), next(ctx, job)) }
	}}
	return []ending{
		{name: "was refused by an outer Admit", outer: refusesAdmission},
		{name: "was refused by an inner Admit", inner: refusesAdmission},
		{name: "was refused by an outer Around", outer: refusesToRun},
		{name: "was refused by an inner Around", inner: refusesToRun},
		{name: "met a panic in an inner Admit", inner: panicsInAdmit},
		{name: "met a panic in an inner Done", inner: panicsInDone},
		{name: "was run twice by an outer layer", outer: runsTwice},
	}
}

// linger also ends when the script does, since a caller cannot cancel a job of Execute.
func linger(ctx context.Context, tr *trial) error {
	select {
	case <-ctx.Done():
	case <-tr.scriptOver:
	}
	return ctx.Err()
}

func block(ctx context.Context, r *executor.Rejection) error { return r.Wait(ctx) }

func settling(operation func(*executor.Rejection) error) executor.RejectionPolicy {
	return func(_ context.Context, r *executor.Rejection) error { return operation(r) }
}

// A way is a call that submits a job.
type way struct {
	name   string
	submit func(*executor.Executor, context.Context, executor.Task, ...executor.TaskOption) error
}

func ways() []way {
	return []way{
		{"Do", (*executor.Executor).Do},
		{"Execute", (*executor.Executor).Execute},
		{"Submit", func(e *executor.Executor, ctx context.Context, t executor.Task, opts ...executor.TaskOption) error {
			_, err := executor.Submit(ctx, e, func(ctx context.Context) (struct{}, error) { return struct{}{}, t(ctx) }, opts...)
			return err
		}},
	}
}
