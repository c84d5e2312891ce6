package executor

import (
	"sync"

	"github.com/penstock-go/penstock/internal/container"
)

// A worker is the permit to run one job at a time, and a goroutine that uses that permit unless a
// job on another goroutine has it.
type worker struct {
	e *Executor

	// mu guards the goroutine's mail, so that it can be handed a job without going for the
	// scheduler's lock.
	mu      sync.Mutex
	mail    sync.Cond
	handed  *job
	called  bool // to look at the queue
	retired bool

	following *job // taken by the goroutine as it ended its last job; only it uses this field

	// Guarded by the scheduler's lock.
	id        int
	launched  bool // it has a goroutine
	renewed   bool // and that is not its first
	occupied  bool // the goroutine is inside a job, which may since have given up the permit
	hiredFor  *job // while its factory sets up
	idleSince instant
	idleNode  container.Node[worker]
}

func newWorker(e *Executor, id int) *worker {
	w := &worker{e: e, id: id}
	w.mail.L = &w.mu
	return w
}

// loop is the life of a Worker's goroutine.
func (w *worker) loop() {
	for j := w.take(); j != nil; j = w.take() {
		j.runDetached()
	}
}

// take waits for a job. It returns nil when the Worker has been retired.
func (w *worker) take() (j *job) {
	for w.following == nil {
		if j, called := w.collect(); !called {
			return j
		}
		s := w.e.lockLazily()
		if p := &s.pool; p.waking == w {
			p.wake(w)
			p.reuse(w, true)
		}
		s.unlock()
	}
	j, w.following = w.following, nil
	return j
}

// collect sleeps until there is mail: a job, a call to look at the queue, or neither, for retirement.
func (w *worker) collect() (j *job, called bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.handed == nil && !w.called && !w.retired {
		w.mail.Wait()
	}
	j, w.handed, w.called = w.handed, nil, false
	return j, j == nil && !w.retired
}

// post hands j to the goroutine, or with nil calls it to look at the queue.
func (w *worker) post(j *job) {
	w.mu.Lock()
	w.handed, w.called = j, true
	w.mu.Unlock()
	w.mail.Signal()
}

func (w *worker) dismiss() {
	w.mu.Lock()
	w.retired = true
	w.mu.Unlock()
	w.mail.Signal()
}
