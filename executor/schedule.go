package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// A Schedule submits a task later, once or repeatedly. Each run is an ordinary job, and runs never
// overlap. A run that fails or is refused goes to the error handler, and the schedule goes on.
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

	// Guarded by Executor.mu.
	alarm alarm // armed unless a run is under way
	due   instant
	node  node[Schedule]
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
	return e.schedule(ctx, delay, func(_, now instant) instant { return now + pause }, t, opts)
}

func (e *Executor) schedule(ctx context.Context, delay time.Duration, next func(due, now instant) instant, t Task, opts []TaskOption) (*Schedule, error) {
	if _, err := e.newJob(ctx, attached, t, opts); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, e.cancellationOf(ctx)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.control.state() != Running {
		return nil, e.refusalFor(ErrShutdown)
	}
	s := &Schedule{e: e, task: t, opts: slices.Clone(opts), next: next, done: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancelCause(unownedContext{ctx})
	s.unwatch = context.AfterFunc(s.ctx, s.interrupt)
	s.alarm.ring, s.node.item = s.fire, s
	e.schedules.pushBack(&s.node)
	s.due = e.now() + max(delay, 0)
	s.alarm.set(delay)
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
	s.e.mu.Lock()
	defer s.e.mu.Unlock()
	return s.disarmLocked()
}

func (s *Schedule) disarmLocked() bool {
	armed := s.alarm.armed
	s.alarm.stop()
	return armed
}

func (s *Schedule) newRun() *job {
	j, _ := s.e.newJob(s.ctx, attached, s.task, s.opts) // checked when the schedule was made
	j.waiter.receiver = s
	return j
}

func (s *Schedule) fire() {
	if s.disarm() {
		_ = s.e.submit(s.newRun(), s.e.rejection) // a refusal is reported, as nobody waits for the run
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
		s.e.mu.Lock()
		s.finishLocked()
		s.e.unlock()
	}()
	if s.next == nil && !s.canceledByOwner() {
		s.newRun().report(fmt.Errorf("a delayed job will never run: %w", err))
	}
}

func (s *Schedule) canceledByOwner() bool {
	return errors.Is(context.Cause(s.ctx), errScheduleCanceled)
}

func (s *Schedule) settle(j *job, err error) {
	if errors.Is(err, context.Canceled) && s.canceledByOwner() {
		j.quiet = true
	}
}

func (s *Schedule) releaseLocked() {
	if s.next == nil || s.ctx.Err() != nil || s.e.control.state() != Running {
		s.finishLocked()
		return
	}
	now := s.e.now()
	s.due = s.next(s.due, now)
	s.alarm.set(s.due - now)
}

func (s *Schedule) finishLocked() {
	s.e.schedules.remove(&s.node)
	s.unwatch()
	s.cancel(nil)
	s.task, s.opts = nil, nil
	close(s.done)
}
