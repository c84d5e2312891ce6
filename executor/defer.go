package executor

import (
	"context"
	"errors"
)

// Defer returns an error for an Admit hook to return when the rest of its work has to wait. The
// executor calls rest in the hook's place, where waiting takes no Worker or queue slot. Meanwhile the
// job counts as blocked, and later jobs may overtake it.
//
// The submitter goes on, and a new goroutine calls rest, whose context ShutdownNow cancels. But the
// submitter calls it itself for a job of Do or with a serial key, and once as many goroutines are at
// it as the ceiling of [WithCeiling].
func Defer(rest func(context.Context, Job) (context.Context, error)) error {
	if rest == nil {
		return errors.New("executor: Defer was given a nil function")
	}
	return &deferral{rest}
}

type deferral struct{ rest admitHook }

func (*deferral) Error() string { return "executor: Defer's error is only for an Admit hook to return" }

// deferAdmission reports whether a goroutine has taken over. Otherwise the submitter waits itself,
// and its task is parked meanwhile.
func (s *submission) deferAdmission(a admission) bool {
	j := s.job
	sc := j.e.lock()
	defer sc.unlock()
	if sc.countDeferred(j, 1); s.background {
		return false
	}
	if j.mode == inCaller || j.keyed() || sc.tally.inBackground >= sc.limiter.ceiling || sc.accepts(s) != nil {
		s.parked = s.task != nil && sc.parking.park(s.task, true)
		return false
	}
	if a.ctx = (unownedContext{a.ctx, j.e}); j.mode == detached {
		a.ctx = context.WithoutCancel(a.ctx)
	}
	a.ctx, j.trail.abort = context.WithCancelCause(a.ctx)
	a.ctx = &submitterContext{a.ctx, j.e, j}
	s.background, s.caller, j.ctx = true, a.ctx, a.ctx
	g, rest := j.group(), *s
	sc.countBackground(g, 1)
	sc.records.of(j) // by which ShutdownNow finds it
	go func() {
		defer func() {
			sc := sc.e.lock()
			defer sc.unlock()
			sc.countBackground(g, -1)
		}()
		_ = rest.admit(a) // the error goes to its receiver or the error handler
	}()
	return true
}

func (s *submission) resumeAdmission() {
	sc := s.job.e.lock()
	sc.countDeferred(s.job, -1)
	sc.unlock()
	if s.parked {
		s.parked = false
		s.task.unpark()
	}
}

func (s *scheduler) countDeferred(j *job, delta int) {
	if j.position = unplaced; delta > 0 {
		j.position = deferred
	}
	if s.tally.deferred += delta; j.record != nil {
		s.loans.moved(j.record)
	}
}

// countBackground counts a goroutine that admits and places a job, of g if that is not nil.
func (s *scheduler) countBackground(g *Group, delta int) {
	if s.tally.inBackground += delta; g != nil {
		g.deferred += delta
		s.loans.pokeAll(&g.waits)
	}
}

// inBackground says that j was accepted before it was placed.
func (j *job) inBackground() bool { return j.trail != nil && j.trail.abort != nil }
