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

// A delivery is one arrival of a message, from the pull to the answer. It has its own goroutine.
type delivery struct {
	*consumer
	msg     jetstream.Msg
	arrived time.Time
	ctx     context.Context
	cancel  context.CancelFunc
	phase   atomic.Int32

	meta        *jetstream.MsgMetadata
	route       route
	message     Message
	record      record // as it should be once the delivery is answered
	stored      record // as the ledger has it
	interrupted bool   // by ShutdownNow
}

func (c *consumer) accept(msg jetstream.Msg) *delivery {
	d := &delivery{consumer: c, msg: msg, arrived: time.Now()}
	d.ctx, d.cancel = context.WithCancel(c.base)
	c.hand.add(d)
	return d
}

// withdraw cancels the job unless its handler has been called, and reports whether it did.
func (d *delivery) withdraw() bool {
	if !d.phase.CompareAndSwap(waiting, withdrawn) {
		return false
	}
	d.cancel()
	return true
}

func (d *delivery) process() {
	defer d.hand.remove(d)
	defer d.cancel()
	h := headers(d.msg.Headers())
	d.message = Message{Name: strings.TrimPrefix(d.msg.Subject(), d.jobPrefix), Data: d.msg.Data(), ID: h.Get(jetstream.MsgIDHeader)}
	var known bool
	if d.route, known = d.routes[d.msg.Subject()]; !known {
		d.route = d.unrouted
	}
	ctx, span := d.startProcess(d.ctx, d.route.span, h)

	err := errGoexit // unless attempt returns
	defer func() {
		d.settle(context.WithoutCancel(ctx), err)
		endSpan(span, d.message, err)
	}()
	err = d.attempt(ctx)
}

// attempt runs the job, if it should run.
func (d *delivery) attempt(ctx context.Context) error {
	err := d.examine(ctx)
	d.hand.outside.Add(-1)
	if err != nil {
		return err
	}
	if d.stored.Unfinished > 0 {
		// A crash makes suspects of all the jobs that were running. They take turns, so that the
		// one that causes it does not take the others with it every time.
		if !d.runningSuspect.CompareAndSwap(false, true) {
			return fmt.Errorf("%w behind another job that was running in a crash", errPostponed)
		}
		defer d.runningSuspect.Store(false)
	}
	return d.e.Do(ctx, d.task, d.route.named, executor.Payload(d.message))
}

// examine reads the job's record, and says why it should not run, if so.
func (d *delivery) examine(ctx context.Context) (err error) {
	if d.meta, err = d.msg.Metadata(); err != nil {
		d.meta = new(jetstream.MsgMetadata)
		return fmt.Errorf("%w: %w", errPostponed, err)
	}
	if d.meta.NumDelivered > 1 {
		if d.stored, err = d.ledger.read(context.WithoutCancel(ctx), keyOf(d.meta)); err != nil {
			d.warn(ctx, "reading a job's record", err)
			return fmt.Errorf("%w: reading the job's record: %w", errPostponed, err)
		}
		d.record, d.message.Failures = d.stored, d.stored.Failures
	}
	if d.record.Reason != "" {
		return errors.New(d.record.Error)
	}
	if d.record.Unfinished >= maxUnfinished {
		return d.condemn(crashes, errCrashes)
	}
	if err := checkVersion(headers(d.msg.Headers())); err != nil {
		return d.condemn(unreadable, err)
	}
	if d.route.handler != nil {
		return nil
	}
	if err := checkName(d.message.Name); err != nil {
		return d.condemn(unreadable, err)
	}
	return fmt.Errorf("there is no handler for job name %q", d.message.Name)
}

// task is what the executor runs: more than once, if its chain retries.
func (d *delivery) task(ctx context.Context) error {
	if d.phase.CompareAndSwap(waiting, started) && d.meta.NumDelivered > 1 {
		// A run that ends with its process cannot be counted afterwards, so it is counted now.
		d.store(context.WithoutCancel(ctx), record{Failures: d.record.Failures, Unfinished: d.record.Unfinished + 1})
		d.record.Unfinished = 0
	}
	if d.phase.Load() == withdrawn {
		return context.Canceled
	}
	defer func() { d.interrupted = d.e.State() == executor.Stopping }()
	return d.route.handler(ctx, d.message)
}
