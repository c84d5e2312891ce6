package adapter

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/executor"
)

const (
	probation  = 20          // how many tails must end well before a route is trusted again
	followTime = time.Second // how long a job stays open for its tail
)

var errGoexit = errors.New("the call's goroutine exited")

// Suspects are the routes whose tails have lately broken.
type Suspects struct {
	ever      atomic.Bool
	probation byRoute
}

// A Tail is what is left of a call when its caller gets it: a response's body, or an open stream.
type Tail struct {
	suspects *Suspects
	route    string
	follower *follower // nil if the job has ended
}

type follower struct {
	ended    chan error    // the tail's ending; holds one
	recorded chan struct{} // closed when the job has ended
}

// Open is [Call] for an outgoing call that has a tail.
//
// Its job normally ends before the tail does, and the layers never hear of one that breaks. So while
// a route is a suspect its jobs stay open, parked on a goroutine of their own, and fail if the tail
// breaks within followTime. The caller has the result by then, so the layers get standIn's.
func Open[T any](ctx context.Context, e *executor.Executor, s *Suspects, l Labels, kind Kind, attempt func(context.Context) (T, error), standIn func(T) T) (T, Tail, error) {
	tail := Tail{suspects: s, route: l.Route}
	if s.ever.Load() && s.probation.of(l.Route).Load() > 0 {
		tail.follower = &follower{ended: make(chan error, 1), recorded: make(chan struct{})}
		value, err := follow(ctx, e, tail.follower, l, kind, attempt, standIn)
		return value, tail, err
	}
	value, err := Call(ctx, e, l, kind, attempt)
	return value, tail, err
}

// follow returns when an attempt has succeeded, or else when the job has ended.
func follow[T any](ctx context.Context, e *executor.Executor, f *follower, l Labels, kind Kind, attempt func(context.Context) (T, error), standIn func(T) T) (T, error) {
	type result struct {
		value T
		err   error
	}
	results := make(chan result, 2) // the first is the caller's
	go func() {
		job := result{err: errGoexit}
		defer func() {
			close(f.recorded)
			results <- job
		}()
		var handed *result
		job.value, job.err = Call(ctx, e, l, kind, func(task context.Context) (T, error) {
			if handed == nil {
				value, err := attempt(task)
				if err != nil {
					return value, err
				}
				handed = &result{value: standIn(value)}
				results <- result{value, nil}
				handed.err = f.await(task)
			}
			return handed.value, handed.err
		})
	}()
	r := <-results
	return r.value, r.err
}

func (f *follower) await(task context.Context) (err error) {
	timer := time.NewTimer(followTime)
	defer timer.Stop()
	executor.Park(task, func() {
		select {
		case err = <-f.ended:
		case <-timer.C:
		case <-task.Done():
		}
	})
	return executor.Permanent(err) // the caller already has the beginning
}

// End says, once, that the tail has ended: with the dependency's fault, or nil. It returns when the
// job has ended too, so that the caller's next call meets a breaker that knows.
func (t Tail) End(fault error) {
	switch {
	case fault != nil:
		t.suspects.probation.of(t.route).Store(probation)
		t.suspects.ever.Store(true)
	case t.follower != nil:
		addWithin(t.suspects.probation.of(t.route), -1, 0, probation)
	}
	if t.follower != nil {
		t.follower.ended <- fault
		<-t.follower.recorded
	}
}
