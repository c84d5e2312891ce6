package natsexec

import (
	"context"
	"errors"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// settle answers the server, given how the attempt ended. It alone decides what counts as a failure.
func (r *runner) settle(ctx context.Context, err error) {
	switch phase := r.phase.Load(); {
	case err == nil:
		r.warn(ctx, "acknowledging a job", r.msg.Ack())
		r.store(ctx, record{})
	case r.record.Reason != "":
		r.bury(ctx)
	case phase == withdrawn, r.interrupted, phase == waiting && r.e.State() != executor.Running:
		r.redeliver(ctx, 0)
	case refused(err):
		r.hand.rest()
		r.redeliver(ctx, r.backoff(int(r.meta.NumDelivered), err))
	default:
		r.fail(ctx, err)
	}
}

// refused includes a handler that ran and met a refusal further on: that job is healthy too.
func refused(err error) bool {
	return (executor.NotStarted(err) || errors.Is(err, executor.ErrRejected)) && !executor.IsPermanent(err)
}

func (r *runner) fail(ctx context.Context, err error) {
	r.record.Failures++
	switch {
	case executor.IsPermanent(err):
		_ = r.condemn(permanent, err)
	case r.record.Failures >= r.maxFailures:
		_ = r.condemn(failures, err)
	default:
		delay := r.backoff(r.record.Failures, err)
		r.logger.WarnContext(ctx, "natsexec: job failed", "job", plainText(r.message.Name),
			"failures", r.record.Failures, "retry_in", delay, "error", plainText(err.Error()))
		r.redeliver(ctx, delay)
		return
	}
	r.bury(ctx)
}

// condemn marks the job as dead because of err, and returns err.
func (r *runner) condemn(why reason, err error) error {
	r.record.Reason, r.record.Error = why, plainText(err.Error())
	return err
}

// bury removes a dead job once its letter is stored. Until then it stays, and does not run again.
func (r *runner) bury(ctx context.Context) {
	logger := r.logger.With("job", plainText(r.message.Name), "reason", string(r.record.Reason), "error", r.record.Error)
	if err := r.sendDeadLetter(context.WithoutCancel(ctx), r.msg, keyOf(r.meta), r.record); err != nil {
		logger.ErrorContext(ctx, "natsexec: dead job stays queued, as its letter was not stored", "cause", err)
		r.redeliver(ctx, r.backoff(int(r.meta.NumDelivered), nil))
		return
	}
	logger.ErrorContext(ctx, "natsexec: job is dead")
	r.warn(ctx, "removing a dead job", r.msg.Term())
	r.store(ctx, record{})
}

func (r *runner) redeliver(ctx context.Context, delay time.Duration) {
	r.store(ctx, r.record) // first, so that the next delivery finds it
	r.handBack(r.msg, delay)
}

func (r *runner) store(ctx context.Context, latest record) {
	if latest != r.stored {
		r.stored = latest // even after an error: a write that timed out may yet arrive
		r.warn(ctx, "writing a job's record", r.ledger.write(context.WithoutCancel(ctx), keyOf(r.meta), latest))
	}
}
