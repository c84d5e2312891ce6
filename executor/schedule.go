package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/internal/container"
)

// A Schedule submits a task later, once or repeatedly. Each run is an ordinary job, and runs never
// overlap. Unless the executor has a rejection policy, a run waits for room. One that fails or is
// refused goes to the error handler, and the schedule goes on.
//
// It ends when it is cancelled, its context ends or the executor shuts down. If one of the last two
// keeps a task given to [Executor.After] from running, the error handler is told. A waiting
// schedule has a timer but no goroutine.
type Schedule struct {
	e       *Executor
	ctx     context.Context
	cancel  context.CancelCauseFunc
	unwatch func() bool
	task    Task
	opts    []TaskOption
	next    func(due, now instant) instant // nil for a single run
	done    chan struct{}

	generation uint8

	// Guarded by the scheduler's lock.
	alarm alarm // armed unless a run is under way
	due   instant
	node  container.Node[Schedule]
}

var errScheduleCanceled = errors.New("the schedule was cancelled")

// After runs t once, after delay. To outlive a request, pass context.WithoutCancel(ctx).
func (e *Executor) After(ctx context.Context, delay time.Duration, t Task, opts ...TaskOption) (*Schedule, error) {
	return e.schedule(ctx, delay, nil, t, opts)
}

// AtFixedRate runs t after delay, and then at every multiple of period from that time. Times that
// pass while a run is queued or running are skipped.
func (e *Executor) AtFixedRate(ctx context.Context, delay, period time.Duration, t Task, opts ...TaskOption) (*Schedule, error) {
	if period <= 0 {
		return nil, e.misuse(fmt.Errorf("the period is %v; it must be positive", period))
	}
	return e.schedule(ctx, delay, func(due, now instant) instant {
		return due + (max(now-due-1, 0)/period+1)*period
	}, t, opts)
}

// AtFixedDelay runs t after delay, and then again pause after each run has ended.
func (e *Executor) AtFixedDelay(ctx context.Context, delay, pause time.Duration, t Task, opts ...TaskOption) (*Schedule, error) {
	if pause <= 0 {
		return nil, e.misuse(fmt.Errorf("the pause is %v; it must be positive", pause))
	}
	return e.schedule(ctx, delay, func(_, now instant) instant { return later(now, pause) }, t, opts)
}

func (e *Executor) schedule(ctx context.Context, delay time.Duration, next func(due, now instant) instant, t Task, opts []TaskOption) (*Schedule, error) {
	trial := submission{caller: ctx}
	if _, err := prepare[struct{}](&trial, e, attached, t != nil, opts); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, e.cancellationOf(ctx)
	}
	s := &Schedule{e: e, task: t, next: next, done: make(chan struct{})}
	if parent := trial.parent; parent != nil {
		if parent.ranked {
			s.opts = []TaskOption{Priority(parent.ticket.Priority), Tenant(parent.ticket.Tenant)}
		}
		ctx, s.generation = descend(ctx, parent.generation, func() bool { return s.ctx.Err() != nil })
	}
	s.opts = append(s.opts, opts...)

	sc := e.lockLazily()
	defer sc.unlock()
	if sc.state() != Running {
		return nil, e.refusalFor(ErrShutdown)
	}
	s.ctx, s.cancel = context.WithCancelCause(unownedContext{Context: ctx})
	s.unwatch = context.AfterFunc(s.ctx, s.interrupt)
	s.alarm.ring = s.fire
	sc.schedules.PushBack(s, &s.node)
	now := e.now()
	s.due = later(now, delay)
	s.alarm.ringBy(s.due, now)
	return s, nil
}

// Cancel ends the schedule. A run that is queued or running is cancelled like the job of a Future.
func (s *Schedule) Cancel() {
	s.cancel(errScheduleCanceled)
	s.interrupt()
}

// Done returns a channel that is closed when the schedule and its last run have ended.
func (s *Schedule) Done() <-chan struct{} { return s.done }

// disarm returns true to the one caller that gets to decide what becomes of the next run.
func (s *Schedule) disarm() bool {
	defer s.e.lockLazily().unlock()
	return s.alarm.stop()
}

func (s *Schedule) newRun() submission {
	run := submission{caller: s.ctx, policy: s.e.rejection}
	if run.policy == nil {
		run.policy = waitForRoom
	}
	w, _ := prepare[waiter](&run, s.e, attached, true, s.opts) // checked when the schedule was made
	run.job.task, run.job.waiter, run.job.generation, w.receiver = s.task, w, s.generation, s
	return run
}

func (s *Schedule) fire() {
	if s.disarm() {
		run := s.newRun()
		_ = run.submit() // a refusal is reported, as nobody waits for the run
	}
}

func (s *Schedule) interrupt() {
	if s.disarm() {
		s.abandon(s.e.cancellationOf(s.ctx))
	}
}

// abandon ends a disarmed schedule whose next run will never come.
func (s *Schedule) abandon(err error) {
	defer func() {
		sc := s.e.lockLazily()
		defer sc.unlock()
		s.finish(sc)
	}()
	if s.next == nil && !s.canceledByOwner() {
		s.newRun().job.report(fmt.Errorf("a delayed job will never run: %w", err))
	}
}

func (s *Schedule) canceledByOwner() bool {
	return errors.Is(context.Cause(s.ctx), errScheduleCanceled)
}

func (s *Schedule) settle(j *job, err error) {
	if errors.Is(err, context.Canceled) && s.canceledByOwner() {
		j.marks |= quiet
	}
}

func (s *Schedule) release(sc *scheduler) {
	if s.next == nil || s.ctx.Err() != nil || sc.state() != Running {
		s.finish(sc)
		return
	}
	now := s.e.now()
	s.due = s.next(s.due, now)
	s.alarm.ringBy(s.due, now)
}

func (s *Schedule) finish(sc *scheduler) {
	sc.schedules.Remove(&s.node)
	s.unwatch()
	s.cancel(nil)
	s.task, s.opts = nil, nil
	close(s.done)
}
