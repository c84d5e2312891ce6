package executor

import "context"

// A watch takes jobs out of the queue as soon as their context is cancelled. All the queued jobs
// of one context share one, so a batch registers with its context once. It is guarded by
// Executor.mu.
type watch struct {
	jobs  list[job]
	stop  func() bool
	done  <-chan struct{} // its key in Executor.watches
	group *Group          // set instead of done if a group owns the watch
}

// watchLocked is called when j is queued or reserved. A caller of Do watches for itself.
func (e *Executor) watchLocked(j *job) {
	if j.mode != attached {
		return
	}
	w := j.waiter.watch
	if w == nil {
		done := j.ctx.Done()
		if done == nil {
			return
		}
		if w = e.watches.get(done); w == nil {
			w = e.newWatchLocked(j.ctx)
		}
		j.waiter.watch = w
	}
	j.waiter.node.item = j
	w.jobs.pushBack(&j.waiter.node)
	if w.group != nil {
		w.group.stirLocked()
	}
}

func (e *Executor) newWatchLocked(ctx context.Context) *watch {
	w := &watch{done: ctx.Done()}
	w.stop = context.AfterFunc(ctx, func() { e.sweep(w) })
	e.watches.put(w.done, w)
	return w
}

func (e *Executor) unwatchLocked(j *job) {
	if j.mode != attached || j.waiter.watch == nil {
		return
	}
	w := j.waiter.watch
	w.jobs.remove(&j.waiter.node)
	if w.group != nil {
		w.group.stirLocked()
		return
	}
	j.waiter.watch = nil
	if w.jobs.len == 0 {
		w.stop()
		e.watches.delete(w.done)
	}
}

// sweep ends the queued jobs of a context that has been cancelled.
func (e *Executor) sweep(w *watch) {
	e.lock()
	var canceled []*job
	// Withdrawing a reserved job can reserve the next, which moves it within the list.
	for j := w.jobs.front(); j != nil; j = w.jobs.front() {
		e.withdrawLocked(j)
		canceled = append(canceled, j)
	}
	e.unlock()
	forEach(0, len(canceled), func(i int) { canceled[i].endCanceled() })
}
