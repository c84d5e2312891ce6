package executor

import (
	"context"
	"runtime"
)

// Do runs t on the caller's goroutine and returns its result. It queues and counts like any other
// job, and on a pool with a size it borrows a Worker.
//
// Once Do has returned, t is not running and never will. If ctx ends while the job waits, Do
// returns an error that matches ctx.Err(); if it ends while t runs, Do waits for t's own result.
func (e *Executor) Do(ctx context.Context, t Task, opts ...TaskOption) error {
	s := submission{caller: ctx, policy: e.rejection}
	if _, err := prepare[struct{}](&s, e, inCaller, t != nil, opts); err != nil {
		return err
	}
	s.job.task = t
	return s.do()
}

// Call is [Executor.Do] for a function with a result.
func Call[T any](ctx context.Context, e *Executor, f func(context.Context) (T, error), opts ...TaskOption) (T, error) {
	var value T
	s := submission{caller: ctx, policy: e.rejection}
	c, err := prepare[call[T]](&s, e, inCaller, f != nil, opts)
	if err != nil {
		return value, err
	}
	c.bind(s.job, f, &c.own)
	err = s.do()
	value, c.own = c.own, value // the task's context may outlive the job, and must not keep the result
	return value, err
}

type call[T any] struct {
	own T
	typed[T]
}

func (s *submission) do() error {
	defer func() {
		if s.mailbox != nil || s.wait != nil {
			s.disown()
		}
	}()
	if err := s.submit(); s.ended {
		return err
	}
	waited := s.mailbox != nil
	if waited {
		if v := s.awaitPermit(); v.dismisses() {
			return s.end(v)
		}
	}
	if s.job.e.scheduler.limiter.crowded.Load() && s.parent == nil {
		// The requests behind this one wait in Go's scheduler, where they cannot be shed. Let them
		// come as far as the queue, and let those that are served be answered.
		runtime.Gosched()
	} else if !waited {
		return s.job.run()
	}
	return s.job.runUnlessAbandoned()
}

// A verdict wakes a sleeping submitter. A blocked one gets one when its job is placed or refused.
// A caller of Do that did not start at once gets one (more) when it may run its job, or must end it.
type verdict struct {
	outcome Outcome
	err     error // nil with Canceled stands for the job's own cancellation
}

func (v verdict) dismisses() bool { return v.outcome != Succeeded }

func (s *submission) prepareToSleep(sc *scheduler) {
	var ok bool
	if s.mailbox, ok = sc.e.mailboxes.Get().(chan verdict); !ok {
		s.mailbox = make(chan verdict, 2)
	}
	sc.records.of(s.job).mailbox = s.mailbox
}

// wakeUp is called when no verdict is outstanding.
func (s *submission) wakeUp() {
	s.job.e.mailboxes.Put(s.mailbox)
	s.mailbox = nil
}

func (s *submission) awaitPermit() verdict {
	v, err := s.awaitVerdict(s.caller)
	if err != nil {
		s.job.giveUp(err)
		v = <-s.mailbox
	}
	s.wakeUp()
	return v
}

// awaitVerdict sleeps until the verdict comes. An error means that a context has ended or waiting
// is futile; the verdict is then still outstanding.
func (s *submission) awaitVerdict(ctx context.Context) (verdict, error) {
	if len(s.mailbox) > 0 {
		return <-s.mailbox, nil
	}
	done, callerDone := ctx.Done(), s.caller.Done()
	if callerDone == done {
		callerDone = nil
	}
	for {
		select {
		case v := <-s.mailbox:
			return v, nil
		case <-done:
			return verdict{}, ctx.Err()
		case <-callerDone:
			return verdict{}, s.caller.Err()
		case <-s.wait.news():
			if _, err := s.wait.attend(); err != nil {
				s.wait.notify() // a verdict may come first, and another sleep follow
				return verdict{}, err
			}
		}
	}
}

// giveUp has j ended if it is still queued.
func (j *job) giveUp(reason error) {
	v := verdict{outcome: Canceled}
	if !j.abandoned() {
		v = verdict{Rejected, j.e.refusalFor(reason)}
	}
	j.dismissIfQueued(v)
}

func (j *job) dismissIfQueued(v verdict) {
	s := j.e.lock()
	if j.position == queued {
		s.dismiss(j, v.outcome, v.err)
	}
	s.unlockAndEnd()
}

// disown is deferred by Do. If a hook ended the caller's goroutine while the job was waiting,
// nobody is left to run it, so it must not keep a slot or a Worker.
func (s *submission) disown() {
	if s.ended {
		s.wait.finish(s.caller) // the task's permit may be with a job that was ahead at the key
	}
	if s.mailbox == nil || s.ended {
		return
	}
	j := s.job
	j.cancel(errGoexit)
	j.giveUp(errGoexit)
	defer s.wait.abandon()
	if v := <-s.mailbox; v.dismisses() {
		_ = s.end(v) // nobody is left to tell
	} else {
		j.runDetached() // finds it abandoned, and frees the Worker
	}
}
