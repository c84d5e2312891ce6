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
	case <-e.terminated:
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
		e.mu.Lock()
		inside := owner.position != ended && e.control.state() != Terminated
		e.mu.Unlock()
		if inside {
			return fmt.Errorf("executor %q: %w: termination waits for the caller", e.name, ErrWouldDeadlock)
		}
	}
	select {
	case <-e.terminated:
	case <-ctx.Done():
		if e.control.state() != Terminated {
			return ctx.Err()
		}
	}
	return e.terminationErr
}

// shutDown moves the executor on to ShuttingDown or Stopping, and returns the jobs it dropped.
func (e *Executor) shutDown(to State) []Job {
	errShutdown := e.refusalFor(ErrShutdown)
	e.lock()
	e.control.advance(to)
	e.refuseBlockedLocked(errShutdown, func(j *job) bool {
		j.draining = to == ShuttingDown && j.finishesWorkOf(j.awaitedBy())
		return j.draining
	})
	var dropped, interrupted []*job
	if to == Stopping {
		dropped = e.withdrawAllLocked(&e.queue)
		for h := range e.eachHoldLocked {
			interrupted = append(interrupted, h.job)
		}
	}
	var schedules []*Schedule
	for s := range e.schedules.all {
		if s.disarmLocked() {
			schedules = append(schedules, s)
		}
	}
	e.resumeLocked()
	e.retireIdleLocked(0)
	e.unlock()

	for _, j := range interrupted {
		j.cancel(ErrStopped)
	}
	var views []Job
	for _, j := range dropped {
		views = append(views, j.view())
	}
	defer forEach(0, len(schedules), func(i int) { schedules[i].abandon(errShutdown) })
	dropAll(dropped, errShutdown)
	return views
}

// tryTerminateLocked is the only way to Tidying and Terminated.
func (e *Executor) tryTerminateLocked() {
	if state, workers := e.control.load(); state >= Tidying || workers+e.active+e.queue.len+e.blocked.len > 0 {
		return
	}
	// Submitters may still be inside hooks. Wait for those, but let no more in, or a steady stream
	// of them could put termination off for ever.
	if !e.sealed {
		e.sealed, e.sealedAt = true, e.submitted.Or(sealedBit)
	}
	if e.finished < e.sealedAt || e.goroutines+e.schedules.len > 0 {
		return
	}
	e.control.advance(Tidying)
	e.keepAliveAlarm.stop()
	e.shedAlarm.stop()
	e.tickAlarm.stop()
	go e.terminate()
}

// terminate has its own goroutine, so that a slow hook holds up only those who wait for it.
func (e *Executor) terminate() {
	var errs []error
	defer func() {
		e.log.flush()
		e.mu.Lock()
		defer e.mu.Unlock()
		if err := errors.Join(errs...); err != nil {
			e.terminationErr = fmt.Errorf("executor %q: %w", e.name, err)
		}
		e.control.advance(Terminated)
		close(e.terminated)
	}()
	layers := make([]int, len(e.chain.layers))
	for i := range layers {
		layers[i] = i
	}
	e.chain.terminate(e, layers, func(err error) { errs = append(errs, err) })
}
