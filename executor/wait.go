package executor

import (
	"context"
	"time"

	"github.com/penstock-go/penstock/internal/container"
)

// A wait is a task waiting on its own executor. While it lasts, the scheduler lends the task's
// permit to the work that is waited for. A nil wait is that of a caller who is no task.
type wait struct {
	task    *job
	job     *job   // what it waits for,
	group   *Group // or else all of these
	forRoom bool   // only until job is placed
	signal  chan struct{}

	// Guarded by the scheduler's lock.
	err     error // waiting is futile
	inline  *job  // has been lent the permit, and must run on the waiting goroutine
	lent    bool  // the permit is with a job that runs elsewhere
	parked  bool  // the task was parked for it
	suspect bool  // it may have closed a circle
	key     string
	filedIn *container.List[wait]

	targetNode, fileNode, keyNode container.Node[wait]
}

// newWait returns nil if task is nil.
func newWait(task, j *job, g *Group) *wait {
	if task == nil {
		return nil
	}
	return &wait{task: task, job: j, group: g}
}

// begin registers w, for a caller that does not hold the lock.
func (w *wait) begin() *wait {
	if w != nil {
		s := w.task.e.lock()
		defer s.unlock()
		s.loans.begin(w)
	}
	return w
}

// news is ready when the waiting goroutine must call attend.
func (w *wait) news() <-chan struct{} {
	if w == nil {
		return nil
	}
	return w.signal
}

func (w *wait) notify() {
	select {
	case w.signal <- struct{}{}:
	default:
	}
}

// attend does what the scheduler has asked for. It says whether the permit is still away, and
// returns an error if waiting is futile.
func (w *wait) attend() (lent bool, err error) {
	s := w.task.e.lockLazily()
	inline, lent, err := w.inline, w.lent, w.err
	w.inline = nil
	s.unlock()
	if inline != nil {
		inline.runDetached()
	}
	return lent, err
}

// abandon ends w without waiting for a permit that is away.
func (w *wait) abandon() {
	if w == nil {
		return
	}
	s := w.task.e.lockLazily()
	s.loans.end(w)
	parked, inline := w.parked, w.inline
	w.parked, w.inline = false, nil
	s.unlock()
	if parked {
		defer w.task.unpark()
	}
	if inline != nil {
		inline.runDetached()
	}
}

// finish ends w, and waits for the permit to come back: until ctx ends, since the task keeps its own
// deadline, and for at most stallLimit, since it may hold a lock that the borrower wants.
func (w *wait) finish(ctx context.Context) {
	if w.abandon(); w == nil {
		return
	}
	var stalled <-chan time.Time
	for lent, _ := w.attend(); lent; lent, _ = w.attend() {
		if stalled == nil {
			stalled = time.After(stallLimit)
		}
		select {
		case <-w.signal:
		case <-stalled:
			return
		case <-ctx.Done():
			return
		}
	}
}

// until waits for done. It fails if ctx ends first or waiting is futile.
func (w *wait) until(ctx context.Context, done <-chan struct{}) error {
	for {
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-w.news():
			if _, err := w.attend(); err != nil {
				return err
			}
		}
	}
}
