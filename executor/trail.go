package executor

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
)

// A trail is one job's way through the chain. It belongs to whoever has the job: first its
// submitter, then whoever runs or ends it.
type trail struct {
	traits         traits
	entry          submitterContext
	stages         []stage // one for each layer, if the chain is staged
	since, started instant // of the wait and of the run, if the chain is timed
	runs           atomic.Int32
	over           atomic.Bool // the chain has returned
	refused        bool        // it ends on its submitter, never having been accepted
	result         error       // of the latest run; before the first, the latest refusal
	goexit         *PanicError
}

type stage struct {
	hookContext      // its values are set once the layer is passed
	chosen      bool // no If has ruled the layer out
}

var errNilAdmission = errors.New("its Admit returned a nil context")

// admit takes j through the If and Admit hooks. If they refuse it, it has ended.
func (j *job) admit() (err error) {
	c := &j.e.chain
	t := &trail{traits: *j.traits}
	j.traits, t.traits.trail = &t.traits, t
	if !c.staged {
		return nil
	}
	j.trail.stages = make([]stage, len(c.layers))
	defer func() {
		if err != nil {
			err = j.refuse(err)
		}
	}()
	j.protect(&err, func() error {
		view := j.view()
		j.chooseLayers(view)
		return j.runAdmitHooks(view)
	})
	return err
}

func (j *job) chooseLayers(view Job) {
	layers := j.e.chain.layers
	for i := 0; i < len(layers); {
		if l := &layers[i]; l.If != nil && !l.If(view) {
			i = l.end
			continue
		}
		j.trail.stages[i].chosen = true
		i++
	}
}

func (j *job) runAdmitHooks(view Job) error {
	c := &j.e.chain
	entry := &j.trail.entry
	if j.parent() != nil {
		entry = new(submitterContext) // which the trail must not keep
	}
	*entry = submitterContext{j.ctx, j}
	ctx, values := context.Context(entry), j.inherited()
	for i := range c.layers {
		s := &j.trail.stages[i]
		if admit := c.layers[i].Admit; admit != nil && s.chosen {
			admitted, err := admit(ctx, view)
			switch {
			case err != nil:
				return err
			case admitted == nil:
				s.values = values // it did not refuse, so it is owed its Done
				return c.blame(i, errNilAdmission)
			case admitted.Done() != ctx.Done():
				admitted = graft(ctx, admitted)
			}
			if admitted != entry {
				ctx, values, j.ctx = admitted, admitted, admitted
			}
		}
		s.values = values
	}
	return nil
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

// markWaiting notes when the job began to wait, if a Done hook will ask.
func (j *job) markWaiting() {
	if j.e.chain.timed && j.trail.since == 0 {
		j.trail.since = j.e.now()
	}
}

func (j *job) runDoneHooks(outcome Outcome, err error) {
	t, layers := j.trail, j.e.chain.layers
	result, now := Result{Outcome: outcome, Err: err}, j.e.now()
	if t.since != 0 {
		result.Waited = cmp.Or(t.started, now) - t.since
	}
	if t.started != 0 {
		result.Ran = now - t.started
	}
	view, owner := j.view(), j
	if t.refused || j.mode == borrowing && j.hold == nil && outcome != Dropped {
		owner = cmp.Or(j.submitterIn(j.ctx), j) // the hooks run within the task that submitted j
	}
	forEach(0, len(layers), func(n int) {
		i := len(layers) - 1 - n
		l, s := &layers[i], &t.stages[i]
		if l.Done == nil || l.conditional && !s.chosen || l.Admit != nil && s.values == nil {
			return
		}
		if s.values == nil {
			s.values = j.ctx
		}
		s.job = owner
		var panicked error
		j.protect(&panicked, func() error {
			l.Done(&s.hookContext, view, result)
			return nil
		})
	})
}
