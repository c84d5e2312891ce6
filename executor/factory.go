package executor

import (
	"cmp"
	"errors"
	"fmt"
)

var errLoopNotCalled = errors.New("it returned without calling loop")

// A launch is one goroutine of a Worker. A Worker gets another if a job calls runtime.Goexit.
type launch struct {
	w  *worker
	id int

	spent bool // loop has been called, or may be no longer; guarded by Executor.mu
}

func (e *Executor) launchLocked(w *worker) {
	e.lastWorkerID++
	e.goroutines++
	w.id, w.ready = e.lastWorkerID, e.factory == nil
	go (&launch{w: w, id: w.id}).run()
}

func (l *launch) run() {
	e := l.w.e
	defer func() {
		e.mu.Lock()
		e.goroutines--
		e.unlock()
	}()
	if e.factory == nil {
		l.serve()
		return
	}
	chore := e.chore()
	var err error
	defer func() {
		if !l.fail(chore, cmp.Or(err, errLoopNotCalled)) && err != nil && !chore.panickedWith(err) {
			chore.report(l.blame(err))
		}
	}()
	// Goexit from a job passes through the factory, but has been reported as the job's.
	chore.trail = new(trail)
	chore.protect(&err, func() error {
		return e.factory(l.id, func() {
			if l.becomeReady() {
				chore.trail.goexit = &PanicError{Value: errGoexit, executor: e}
				l.serve()
				chore.trail.goexit = nil
			}
		})
	})
}

func (l *launch) blame(err error) error {
	return fmt.Errorf("the factory of Worker %d failed: %w", l.id, err)
}

// serve runs the Worker's loop, and replaces the goroutine if a job ends it.
func (l *launch) serve() {
	w, e := l.w, l.w.e
	returned := false
	defer func() {
		if returned {
			return
		}
		e.lock()
		defer e.unlock()
		if w.retired {
			return
		}
		if w.following != nil {
			w.handed, w.following = w.following, nil
		}
		e.launchLocked(w)
		w.signal()
		e.reseatLocked(w)
	}()
	w.loop()
	returned = true
}

// becomeReady is called when the factory calls loop. It returns false for a call too many.
func (l *launch) becomeReady() bool {
	w, e := l.w, l.w.e
	e.lock()
	defer e.unlock()
	if l.spent {
		return false
	}
	l.spent, w.ready, e.factoryFailing = true, true, false
	if j := w.handed; j != nil && j.position == reserved {
		e.unwatchLocked(j)
		j.position = running
		if j.mode == borrowing {
			w.handed = nil
			j.grant()
		}
	}
	e.reseatLocked(w)
	w.signal()
	return true
}

// fail gives up the Worker if its factory has returned without calling loop, and says whether it had.
func (l *launch) fail(chore *job, cause error) bool {
	w, e := l.w, l.w.e
	e.lock()
	if l.spent {
		e.unlock()
		return false
	}
	l.spent, w.failed, e.factoryFailing = true, true, true
	err := e.refusalFor(l.blame(cause))
	dropped := e.abandonWorkerLocked(w, err)
	e.unlock()

	defer dropAll(dropped, err)
	if !chore.panickedWith(cause) {
		chore.report(l.blame(cause))
	}
	return true
}

// abandonWorkerLocked retires a failed Worker and returns the jobs that cannot be kept without it.
func (e *Executor) abandonWorkerLocked(w *worker, err error) (dropped []*job) {
	j := w.handed
	if j != nil {
		e.unclaimLocked(w)
	}
	if !w.retired && !w.hold.busy() { // a borrower retires it otherwise
		e.retireLocked(w)
	}
	if j != nil {
		if e.control.state() < Stopping && !j.abandoned() && (e.roomLocked() > 0 || e.spareLocked() > 0) {
			e.returnKeyLocked(j)
			e.enqueueLocked(j)
			e.stirLendersLocked()
		} else {
			e.leaveKeyLocked(j)
			dropped = append(dropped, j)
		}
	}
	if e.control.workers() > 0 {
		return dropped
	}
	e.refuseBlockedLocked(err, func(*job) bool { return false })
	return append(dropped, e.withdrawAllLocked(&e.queue)...)
}
