package middlewaretest

import (
	"context"
	"errors"
	"runtime"
	"slices"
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

func endings(answer func(executor.Job)) []ending {
	cancel := func(tr *trial) { tr.cancel() }
	stop := func(tr *trial) { tr.executor.ShutdownNow() }
	return slices.Concat([]ending{
		{name: "succeeded"},
		{name: "failed", task: fail},
		{name: "panicked", task: func(context.Context, *trial) error { panic(errStaged) }},
		{name: "called runtime.Goexit", task: func(context.Context, *trial) error { runtime.Goexit(); return nil }},
		{name: "waited in the queue", finds: queueSlot},
		{name: "was parked", task: func(ctx context.Context, _ *trial) error {
			executor.Park(ctx, func() { time.Sleep(time.Second) })
			return nil
		}},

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
	}, endingsByOtherLayers(), answeredEndings(answer), deferredEndings(answer, cancel, stop))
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

func answeredEndings(answer func(executor.Job)) []ending {
	inAdmit := executor.Middleware{Name: "answerer", Admit: func(ctx context.Context, job executor.Job) (context.Context, error) {
		answer(job)
		return ctx, nil
	}}
	inAround := executor.Middleware{Name: "answerer", Around: func(executor.Handler) executor.Handler {
		return func(_ context.Context, job executor.Job) error { answer(job); return nil }
	}}
	inRecover := executor.Middleware{Name: "answerer", Recover: func(_ context.Context, job executor.Job, _ error) error { answer(job); return nil }}
	panicsInRecover := executor.Middleware{Recover: func(context.Context, executor.Job, error) error { panic(errStaged) }}
	return []ending{
		{name: "was answered by an outer Admit", outer: inAdmit},
		{name: "was answered by an inner Admit", inner: inAdmit},
		{name: "was answered by an outer Around", outer: inAround},
		{name: "was answered by an inner Around", inner: inAround},
		{name: "failed and was answered by an outer Recover", task: fail, outer: inRecover},
		{name: "failed and was answered by an inner Recover", task: fail, inner: inRecover},
		{name: "was answered by a Recover after finding no room", finds: noRoom, inner: inRecover},
		{name: "met a panic in an inner Recover", task: fail, inner: panicsInRecover},
	}
}

func deferredEndings(answer func(executor.Job), cancel, stop func(*trial)) []ending {
	defers := func(rest func(executor.Job) error) executor.Middleware {
		return executor.Middleware{Name: "deferrer", Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) {
			return ctx, executor.Defer(func(ctx context.Context, job executor.Job) (context.Context, error) {
				time.Sleep(time.Second)
				return ctx, rest(job)
			})
		}}
	}
	admits := defers(func(executor.Job) error { return nil })
	return []ending{
		{name: "was deferred by an outer Admit", outer: admits},
		{name: "was deferred by an inner Admit", inner: admits},
		{name: "was deferred and then refused", inner: defers(func(executor.Job) error { return errStaged })},
		{name: "was deferred and then answered", inner: defers(func(job executor.Job) error { answer(job); return nil })},
		{name: "was deferred and then met a panic", inner: defers(func(executor.Job) error { panic(errStaged) })},
		{name: "was cancelled while deferred", inner: admits, then: cancel},
		{name: "was deferred at shutdown", inner: admits, then: stop},
	}
}

func fail(context.Context, *trial) error { return errStaged }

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
