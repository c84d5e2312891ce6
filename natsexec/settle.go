package natsexec

import (
	"context"
	"errors"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// settle answers the server, given how the attempt ended. It alone decides what counts as a failure.
func (d *delivery) settle(ctx context.Context, err error) {
	switch phase := d.phase.Load(); {
	case err == nil:
		d.warn(ctx, "acknowledging a job", d.msg.Ack())
		d.store(ctx, record{})
	case d.record.Reason != "":
		d.bury(ctx)
	case phase == withdrawn, d.interrupted, phase == waiting && d.e.State() != executor.Running:
		d.redeliver(ctx, 0)
	case refused(err):
		d.hand.rest()
		d.redeliver(ctx, d.backoff(int(d.meta.NumDelivered), err))
	default:
		d.fail(ctx, err)
	}
}

// refused includes a handler that ran and met a refusal further on: that job is healthy too.
func refused(err error) bool {
	return (executor.NotStarted(err) || errors.Is(err, executor.ErrRejected)) && !executor.IsPermanent(err)
}

func (d *delivery) fail(ctx context.Context, err error) {
	d.record.Failures++
	switch {
	case executor.IsPermanent(err):
		_ = d.condemn(permanent, err)
	case d.record.Failures >= d.maxFailures:
		_ = d.condemn(failures, err)
	default:
		delay := d.backoff(d.record.Failures, err)
		d.logger.WarnContext(ctx, "natsexec: job failed", "job", plainText(d.message.Name),
			"failures", d.record.Failures, "retry_in", delay, "error", plainText(err.Error()))
		d.redeliver(ctx, delay)
		return
	}
	d.bury(ctx)
}

// condemn marks the job as dead because of err, and returns err.
func (d *delivery) condemn(why reason, err error) error {
	d.record.Reason, d.record.Error = why, plainText(err.Error())
	return err
}

// bury removes a dead job once its letter is stored. Until then it stays, and does not run again.
func (d *delivery) bury(ctx context.Context) {
	logger := d.logger.With("job", plainText(d.message.Name), "reason", string(d.record.Reason), "error", d.record.Error)
	if err := d.sendDeadLetter(ctx, d.msg, keyOf(d.meta), d.record); err != nil {
		logger.ErrorContext(ctx, "natsexec: dead job stays queued, as its letter was not stored", "cause", err)
		d.redeliver(ctx, d.backoff(int(d.meta.NumDelivered), nil))
		return
	}
	logger.ErrorContext(ctx, "natsexec: job is dead")
	d.warn(ctx, "removing a dead job", d.msg.Term())
	d.store(ctx, record{})
}

func (d *delivery) redeliver(ctx context.Context, delay time.Duration) {
	d.store(ctx, d.record) // first, so that the next delivery finds it
	d.warn(ctx, "handing a job back", d.msg.NakWithDelay(delay))
}

func (d *delivery) store(ctx context.Context, r record) {
	if r != d.stored {
		d.stored = r // even after an error: a write that timed out may yet arrive
		d.warn(ctx, "writing a job's record", d.ledger.write(ctx, keyOf(d.meta), r))
	}
}
