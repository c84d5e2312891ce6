package executor

import (
	"context"
	"errors"
)

type admitHook = func(context.Context, Job) (context.Context, error)

// SetPriority changes the job's priority, from an Admit hook. Later layers see the change.
func (j Job) SetPriority(p int) {
	if d := j.job.changeable(); d != nil {
		d.ticket.Priority = p
	}
}

// SetTenant changes the job's tenant, from an Admit hook. Later layers see the change.
func (j Job) SetTenant(id string) {
	if d := j.job.changeable(); d != nil {
		d.ticket.Tenant = id
	}
}

// changeable returns details that are j's own, or nil if it is too late to change them.
func (j *job) changeable() *details {
	if j == nil || j.trail == nil || j.trail.phase != admitting {
		return nil
	}
	if j.trail.relabelled = true; j.details == &j.e.plain[j.mode] {
		j.details = &details{e: j.e, mode: j.mode}
	}
	return j.details
}

// An admission is how far a job has come through the Admit hooks.
type admission struct {
	layer int
	ctx   context.Context
	rest  admitHook // stands in for that layer's hook
}

func (j *job) beginAdmission() admission {
	st := j.trail.stages
	if n := len(j.e.chain.staged); n <= len(st.few) {
		st.each = st.few[:n]
	} else {
		st.each = make([]hookContext, n)
	}
	st.entry, j.trail.phase = submitterContext{j.ctx, j.e, j}, admitting
	return admission{ctx: &st.entry}
}

// admit takes the job through the If and Admit hooks, and on to placement.
func (s *submission) admit(a admission) error {
	for {
		if err := s.runAdmitHooks(&a); s.ended {
			return err
		}
		if a.rest == nil {
			return s.place()
		}
		if s.deferAdmission(a) {
			return nil
		}
	}
}

// runAdmitHooks stops at a deferral, which it leaves in a. If a hook refuses or answers the job, it
// ends it.
func (s *submission) runAdmitHooks(a *admission) (err error) {
	j, t, returned := s.job, s.job.trail, false
	defer func() {
		if !returned {
			value := recover()
			defer func() { err = s.endAdmission(err) }()
			a.rest = nil
			j.caught(value, &err)
		} else if err != nil || a.rest == nil {
			err = s.endAdmission(err)
		}
	}()
	if a.rest != nil {
		defer s.resumeAdmission()
	}
	if err = vetted(j.passLayers(a)); a.rest == nil {
		j.chooseLayers(len(t.stages.each)) // those not reached may have a Done or a Recover
	}
	returned = true
	return err
}

func (s *submission) endAdmission(err error) error {
	t := s.job.trail
	if t.phase = admitted; err != nil {
		return s.refuse(err)
	}
	if t.answered {
		return s.end(verdict{})
	}
	return nil
}

// chooseLayers asks the If hooks of the stages before end.
func (j *job) chooseLayers(end int) {
	for st := j.trail.stages; st.asked < end; {
		if l := j.e.chain.staged[st.asked]; l.If != nil && !l.If(j.view()) {
			st.asked = l.end
		} else {
			st.each[st.asked].job = j
			st.asked++
		}
	}
}

var errNilAdmission = errors.New("its Admit returned a nil context")

func (j *job) passLayers(a *admission) error {
	c, t := &j.e.chain, j.trail
	var view Job
	for ; a.layer < len(c.staged) && (!t.answered || a.rest != nil); a.layer++ {
		j.chooseLayers(a.layer + 1)
		stage, l := &t.stages.each[a.layer], c.staged[a.layer]
		hook := l.Admit
		if a.rest != nil {
			hook, a.rest = a.rest, nil
		}
		if hook == nil || stage.job == nil {
			stage.values = j.ctx
			continue
		}
		j.describeTo(&view)
		ctx, err := hook(a.ctx, view)
		if d, ok := err.(*deferral); ok { //nolint:errorlint // a wrapped one is a layer's mistake, and says so
			a.rest = d.rest
			return nil
		}
		if err != nil {
			return err
		}
		stage.values, t.answeredBy = j.ctx, int32(l.index+1) // it did not refuse, so it is owed its Done
		if ctx == nil {
			return c.blame(l.index, errNilAdmission)
		}
		if entry := &t.stages.entry; ctx != context.Context(entry) {
			if ctx.Done() != a.ctx.Done() {
				ctx = graft(a.ctx, ctx)
			}
			a.ctx, j.ctx, stage.values = ctx, ctx, ctx
		}
		if t.relabelled {
			if err := j.check(); err != nil {
				return c.blame(l.index, err)
			}
		}
	}
	return nil
}
