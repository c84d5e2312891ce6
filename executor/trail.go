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
	host           atomic.Pointer[job]     // the task on whose goroutine it ends without having run
	limit          *ConcurrencyLimit       // that held it back
	abort          context.CancelCauseFunc // cancels a job whose admission was deferred
	answeredBy     int32                   // the layer's index, counted from 1
	phase          phase
	answered       bool
	relabelled     bool // by an Admit hook
	ranInCaller    bool
}

type phase uint8

const (
	admitted  phase = iota
	admitting       // the Admit hooks are running
	returned        // the Around chain has
	settled         // the result can no longer change
)

// stages has what each staged layer must be given at the end. A stage's job is set once no If has
// ruled its layer out, and its values once the layer is passed.
type stages struct {
	entry    submitterContext
	recovery recoveryContext
	each     []hookContext
	asked    int // the If hooks of the stages before this one have been
	few      [2]hookContext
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

// Waited tells a hook how long the job has been blocked or queued.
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

// applies says whether the layer of stage i takes part in j.
func (j *job) applies(i int) bool {
	return !j.e.chain.staged[i].conditional || j.trail.stages.each[i].job != nil
}

// findHost returns the task whose permit the hooks of a job that never ran may borrow.
func (j *job) findHost() *job {
	task := j.trail.host.Load()
	if task == nil && j.trail.started == 0 && j.mode == attached {
		task = j.e.ownerOf(j.ctx)
	}
	if task == nil || task == j {
		return nil
	}
	s := j.e.lockLazily()
	defer s.unlock()
	hosting := task.position == running || task.position == ending && task == j.trail.host.Load()
	if !hosting || j.position == running {
		return nil
	}
	return task
}

func (j *job) runRecoverHooks(f *finale) {
	if f.outcome == Canceled || j.marks&handled != 0 {
		return
	}
	t, hooks := j.trail, j.e.chain.staged
	t.phase, t.answered = returned, false
	t.host.Store(j.findHost())
	for f.err != nil && f.layer < len(hooks) {
		f.layer++
		i := len(hooks) - f.layer
		if l := hooks[i]; l.Recover != nil && j.applies(i) {
			t.stages.recovery.job = j
			if j.recovered(f, vetted(l.Recover(&t.stages.recovery, j.view(), f.err))); f.err == nil {
				t.answeredBy = int32(l.index + 1)
			}
		}
	}
}

// recovered takes in what a Recover hook returned.
func (j *job) recovered(f *finale, err error) {
	t := j.trail
	switch t.answered = t.answered && err == nil; {
	case t.answered:
		f.outcome, f.err, f.blamed, f.canceled = Succeeded, nil, Nobody, false
	case err == nil:
	case f.outcome <= Panicked:
		f.err = afterStart(err)
	default:
		f.err = j.e.refusalFor(err)
	}
}

func (j *job) runDoneHooks(f *finale) {
	t, hooks := j.trail, j.e.chain.staged
	var (
		view   Job
		result Result
	)
	j.describeTo(&view)
	j.resultTo(&result, f)
	if f.step == doneHooks && j.e.chain.hasDone {
		if t.started == 0 {
			t.host.Store(j.findHost())
		}
		for f.layer < len(hooks) {
			f.layer++
			i := len(hooks) - f.layer
			l, s := hooks[i], &t.stages.each[i]
			if l.Done == nil || !j.applies(i) || l.Admit != nil && s.values == nil {
				continue
			}
			if s.job = j; s.values == nil {
				s.values = j.ctx
			}
			l.Done(s, view, result)
		}
	}
	if f.step == doneHooks {
		f.step, f.layer = tellObservers, 0
	}
	for set := t.observers; set != nil && f.layer < len(*set); {
		f.layer++
		if ended := (*set)[f.layer-1].Ended; ended != nil {
			ended(view, result)
		}
	}
}

func (j *job) resultTo(r *Result, f *finale) {
	t, now := j.trail, j.e.now()
	r.Outcome, r.Err, r.Blamed, r.Abandoned, r.InCaller = f.outcome, f.err, f.blamed, f.canceled, t.ranInCaller
	if t.since != 0 {
		r.Waited = cmp.Or(t.started, now) - t.since
	}
	if t.started != 0 {
		r.Ran = now - t.started
	}
	if t.parked.Load() {
		r.Parked = Job{job: j}.Parked()
	}
	if t.answered && t.answeredBy > 0 && f.err == nil {
		r.AnsweredBy = j.e.chain.nameOf(int(t.answeredBy) - 1)
	}
	if t.limit != nil {
		r.Limit = *t.limit
	}
}
