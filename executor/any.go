package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

var errRaceWon = errors.New("another function succeeded first")

// Any returns the first success among the functions, once the others have been cancelled and have
// ended. If none succeeds it returns all their errors, joined.
//
// With a stagger of 0 they all start at once. A positive one makes it a hedge: each function
// starts that long after the one before, or as soon as one fails.
func Any[T any](ctx context.Context, e *Executor, stagger time.Duration, fs []func(context.Context) (T, error), opts ...TaskOption) (T, error) {
	var zero T
	switch {
	case len(fs) == 0:
		return zero, e.misuse(errors.New("there is no function to race"))
	case stagger < 0:
		return zero, e.misuse(fmt.Errorf("the stagger is %v; it cannot be negative", stagger))
	case slices.ContainsFunc(fs, func(f func(context.Context) (T, error)) bool { return f == nil }):
		return zero, e.misuse(errNilTask)
	}
	r := &race[T]{group: NewGroup(ctx, e), ended: make(chan struct{}, len(fs))}
	entrants := make([]entrant[T], len(fs))
	for i, f := range fs {
		entrants[i].race = r
		s := r.group.newSubmission()
		s.impatient = true
		_ = goTyped(r.group, &s, f, &entrants[i].value, &entrants[i], opts) // it reaches the entrant or the group
		if stagger > 0 && i < len(fs)-1 && s.job != nil {
			r.pause(stagger)
		}
		if r.group.ctx.Err() != nil {
			break
		}
	}
	errs := []error{r.group.Wait()}
	if winner := r.winner.Load(); winner != nil {
		return winner.value, nil
	}
	for i := range entrants {
		errs = append(errs, entrants[i].err)
	}
	return zero, afterStart(errors.Join(errs...))
}

type race[T any] struct {
	group  *Group
	winner atomic.Pointer[entrant[T]]
	ended  chan struct{}
}

// pause waits until it is time for the next entrant.
func (r *race[T]) pause(stagger time.Duration) {
	ctx, cancel := context.WithTimeout(r.group.ctx, stagger)
	defer cancel()
	w := newWait(r.group.owner, nil, r.group).begin()
	defer w.abandon()
	if err := w.until(ctx, r.ended); errors.Is(err, ErrWouldDeadlock) {
		r.group.fail(err)
	}
}

type entrant[T any] struct {
	race  *race[T]
	value T
	err   error
}

func (n *entrant[T]) settle(_ *job, err error) {
	if n.err = err; err == nil && n.race.winner.CompareAndSwap(nil, n) {
		n.race.group.cancel(errRaceWon)
	}
}

func (n *entrant[T]) release(*scheduler) { n.race.ended <- struct{}{} }
