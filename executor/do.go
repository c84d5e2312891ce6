package executor

import "context"

// Do runs t on the caller's goroutine, on a borrowed Worker, and returns its result. It queues and
// counts like any other job.
//
// Once Do has returned, t is not running and never will. If ctx ends while the job waits, Do
// returns an error that matches ctx.Err(); if it ends while t runs, Do waits for t's own result.
func (e *Executor) Do(ctx context.Context, t Task, opts ...TaskOption) error {
	j, err := e.newJob(ctx, borrowing, t, opts)
	if err != nil {
		return err
	}
	defer j.disown()
	if err := e.submit(j, e.rejection); err != nil {
		return err
	}
	if j.mailbox != nil {
		if v := j.awaitWorker(); v.ended {
			return v.err
		}
	}
	return j.run()
}

// Call is [Executor.Do] for a function with a result.
func Call[T any](ctx context.Context, e *Executor, f func(context.Context) (T, error), opts ...TaskOption) (T, error) {
	var value T
	err := e.Do(ctx, storing(&value, f), opts...)
	return value, err
}

// storing makes a Task of f that leaves its result in *value.
func storing[T any](value *T, f func(context.Context) (T, error)) Task {
	if f == nil {
		return nil
	}
	return func(ctx context.Context) (err error) {
		*value, err = f(ctx)
		return err
	}
}

// A verdict wakes a sleeping submitter. A blocked one gets one when it is placed or refused. A
// caller of Do that did not start at once gets one (more) when it has a Worker or its job has ended.
type verdict struct {
	ended bool
	err   error
}

func (e *Executor) newMailbox() chan verdict {
	if mailbox, ok := e.mailboxes.Get().(chan verdict); ok {
		return mailbox
	}
	return make(chan verdict, 2)
}

// dropMailbox is called by the submitter when no verdict is outstanding.
func (j *job) dropMailbox() {
	j.e.mailboxes.Put(j.mailbox)
	j.mailbox = nil
}

// grant tells a caller of Do that it has a Worker, unless it is about to see that for itself.
func (j *job) grant() {
	if j.mailbox != nil {
		j.mailbox <- verdict{}
	}
}

func (j *job) awaitWorker() verdict {
	v, err := j.awaitVerdict(j.ctx, j.ctx, j.awaitedBy())
	if err != nil {
		j.giveUp(err)
		v = <-j.mailbox
	}
	j.dropMailbox()
	return v
}

// awaitVerdict sleeps until j's verdict comes, and meanwhile lends owner's Worker to get it there.
// An error means that a context has ended or waiting is futile; the verdict is still outstanding.
func (j *job) awaitVerdict(ctx, caller context.Context, owner *job) (verdict, error) {
	mailbox, done, callerDone := j.mailbox, ctx.Done(), caller.Done()
	if callerDone == done {
		callerDone = nil
	}
	for {
		if len(mailbox) > 0 {
			return <-mailbox, nil
		}
		again, err := j.e.lend(owner, func() *job { return j })
		if err != nil {
			return verdict{}, err
		}
		select {
		case v := <-mailbox:
			return v, nil
		case <-done:
			return verdict{}, ctx.Err()
		case <-callerDone:
			return verdict{}, caller.Err()
		case <-again:
		}
	}
}

// giveUp ends j if it has not started.
func (j *job) giveUp(reason error) {
	j.e.lock()
	withdrawn := j.e.withdrawLocked(j)
	j.e.unlock()
	switch {
	case withdrawn && j.abandoned():
		j.endCanceled()
	case withdrawn:
		j.end(Rejected, j.e.refusalFor(reason))
	}
}

// disown is deferred by Do. If a hook ended the caller's goroutine while the job was waiting,
// nobody is left to run it, so it must not keep a slot or a Worker.
func (j *job) disown() {
	if j.mailbox == nil {
		return
	}
	if len(j.mailbox) == 0 {
		j.cancel(errGoexit)
		j.giveUp(errGoexit)
	}
	v := <-j.mailbox
	j.dropMailbox()
	if !v.ended {
		j.cancel(errGoexit)
		_ = j.run() // finds it abandoned, and frees the Worker
	}
}
