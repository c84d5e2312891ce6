package executor

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// A trail is one job's way through the chain. It belongs to whoever has the job: first its
// submitter, then whoever runs or ends it.
type trail struct {
	stages         *stages // if the chain is staged
	observers      *observerSet
	since, started instant // of the wait and of the run
	runs           atomic.Int32
	parked         atomic.Bool // ever
	result         error       // of the latest run; before the first, the latest refusal
	goexit         *PanicError
	host           *job              // the task on whose goroutine it ends without having run
	limit          *ConcurrencyLimit // that held it back
	abort          func()            // cancels a job whose admission was deferred
	answeredBy     int32             // the layer's index, counted from 1
	phase          phase
	answered       bool
	ranInCaller    bool
}

type phase uint8

const (
	admitted  phase = iota
	admitting       // the Admit hooks are running
	returned        // the Around chain has
	settled         // the result can no longer change
)

// stages has what each layer of a staged chain must be given at the end.
type stages struct {
	entry  submitterContext
	each   []stage
	chosen int // the If hooks of the layers before this one have been asked
	few    [3]stage
}

type stage struct {
	hookContext      // its values are set once the layer is passed
	chosen      bool // no If has ruled the layer out
}

// timed says whether anyone will ask how long the job waited and ran.
func (t *trail) timed(e *Executor) bool { return e.chain.hasDone || t.observers != nil }

func (t *trail) begin(e *Executor) {
	if t.since != 0 || t.timed(e) {
		t.started = e.now()
	}
}

// markWaiting notes when the job began to wait.
func (j *job) markWaiting() {
	if j.trail != nil && j.trail.since == 0 {
		j.trail.since = j.e.now()
	}
}

// Waited, in a hook, is how long the job has been blocked or queued.
func (j Job) Waited() time.Duration {
	if j.job == nil || j.job.trail == nil || j.job.trail.since == 0 {
		return 0
	}
	t := j.job.trail
	if t.started != 0 {
		return t.started - t.since
	}
	return j.job.e.now() - t.since
}

// notRun is the error of a layer that returned err without the task having run.
func (j *job) notRun(err error) error {
	t := j.trail
	switch {
	case err == nil:
		err = cmp.Or(t.result, j.e.refusalFor(errSkipped))
	case j.abandoned() && errors.Is(err, j.Err()):
		if !NotStarted(err) {
			err = &unstartedError{executor: j.e.name, cause: err}
		}
	default:
		err = j.e.refusalFor(err)
	}
	if t.runs.Load() == 0 {
		t.result = err
	}
	return err
}

// applies says whether layer i takes part in j.
func (j *job) applies(i int) bool {
	return !j.e.chain.layers[i].conditional || j.trail.stages.each[i].chosen
}

// findHost returns the task whose permit the hooks of a job that never ran may borrow.
func (j *job) findHost() *job {
	task := j.trail.host
	if task == nil && j.trail.started == 0 && j.mode == attached {
		task = j.e.ownerOf(j.ctx)
	}
	if task == nil || task == j {
		return nil
	}
	s := j.e.lockLazily()
	defer s.unlock()
	if task.position != running {
		return nil
	}
	return task
}

func (j *job) runRecoverHooks(f *finale) {
	if f.err == nil || f.outcome == Canceled || j.marks&handled != 0 {
		return
	}
	t, layers, view := j.trail, j.e.chain.layers, j.view()
	t.phase, t.answered, t.host = returned, false, j.findHost()
	var ctx context.Context = &hookContext{values: j.ctx, job: j}
	if j.mode != detached {
		ctx = graft(j.ctx, ctx)
	}
	forEach(0, len(layers), func(n int) {
		i := len(layers) - 1 - n
		if f.err == nil || layers[i].Recover == nil || !j.applies(i) {
			return
		}
		var err error
		j.protect(&err, func() error { return layers[i].Recover(ctx, view, f.err) })
		switch t.answered = t.answered && err == nil; {
		case t.answered:
			t.answeredBy = int32(i + 1)
			f.outcome, f.err, f.blamed, f.canceled = Succeeded, nil, Nobody, false
		case err == nil:
		case f.outcome <= Panicked:
			f.err = afterStart(err)
		default:
			f.err = j.e.refusalFor(err)
		}
	})
}

func (j *job) runDoneHooks(f *finale) {
	t, layers, view, now := j.trail, j.e.chain.layers, j.view(), j.e.now()
	result := Result{
		Outcome: f.outcome, Err: f.err, Waited: view.Waited(), Parked: view.Parked(),
		Blamed: f.blamed, Abandoned: f.canceled, InCaller: t.ranInCaller,
	}
	if t.started != 0 {
		result.Ran = now - t.started
	}
	if t.answered && f.err == nil {
		result.AnsweredBy = j.e.chain.nameOf(int(t.answeredBy) - 1)
	}
	if t.limit != nil {
		result.Limit = *t.limit
	}
	defer t.observers.ended(view, result)
	if !j.e.chain.hasDone {
		return
	}
	t.host = j.findHost()
	forEach(0, len(layers), func(n int) {
		i := len(layers) - 1 - n
		l, s := &layers[i], &t.stages.each[i]
		if l.Done == nil || !j.applies(i) || l.Admit != nil && s.values == nil {
			return
		}
		if s.job = j; s.values == nil {
			s.values = j.ctx
		}
		var panicked error
		j.protect(&panicked, func() error {
			l.Done(&s.hookContext, view, result)
			return nil
		})
	})
}
