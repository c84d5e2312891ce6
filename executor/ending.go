package executor

import (
	"context"
	"errors"
	"runtime"

	"github.com/penstock-go/penstock/internal/limit"
)

// run runs a job that has been claimed, and ends it.
//
//go:noinline
func (j *job) run() (err error) {
	f, returned := finale{}, false
	defer func() {
		if !returned {
			err = j.concludeFailure(&f, recover())
			return
		}
		j.judge(&f)
		err = j.conclude(&f)
	}()
	if j.trail != nil {
		j.trail.begin(j.e)
	}
	if handler := j.e.chain.handler; handler != nil {
		f.err = handler(j, j.view())
	} else if f.err = j.call(j); f.err != nil {
		_ = vetted(f.err)
	}
	returned = true
	return nil
}

// concludeFailure ends a job that has panicked or called runtime.Goexit, even if the error handler
// does too.
func (j *job) concludeFailure(f *finale, value any) (err error) {
	defer func() {
		j.judge(f)
		err = j.conclude(f)
	}()
	f.exiting = true
	j.caught(value, &f.err)
	f.exiting = value == nil
	return nil
}

// runUnlessAbandoned is run for a job that may have waited since its caller's context was last checked.
func (j *job) runUnlessAbandoned() error {
	if j.abandoned() {
		return j.end(Canceled, nil)
	}
	return j.run()
}

// runDetached runs a job whose error goes to its receiver or the error handler.
func (j *job) runDetached() {
	if j.member() {
		j.runAsMember()
	} else {
		_ = j.runUnlessAbandoned()
	}
}

// A finale is how a job ends.
type finale struct {
	outcome  Outcome
	err      error
	blamed   Party
	canceled bool         // its context was, as opposed to expired
	evidence limit.Ending // about its dependency
	step     step         // the next one of conclude
	layer    int          // how many layers that step has been through
	exiting  bool         // this goroutine is in runtime.Goexit
}

// judge turns what the chain returned into the job's outcome and its caller's error.
func (j *job) judge(f *finale) {
	t, ran := j.trail, true
	if t != nil {
		t.phase = returned
		t.answered = t.answered && f.err == nil
		ran = j.e.chain.handler == nil || t.runs.Load() > 0
	}
	switch {
	case f.err == nil && ran:
		f.evidence = limit.Completed
		return
	case f.err == nil && t.answered:
		return
	case !ran:
		if f.outcome, f.err = Canceled, j.notRun(f.err); errors.Is(f.err, ErrRejected) {
			f.outcome = Rejected
		}
	case j.panickedWith(f.err):
		f.outcome, f.err = Panicked, afterStart(f.err)
	default:
		f.outcome, f.err = Failed, afterStart(f.err)
	}
	if t != nil || j.mode == inCaller {
		f.blame(j)
		f.evidence = limit.EndingOf(j, f.err, f.blamed == Dependency, f.blamed == Nobody)
	}
}

func (f *finale) blame(ctx context.Context) {
	f.blamed = Blamed(ctx, f.err)
	f.canceled = f.blamed == Caller && errors.Is(ctx.Err(), context.Canceled)
}

// end ends a job that never ran, and returns the error for its waiter.
func (j *job) end(outcome Outcome, err error) error {
	f := finale{outcome: outcome, err: err}
	if outcome == Canceled {
		if err == nil {
			f.err = j.cancellation()
		}
		f.blamed, f.canceled = Caller, errors.Is(f.err, context.Canceled)
	} else if j.trail != nil && outcome == Rejected {
		f.blamed = Blamed(context.Background(), err)
	}
	return j.conclude(&f)
}

// cancellation is the error of an abandoned job. Its own context may lag behind its caller's.
func (j *job) cancellation() error {
	if j.ctx.Err() != nil {
		return j.e.cancellationOf(j.ctx)
	}
	return j.e.cancellationOf(j)
}

// endAll ends dismissed jobs. A Recover hook may take as long as a task, so it holds up no other.
func endAll(dismissed []dismissal) {
	forEach(0, len(dismissed), func(i int) {
		d := dismissed[i]
		end := func() { _ = d.job.end(d.outcome, d.err) } // the error goes to its receiver or the error handler
		if d.job.e.chain.recovers {
			go end()
		} else {
			end()
		}
	})
}

// hooksCouldWaitForCaller says whether ending j here could deadlock: its hooks may call the
// executor, while this goroutine is inside a job and keeps a Worker from them.
func (e *Executor) hooksCouldWaitForCaller(j *job) bool {
	return (e.chain.hasDone || e.errorHandlerGiven && j.unattended()) && onStack((*job).run)
}

// The steps of an ending, before the count, the permit and the waiter.
type step uint8

const (
	recoverHooks step = iota
	doneHooks
	tellObservers
	lastStep // the error handler
)

// conclude is the one way in which a job ends.
func (j *job) conclude(f *finale) error {
	j.closeScope()
	if f.err == nil && (j.trail == nil || !j.trail.timed(j.e)) {
		j.settle(f)
		j.release(f)
	} else {
		j.takeSteps(f)
	}
	return f.err
}

// takeSteps takes the steps that are left, even if a hook panics or ends the goroutine in one. Each
// is marked as taken before any hook is called.
func (j *job) takeSteps(f *finale) {
	defer func() {
		if f.step == lastStep+1 {
			j.release(f)
			return
		}
		defer j.takeSteps(f)
		value := recover()
		f.exiting = f.exiting || value == nil
		if f.step != lastStep { // the error handler is not told of its own Goexit
			j.hookFailed(f, value)
		}
	}()
	hooked := j.trail != nil && j.marks&late == 0
	if f.step == recoverHooks {
		if f.err != nil && hooked && j.e.chain.recovers {
			j.runRecoverHooks(f)
		}
		f.step, f.layer = doneHooks, 0
		j.settle(f)
	}
	if f.step <= tellObservers && hooked && j.trail.timed(j.e) {
		j.runDoneHooks(f)
	}
	if f.step < lastStep {
		if f.step = lastStep; f.err != nil && j.unattended() && j.marks&quiet == 0 && !j.panickedWith(f.err) {
			j.report(f.err)
		}
	}
	f.step++
}

// hookFailed reports a hook's panic or Goexit. That of a Recover hook becomes the job's error.
func (j *job) hookFailed(f *finale, value any) {
	exiting := true
	defer func() { f.exiting = f.exiting || exiting }()
	var err error
	if j.caught(value, &err); f.step == recoverHooks {
		j.recovered(f, err)
	}
	exiting = false
}

func (j *job) settle(f *finale) {
	if t := j.trail; t != nil {
		t.phase = settled
	}
	if j.mode == attached {
		j.waiter.receiver.settle(j, f.err)
	}
}

func (j *job) release(f *finale) {
	if j.typed() {
		j.waiter.function.forget()
	}
	if j.inBackground() {
		j.trail.abort(nil)
	}
	s := j.e.lockLazily()
	wokeCaller := s.finish(j, f)
	if j.mode == attached {
		j.waiter.receiver.release(s)
		if g := j.group(); g != nil {
			g.countEnding()
		}
	}
	s.unlock()
	if wokeCaller {
		// Let the new holder run. Otherwise this caller's next job queues behind it, and all the
		// callers end up taking turns to sleep.
		runtime.Gosched()
	}
}
