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

	mu       sync.Mutex
	done     chan struct{} // made when first asked for
	deferred *deferredJob  // set before Submit returns
}

// A deferredJob is what a Future knows of a job that is still being admitted, and so changing.
type deferredJob struct {
	e     *Executor
	abort context.CancelCauseFunc
}

// Submit submits f to run on a Worker's goroutine. Cancelling ctx cancels the job, whether it is
// queued or running. If the job is refused there is no Future.
func Submit[T any](ctx context.Context, e *Executor, f func(context.Context) (T, error), opts ...TaskOption) (*Future[T], error) {
	s := submission{caller: ctx, policy: e.rejection}
	t, err := prepare[typed[T]](&s, e, attached, f != nil, opts)
	if err != nil {
		return nil, err
	}
	future := new(Future[T])
	t.bind(s.job, f, &future.value)
	s.job.descend(s.parent)
	t.waiter.receiver = future
	future.job.Store(s.job)
	if err := s.submit(); err != nil {
		return nil, err
	}
	future.follow(&s, e)
	return future, nil
}

func (f *Future[T]) follow(s *submission, e *Executor) {
	if s.background {
		f.deferred = &deferredJob{e, s.job.trail.abort}
	}
}

// Wait returns the job's result. If ctx ends first it returns ctx.Err(), and the job goes on.
//
// Given the context of a task of the same executor, Wait lends that task's Worker to a job that is
// still queued.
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
	var e *Executor
	if f.deferred != nil {
		e = f.deferred.e
	} else {
		e = j.e
	}
	task := e.ownerOf(ctx)
	switch {
	case task == j:
		return ErrWouldDeadlock
	case ctx.Err() != nil:
		return ctx.Err()
	case task == nil:
		if e.yielder.yield(&e.clock); f.job.Load() == nil { // a short job ends meanwhile
			return nil
		}
	}
	w := newWait(task, j, nil).begin()
	defer w.finish(ctx)
	return w.until(ctx, f.Done())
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
	switch j := f.job.Load(); {
	case j == nil:
	case f.deferred != nil:
		f.deferred.abort(nil)
	default:
		j.cancel(context.Canceled)
		j.dismissIfQueued(verdict{outcome: Canceled})
	}
}

func (f *Future[T]) settle(_ *job, err error) { f.err = err }

func (f *Future[T]) release(*scheduler) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.job.Store(nil)
	if f.done != nil {
		close(f.done)
	}
}
