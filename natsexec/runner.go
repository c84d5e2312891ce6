package natsexec

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/executor"
)

// A delivery leaves waiting once, for one of the other two phases.
const (
	waiting int32 = iota
	started
	withdrawn
)

// maxUnfinished is how many runs in a row may end with their process before the job is blamed.
const maxUnfinished = 3

var (
	errGoexit    = errors.New("the job called runtime.Goexit")
	errCrashes   = fmt.Errorf("%d runs in a row began and never reported back", maxUnfinished)
	errPostponed = fmt.Errorf("%w: postponed", executor.ErrRejected)
)

// A delivery is what is known of one message between its arrival and the answer to it.
type delivery struct {
	arrival
	renewed time.Time // when its ack wait last began; guarded by hand.mu
	phase   atomic.Int32

	meta        *jetstream.MsgMetadata
	headers     headers
	route       *route
	message     Message
	record      record // as it should be once the delivery is answered
	stored      record // as the ledger has it
	interrupted bool   // by ShutdownNow
}

// A runner is a goroutine that sees one delivery after another through the executor.
type runner struct {
	*consumer
	delivery
	ctx    context.Context
	cancel context.CancelFunc // withdraws the delivery, which is then the runner's last
	task   executor.Task      // callHandler, bound once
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
	r.headers = readHeaders(r.msg.Headers())
	r.message = Message{Name: strings.TrimPrefix(r.msg.Subject(), r.jobPrefix), Data: r.msg.Data(), ID: r.headers.id}
	var known bool
	if r.route, known = r.routes[r.msg.Subject()]; !known {
		r.route = r.unrouted
	}
	ctx, span := r.startProcess(r.ctx, r.route.span, r.headers)

	err := errGoexit // unless attempt returns
	defer func() {
		r.settle(ctx, err)
		endSpan(span, r.message, err)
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
	if r.stored.Unfinished > 0 {
		// A crash makes suspects of all the jobs that were running. They take turns, so that the
		// one that causes it does not take the others with it every time.
		if !r.runningSuspect.CompareAndSwap(false, true) {
			return fmt.Errorf("%w behind another job that was running in a crash", errPostponed)
		}
		defer r.runningSuspect.Store(false)
	}
	return r.e.Do(ctx, r.task, r.route.named, executor.Payload(r.message))
}

// examine reads the job's record, and says why it should not run, if so.
func (r *runner) examine(ctx context.Context) (err error) {
	if r.meta, err = r.msg.Metadata(); err != nil {
		r.meta = new(jetstream.MsgMetadata)
		return fmt.Errorf("%w: %w", errPostponed, err)
	}
	if r.meta.NumDelivered > 1 {
		if r.stored, err = r.ledger.read(context.WithoutCancel(ctx), keyOf(r.meta)); err != nil {
			r.warn(ctx, "reading a job's record", err)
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
	if r.phase.Load() == withdrawn {
		return context.Canceled
	}
	defer func() { r.interrupted = r.e.State() == executor.Stopping }()
	return r.route.handler(ctx, r.message)
}
