package executor

import (
	"context"
	"sync"
	"sync/atomic"
)

// A Future is the result of a job that may not have ended yet. It is safe for concurrent use.
type Future[T any] struct {
	job   atomic.Pointer[job] // nil once the result is in
	value T
	err   error

	mu   sync.Mutex
	done chan struct{} // made when first asked for
}

// Submit submits f to run on a Worker's goroutine. Cancelling ctx cancels the job, whether it is
// queued or running. If the job is refused there is no Future.
func Submit[T any](ctx context.Context, e *Executor, f func(context.Context) (T, error), opts ...TaskOption) (*Future[T], error) {
	future := new(Future[T])
	j, err := e.newJob(ctx, attached, storing(&future.value, f), opts)
	if err != nil {
		return nil, err
	}
	j.waiter.receiver = future
	future.job.Store(j)
	if err := e.submit(j, e.rejection); err != nil {
		return nil, err
	}
	return future, nil
}

// Wait returns the job's result. If ctx ends first it returns ctx.Err(), and the job goes on.
//
// Given the context of a task of the same executor, Wait runs a job that is still queued on that
// task's Worker, and so can outlast ctx.
func (f *Future[T]) Wait(ctx context.Context) (T, error) {
	if j := f.job.Load(); j != nil {
		if err := f.await(ctx, j); err != nil && f.job.Load() != nil {
			var zero T
			return zero, err
		}
	}
	return f.value, f.err
}

func (f *Future[T]) await(ctx context.Context, j *job) error {
	if ctx == nil {
		return errNilContext
	}
	owner := j.e.ownerOf(ctx)
	if owner == j {
		return ErrWouldDeadlock
	}
	if owner != nil {
		defer j.noteWait(owner)()
	} else {
		j.e.yield() // a short job ends meanwhile
	}
	for ctx.Err() == nil {
		again, err := j.e.lend(owner, func() *job { return j })
		if err != nil || f.job.Load() == nil {
			return err
		}
		select {
		case <-f.Done():
			return nil
		case <-ctx.Done():
		case <-again:
		}
	}
	return ctx.Err()
}

// noteWait records that owner waits for j, so that j is told if it then waits for owner's key.
func (j *job) noteWait(owner *job) (forget func()) {
	e, n := j.e, &node[job]{item: owner}
	e.mu.Lock()
	defer e.mu.Unlock()
	if j.waiter.inWait == nil {
		j.waiter.inWait = new(list[job])
	}
	j.waiter.inWait.pushBack(n)
	if e.keys.len() > 0 {
		e.stirLendersLocked()
	}
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		j.waiter.inWait.remove(n)
	}
}

// Done returns a channel that is closed when the job has really ended: after Cancel, not until a
// running task has returned. A task that receives from it does not lend its Worker, as Wait would.
func (f *Future[T]) Done() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done == nil {
		f.done = make(chan struct{})
		if f.job.Load() == nil {
			close(f.done)
		}
	}
	return f.done
}

// Cancel ends the job if it is queued, and cancels its context if it is running.
func (f *Future[T]) Cancel() {
	if j := f.job.Load(); j != nil {
		j.cancel(context.Canceled)
		j.giveUp(context.Canceled)
	}
}

func (f *Future[T]) settle(_ *job, err error) { f.err = err }

func (f *Future[T]) releaseLocked() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.job.Store(nil)
	if f.done != nil {
		close(f.done)
	}
}
