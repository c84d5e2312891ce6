package natsexec

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/penstock-go/penstock/executor"
)

// A delivery leaves waiting once, to be started or withdrawn. One whose handler hangs is then abandoned.
const (
	waiting int32 = iota
	started
	withdrawn
	abandoned
)

var (
	errGoexit    = errors.New("the job called runtime.Goexit")
	errPostponed = fmt.Errorf("%w: postponed", executor.ErrRejected)
)

// A delivery is what is known of one message between its arrival and the answer to it.
type delivery struct {
	arrival
	renewed time.Time // when its ack wait last began; guarded by hand.mu
	phase   atomic.Int32
	alone   atomic.Bool // it is to run with no other job; see quarantine

	meta        *nats.MsgMetadata
	headers     headers
	route       *route
	message     Message
	record      record // as it should be once the delivery is answered
	stored      record // as the ledger has it
	unsaved     bool   // the ledger has it only in memory
	unseen      int    // see ledger.read
	quarantined bool   // it has entered, and not left
	unfinished  int    // what it entered with
	interrupted bool   // by ShutdownNow
}

// A runner is a goroutine that sees one delivery after another through the executor.
type runner struct {
	*consumer
	delivery
	ctx      context.Context
	cancel   context.CancelFunc // withdraws the delivery, which is then the runner's last
	task     executor.Task      // callHandler, bound once
	watchdog watchdog
}

func (c *consumer) newRunner() *runner {
	r := &runner{consumer: c}
	r.ctx, r.cancel = context.WithCancel(c.base)
	r.task = r.callHandler
	return r
}

// withdraw cancels the job unless its handler has been called, and reports whether it did.
func (r *runner) withdraw() bool {
	if !r.phase.CompareAndSwap(waiting, withdrawn) {
		return false
	}
	r.cancel()
	return true
}

func (r *runner) process() {
	r.headers = readHeaders(r.msg.Header)
	r.message = r.readMessage(r.msg.Subject, r.msg.Data, r.headers)
	var known bool
	if r.route, known = r.routes[r.msg.Subject]; !known {
		r.route = r.unrouted
	}
	ctx, span := r.startProcess(r.ctx, r.route.span, r.headers)

	err := errGoexit // unless attempt returns
	defer func() {
		r.settle(ctx, err)
		r.leaveQuarantine() // only now, or another job's crash could come before the answer
		if r.phase.Load() == withdrawn {
			err = nil // being handed back is no fault
		}
		describe(span, r.message)
		endSpan(span, err)
	}()
	err = r.attempt(ctx)
}

// attempt runs the job, if it should run.
func (r *runner) attempt(ctx context.Context) error {
	err := r.examine(ctx)
	r.hand.outside.Add(-1)
	if err != nil {
		return err
	}
	if err := r.enterQuarantine(ctx); err != nil {
		return err
	}
	m := r.message
	opts := [...]executor.TaskOption{r.route.named, executor.Priority(m.Priority), executor.Tenant(m.Tenant), executor.Payload(m)}
	if r.hand.sized.Load() {
		return r.e.Do(ctx, r.task, opts[:]...)
	}
	// Do would start at once. The pool's Workers are what keeps all its consumers to GOMAXPROCS.
	job, err := executor.Submit(ctx, r.e, func(ctx context.Context) (struct{}, error) { return struct{}{}, r.task(ctx) }, opts[:]...)
	if err == nil {
		_, err = job.Wait(context.Background())
	}
	return err
}

// examine reads the job's record, and says why it should not run, if so.
func (r *runner) examine(ctx context.Context) (err error) {
	if r.meta, err = r.msg.Metadata(); err != nil {
		r.meta = new(nats.MsgMetadata)
		return fmt.Errorf("%w: %w", errPostponed, err)
	}
	if r.meta.NumDelivered > 1 {
		if r.stored, r.unseen, err = r.ledger.read(ctx, r.meta); err != nil {
			if ctx.Err() == nil {
				r.warn(ctx, "reading a job's record", err)
			}
			return fmt.Errorf("%w: reading the job's record: %w", errPostponed, err)
		}
		r.record, r.message.Failures = r.stored, r.stored.Failures
	}
	if r.record.Reason != "" {
		return errors.New(r.record.Error)
	}
	if r.record.Unfinished >= maxUnfinished {
		return r.condemn(crashes, errCrashes)
	}
	if err := checkVersion(r.headers.version); err != nil {
		return r.condemn(unreadable, err)
	}
	if r.route.handler != nil {
		return nil
	}
	if err := checkName(r.message.Name); err != nil {
		return r.condemn(unreadable, err)
	}
	return fmt.Errorf("there is no handler for job name %q", r.message.Name)
}

// callHandler is what the executor runs: more than once, if its chain retries.
func (r *runner) callHandler(ctx context.Context) error {
	if r.phase.CompareAndSwap(waiting, started) && r.meta.NumDelivered > 1 {
		// A run that ends with its process cannot be counted afterwards, so it is counted now.
		r.store(ctx, record{Failures: r.record.Failures, Unfinished: r.record.Unfinished + 1})
		r.record.Unfinished = 0
	}
	if r.phase.Load() != started {
		return executor.Blame(executor.Caller, executor.Permanent(context.Canceled))
	}
	r.watchdog.watch(ctx)
	defer func() {
		r.watchdog.stop()
		r.interrupted = r.e.State() == executor.Stopping
	}()
	return r.route.handler(ctx, r.message)
}
