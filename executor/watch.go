package executor

import (
	"context"

	"github.com/penstock-go/penstock/internal/container"
)

// A watch takes jobs out of the queue as soon as their context is cancelled. All the queued jobs
// of one context share one, so a batch registers with its context once.
type watch struct {
	jobs  container.Deque[*job]
	stop  func() bool
	done  <-chan struct{} // its key in watches
	group *Group          // set instead of done if a group owns the watch
}

// watches holds the watches of queued jobs that a Future or a Schedule waits for. A caller of Do
// watches for itself.
type watches struct {
	byContext container.Table[<-chan struct{}, watch]
}

func watchSlotOf(j *job) *container.Slot { return &j.waiter.slot }

func (ws *watches) add(j *job) {
	w := j.waiter.watch
	if w == nil {
		done := j.ctx.Done()
		if done == nil {
			return
		}
		w, _ = ws.byContext.Open(done)
		w.done, j.waiter.watch = done, w
	}
	if w.stop == nil {
		w.register(j.e, j.ctx)
	}
	if j.waiter.slot = w.jobs.PushBack(j); w.jobs.Len() == 1 {
		w.frontChanged(j.e)
	}
}

func (w *watch) register(e *Executor, ctx context.Context) {
	if w.group != nil {
		ctx = w.group.ctx
	}
	w.stop = context.AfterFunc(ctx, func() { e.sweep(w) })
}

func (ws *watches) remove(j *job) {
	w := j.waiter.watch
	if w == nil {
		return
	}
	if w.jobs.Remove(j.waiter.slot, watchSlotOf); w.group != nil {
		w.frontChanged(j.e)
		return
	}
	if j.waiter.watch = nil; w.jobs.Len() == 0 {
		w.stop()
		ws.byContext.Delete(w.done)
	}
}

func (w *watch) frontChanged(e *Executor) {
	if w.group != nil && w.group.waits.Len() > 0 {
		e.scheduler.loans.pokeAll(&w.group.waits)
	}
}

// sweep ends the queued jobs of a context that has been cancelled.
func (e *Executor) sweep(w *watch) {
	s := e.lock()
	for j := w.jobs.Front(); j != nil; j = w.jobs.Front() {
		s.dismiss(j, Canceled, nil)
	}
	s.unlockAndEnd()
}
