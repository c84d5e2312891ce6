package natsexec

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/penstock-go/penstock/executor"
)

var errHung = errors.New("the handler did not return within the ack wait after its context ended")

// A watchdog notices a handler that goes on after its context has ended.
type watchdog struct {
	mu         sync.Mutex
	ctx        context.Context // the running handler's, or nil
	endedAt    time.Time       // when ctx was first seen to have ended
	abandoning sync.WaitGroup
}

func (w *watchdog) watch(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ctx = ctx
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ctx, w.endedAt = nil, time.Time{}
}

// abandonIfHung answers for a handler that has ignored its context for a whole ack wait.
func (r *runner) abandonIfHung(now time.Time, ackWait time.Duration) {
	w := &r.watchdog
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.ctx == nil || w.ctx.Err() == nil:
	case w.endedAt.IsZero():
		w.endedAt = now
	case now.Sub(w.endedAt) >= ackWait && r.phase.CompareAndSwap(started, abandoned):
		w.abandoning.Go(r.abandon)
	}
}

// abandon counts a hang as a failure, or the job would take a Worker from every process in turn.
func (r *runner) abandon() {
	defer r.leaveQuarantine()
	r.logger.ErrorContext(r.base, "natsexec: job hangs, and keeps its Worker", "job", r.message.Name, "error", errHung)
	if r.e.State() == executor.Stopping {
		r.redeliver(r.base, 0)
		return
	}
	r.fail(r.base, errHung)
}

// settleAbandoned follows the return of a handler that has been answered for. A late success still
// spares the job another run.
func (r *runner) settleAbandoned(ctx context.Context, err error) {
	r.watchdog.abandoning.Wait()
	if err == nil {
		// The client sends only one answer for a message by itself.
		r.warn(ctx, "acknowledging a job", r.js.Conn().Publish(r.msg.Reply, []byte("+ACK")))
		r.store(ctx, record{})
	}
}
