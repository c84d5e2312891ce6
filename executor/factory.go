package executor

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
)

var errLoopNotCalled = errors.New("it returned without calling loop")

// setUp launches w through the factory. It is neither idle nor busy until that calls loop.
func (p *workerPool) setUp(w *worker) {
	p.starting++
	p.launch(w)
}

// launch gives w a goroutine. A Worker gets another if a job calls runtime.Goexit.
func (p *workerPool) launch(w *worker) {
	if w.renewed {
		p.lastID++
		w.id = p.lastID
	}
	w.launched, w.renewed = true, true
	p.goroutines++
	go w.live(w.id)
}

func (w *worker) live(id int) {
	defer func() {
		s := w.e.lock()
		defer s.unlock()
		if s.pool.goroutines--; w.id == id && w.launched {
			s.pool.lost(w)
		}
	}()
	if w.e.factory == nil {
		w.loop()
	} else {
		w.liveInFactory(id)
	}
}

// lost follows a Goexit that its job's ending could not see, as when a panic was recovered on the way.
func (p *workerPool) lost(w *worker) {
	w.mu.Lock()
	j := cmp.Or(w.following, w.handed)
	w.following, w.handed = nil, nil
	w.mu.Unlock()
	if w.launched, w.occupied = false, false; p.waking == w {
		p.waking = nil
	}
	if j != nil {
		j.record.runner = nil
		go j.runDetached()
	}
}

func (w *worker) liveInFactory(id int) {
	var (
		err   error
		spent atomic.Bool // loop has been called, or may be no longer
	)
	house := w.e.housekeeping()
	blame := func(err error) error { return fmt.Errorf("the factory of Worker %d failed: %w", id, err) }
	defer func() {
		if !spent.Swap(true) {
			err = cmp.Or(err, errLoopNotCalled)
			s := w.e.lock()
			s.pool.failed(w, w.e.refusalFor(blame(err)))
			defer endAll(s.unlockKeepingDismissed())
		}
		if err != nil && !house.panickedWith(err) {
			house.report(blame(err))
		}
	}()
	house.protect(&err, func() error {
		return w.e.factory(id, func() {
			if spent.Swap(true) {
				return
			}
			s := w.e.lock()
			s.pool.ready(w)
			s.unlock()
			// Goexit from a job passes through the factory, but has been reported as the job's.
			house.trail.goexit = &PanicError{Value: errGoexit, executor: w.e}
			w.loop()
			house.trail.goexit = nil
		})
	})
}

// ready is called on w's goroutine when its factory calls loop.
func (p *workerPool) ready(w *worker) {
	p.starting--
	p.factoryFailing, w.hiredFor = false, nil
	p.reuse(w, true)
}

// failed retires a Worker whose factory did not call loop, and ends the jobs that cannot be kept
// without it.
func (p *workerPool) failed(w *worker, err error) {
	hadJob := p.spare() == 0 && p.runnable() > 0
	p.starting--
	p.factoryFailing = true
	p.retire(w)
	switch j := w.hiredFor; {
	case p.size == 0:
		p.gate.refuseBlocked(err, func(*job) bool { return false })
		p.gate.dropQueued(err)
	case !hadJob || p.room() >= 0:
	case j != nil && j.position == queued:
		p.s.dismiss(j, Dropped, err)
	default:
		p.s.dismiss(p.gate.queued.Lowest(), Dropped, err)
	}
}
