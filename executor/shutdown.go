package executor

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Shutdown refuses new jobs, lets the accepted ones finish, and waits like AwaitTermination. If ctx
// ends first, nothing is killed. Blocked submitters get [ErrShutdown], and schedules end.
//
// A running task may still submit jobs with its own context, so that it can finish. Given such a
// context, or one that a hook was given, Shutdown does not wait.
func (e *Executor) Shutdown(ctx context.Context) error {
	if ctx == nil {
		return e.misuse(errNilContext)
	}
	e.shutDown(ShuttingDown)
	if e.ownerOf(ctx) != nil {
		return nil
	}
	return e.AwaitTermination(ctx)
}

// ShutdownNow refuses new jobs, drops the queued ones with [ErrShutdown] and returns them in queue
// order, and cancels the running ones with the cause [ErrStopped]. It does not wait for them.
func (e *Executor) ShutdownNow() []Job { return e.shutDown(Stopping) }

// Close is Shutdown without a deadline. It must not be called from a task or a hook, which it would
// wait for.
func (e *Executor) Close() error { return e.Shutdown(context.Background()) }

// Stop shuts down and gives the accepted jobs grace to finish. Then, or when ctx ends, it calls
// ShutdownNow, and waits for termination until ctx ends. It returns the jobs that never started.
func (e *Executor) Stop(ctx context.Context, grace time.Duration) ([]Job, error) {
	if ctx == nil {
		return nil, e.misuse(errNilContext)
	}
	e.shutDown(ShuttingDown)
	timer := time.NewTimer(grace)
	defer timer.Stop()
	select {
	case <-e.scheduler.terminated:
	case <-timer.C:
	case <-ctx.Done():
	}
	return e.ShutdownNow(), e.Shutdown(ctx)
}

// AwaitTermination waits until the executor has terminated, and returns the errors of the
// Terminated hooks. If ctx ends first it returns ctx.Err(). A task or hook that passes its own
// context gets [ErrWouldDeadlock].
func (e *Executor) AwaitTermination(ctx context.Context) error {
	if ctx == nil {
		return e.misuse(errNilContext)
	}
	if owner := e.ownerOf(ctx); owner != nil {
		s := e.lockLazily()
		inside := owner.position != ended && e.State() != Terminated
		s.unlock()
		if inside {
			return fmt.Errorf("executor %q: %w: termination waits for the caller", e.name, ErrWouldDeadlock)
		}
	}
	select {
	case <-e.scheduler.terminated:
	case <-ctx.Done():
		if e.State() != Terminated {
			return ctx.Err()
		}
	}
	return e.scheduler.terminationErr
}

// shutDown moves the executor on to ShuttingDown or Stopping, and returns the jobs it dropped.
func (e *Executor) shutDown(to State) []Job {
	errShutdown := e.refusalFor(ErrShutdown)
	s := e.lock()
	s.advance(to)
	s.stirred = true
	var dropped []Job
	for g := range s.gates {
		g.refuseBlocked(errShutdown, func(j *job) bool {
			w := j.record.waitedBy.Front()
			j.draining = to == ShuttingDown && (j.inBackground() || w != nil && j.finishesWorkOf(w.task))
			return j.draining
		})
	}
	var (
		interrupted []*job
		aborted     []context.CancelCauseFunc
	)
	if to == Stopping {
		for g := range s.gates {
			dropped = append(dropped, g.dropQueued(errShutdown)...)
		}
		for r := range s.records.each {
			if j := r.job; j.position == running {
				interrupted = append(interrupted, j)
			} else if j.position == deferred && j.inBackground() {
				aborted = append(aborted, j.trail.abort)
			}
		}
	}
	var schedules []*Schedule
	for schedule := range s.schedules.All {
		if schedule.alarm.stop() {
			schedules = append(schedules, schedule)
		}
	}
	s.resume()
	s.pool.retireIdle(0)
	dismissed := s.unlockKeepingDismissed()

	for _, j := range interrupted {
		j.cancel(ErrStopped)
	}
	for _, abort := range aborted {
		abort(ErrStopped)
	}
	defer forEach(0, len(schedules), func(i int) { schedules[i].abandon(errShutdown) })
	endAll(dismissed)
	return dropped
}

// tryTerminate is the only way to Tidying and Terminated.
func (s *scheduler) tryTerminate() {
	if t := &s.tally; s.state() >= Tidying || s.pool.size+t.active+t.queued+t.blocked+t.inBackground > 0 {
		return
	}
	// Submitters may still be inside hooks. Wait for those, but let no more in, or a steady stream
	// of them could put termination off for ever.
	if !s.sealed {
		s.sealed, s.sealedAt = true, s.submitted.Or(sealedBit)
	}
	if s.tally.finished < s.sealedAt || s.pool.goroutines+s.schedules.Len() > 0 {
		return
	}
	s.advance(Tidying)
	for _, a := range []*alarm{&s.review, &s.records.refresh, &s.pool.keepAlive, &s.limiter.tick} {
		a.stop()
	}
	go s.e.terminate()
}

// terminate has its own goroutine, so that a slow hook holds up only those who wait for it.
func (e *Executor) terminate() {
	var errs []error
	defer func() {
		e.log.flush()
		s := e.lock()
		defer s.unlock()
		if err := errors.Join(errs...); err != nil {
			s.terminationErr = fmt.Errorf("executor %q: %w", e.name, err)
		}
		s.advance(Terminated)
	}()
	layers := make([]int, len(e.chain.layers))
	for i := range layers {
		layers[i] = i
	}
	e.chain.terminate(e, layers, func(err error) { errs = append(errs, err) })
}
