package executor

import (
	"cmp"
	"context"
)

// Execute submits t to run on a Worker's goroutine, and returns once it is accepted. The job keeps
// ctx's values but outlives it: ctx limits admission only. If the job fails or is dropped later,
// the error handler is told.
func (e *Executor) Execute(ctx context.Context, t Task, opts ...TaskOption) error {
	s := submission{caller: ctx, policy: e.rejection}
	if _, err := prepare[struct{}](&s, e, detached, t != nil, opts); err != nil {
		return err
	}
	s.job.task = t
	s.job.descend(s.parent)
	return s.submit()
}

// A submission is a job on its way in. It belongs to the submitter.
type submission struct {
	job    *job
	caller context.Context
	policy RejectionPolicy // nil refuses
	parent *job            // the job, of any executor, that caller came from
	task   *job            // the nearest of this executor that could be waiting for the submitter

	background bool         // the submitter has gone on, and a goroutine does the rest
	impatient  bool         // the submitter does not wait for a permit that it has lent
	parked     bool         // task is, while a layer defers the job
	ended      bool         // the job has ended, or is ending, on this goroutine
	mailbox    chan verdict // while the submitter may have to sleep
	wait       *wait        // of task, meanwhile
}

// prepare makes s's job, and an X in the same allocation. The caller gives the job its function.
func prepare[X any](s *submission, e *Executor, m mode, hasFunction bool, opts []TaskOption) (*X, error) {
	switch {
	case !hasFunction:
		return nil, e.misuse(errNilTask)
	case s.caller == nil:
		return nil, e.misuse(errNilContext)
	case !e.built.Load():
		return nil, e.misuse(errUnderConstruction)
	}
	if found := s.caller.Value(jobKey{}); found != nil {
		s.parent, s.task = found.(*job), e.ownerOf(s.caller)
	}
	observers := e.observers.current.Load()
	described := len(opts) > 0 || s.parent != nil && (s.parent.ranked || m == inCaller && s.parent.partOfSheddable())
	j, x := allocate[X](described, len(e.chain.layers) > 0 || observers != nil, len(e.chain.staged) > 0)
	j.ctx = s.caller
	if s.parent != nil {
		j.generation = s.parent.generation
	}
	if observers != nil {
		j.trail.observers = observers
	}
	if !described {
		j.details = &e.plain[m]
	} else if err := j.describe(e, m, s.parent, opts); err != nil {
		return nil, e.misuse(err)
	}
	s.job = j
	return x, nil
}

// sealedBit is set in the count of submitted jobs once shutdown has left no work.
const sealedBit = 1 << 63

// submit takes a new job as far as a permit or a queue, unless it ends on the way.
func (s *submission) submit() error {
	j := s.job
	n := j.e.scheduler.submitted.Add(1)
	if j.id = n &^ sealedBit; n != j.id {
		j.marks |= late
		return s.refuse(ErrShutdown)
	}
	if j.trail == nil {
		return s.place()
	}
	if j.trail.observers != nil {
		s.tellObservers()
	}
	if j.trail.stages == nil {
		return s.place()
	}
	return s.admit(j.beginAdmission())
}

func (s *submission) tellObservers() {
	told := false
	defer func() {
		if !told {
			if s.job.trail.stages != nil {
				s.job.beginAdmission()
			}
			_ = s.refuse(errGoexit) // nobody is left to tell
		}
	}()
	s.job.trail.observers.submitted(s.job)
	told = true
}

// place offers an admitted job to the scheduler, and then to the rejection policy.
func (s *submission) place() error {
	j := s.job
	if err := j.ctx.Err(); err != nil {
		return s.refuse(err)
	}
	if j.streams() && j.e.stream(j) {
		return nil
	}
	sc := j.e.lockToPlace(j)
	if err := sc.accepts(s); err != nil {
		sc.unlock()
		return s.refuse(err)
	}
	placed := s.offer(sc)
	if j.mode == inCaller && j.position != running && (placed || s.policy != nil) {
		s.prepareToSleep(sc)
	}
	if sc.dismissed == nil || j.mode == inCaller {
		sc.unlock() // a caller of Do may be given a Worker at any moment, so it ends no other job
	} else {
		sc.unlockAndEnd()
	}
	switch {
	case placed:
		return nil
	case s.policy == nil:
		return s.refuse(j.e.errSaturated)
	}
	return s.reject()
}

// offer applies the placement rules. False means saturated.
func (s *submission) offer(sc *scheduler) bool {
	j, g := s.job, &sc.pool.gate
	if !sc.limiter.sized {
		g = sc.gateFor(j, s.task, s.parent != nil)
	} else if s.task == nil {
		return sc.pool.place(j, false) || g.displaceFor(j)
	}
	if j.mode == inCaller && s.task != nil {
		s.wait, sc.records.of(j).outer = newWait(s.task, j, nil), s.task
		if g == &sc.pool.gate && sc.loans.lendAtOnce(s.wait) {
			return true
		}
		sc.loans.begin(s.wait)
	}
	if g == nil {
		sc.claim(j, permit{})
		return true
	}
	if g.issuer.offer(j) || g.displaceFor(j) {
		return true
	}
	if g.roster != nil {
		sc.records.of(j).waitsAt = g
	}
	return false
}

// accepts says why a job cannot be taken at all, if so.
func (s *scheduler) accepts(sub *submission) error {
	if state := s.state(); state != Running {
		if state > ShuttingDown || !sub.background && !sub.job.finishesWorkOf(sub.task) {
			return ErrShutdown
		}
		sub.job.draining = true
	}
	return nil
}

// finishesWorkOf says whether j, submitted during shutdown, is needed by a task that is still
// running. A job accepted that way cannot Execute another, so a task that resubmits itself ends.
func (j *job) finishesWorkOf(task *job) bool {
	return task != nil && task.position == running && (j.mode != detached || !task.draining)
}

// refuse ends a job that was never accepted, and returns the error for its submitter.
func (s *submission) refuse(cause error) error {
	j := s.job
	if j.mode == detached && !s.background {
		j.marks |= quiet
	}
	if s.caller.Err() != nil {
		return s.end(verdict{Canceled, j.e.cancellationOf(s.caller)})
	}
	return s.end(verdict{Rejected, j.e.refusalFor(cmp.Or(cause, j.e.errSaturated))})
}

// end ends a job that never ran, on its submitter's goroutine.
func (s *submission) end(v verdict) error {
	if s.ended = true; s.task != nil && s.job.trail != nil && !s.background {
		s.job.trail.host.Store(s.task)
	}
	if s.background {
		sc := s.job.e.lock()
		s.job.position = ending
		sc.unlock()
	}
	return s.job.end(v.outcome, v.err)
}
