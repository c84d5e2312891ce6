package natsexec

import (
	"context"
	"log/slog"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// patientRefusals is how many deliveries of a job may end in a refusal before that is logged.
const patientRefusals = 3

// settle answers the server, given how the attempt ended. It alone decides what counts as a failure.
func (r *runner) settle(ctx context.Context, err error) {
	switch phase := r.phase.Load(); {
	case phase == abandoned:
		r.settleAbandoned(ctx, err)
	case err == nil:
		r.warn(ctx, "acknowledging a job", r.msg.Ack())
		r.store(ctx, record{})
	case r.record.Reason != "":
		r.bury(ctx)
	case phase == withdrawn, r.interrupted, phase == waiting && r.e.State() != executor.Running:
		r.redeliver(ctx, 0)
	case blameless(ctx, err):
		r.postpone(ctx, err)
	default:
		r.fail(ctx, err)
	}
}

// blameless includes a handler that ran and met a refusal further on: that job is healthy too.
func blameless(ctx context.Context, err error) bool {
	return (executor.NotStarted(err) || executor.Blamed(ctx, err) == executor.Nobody) && !executor.IsPermanent(err)
}

func (r *runner) postpone(ctx context.Context, err error) {
	if r.meta.NumDelivered > patientRefusals {
		r.throttle.log(ctx, r.logger, slog.LevelWarn, "a job keeps being refused", "job", plainText(r.message.Name),
			"age", time.Since(r.meta.Timestamp).Round(time.Millisecond), "deliveries", r.meta.NumDelivered, "error", plainText(err.Error()))
	}
	r.hand.rest()
	r.redeliver(ctx, r.backoff(int(r.meta.NumDelivered), err))
}

func (r *runner) fail(ctx context.Context, err error) {
	r.record.Failures++
	if r.unsaved {
		// Other processes cannot record their runs either. It failed here before and after those.
		r.record.Failures += r.unseen
	}
	switch {
	case executor.IsPermanent(err):
		_ = r.condemn(permanent, err)
	case r.record.Failures >= r.maxFailures:
		_ = r.condemn(failures, err)
	default:
		r.retryLater(ctx, err)
		return
	}
	r.bury(ctx)
}

func (r *runner) retryLater(ctx context.Context, err error) {
	setbacks := r.record.Failures
	if r.store(ctx, r.record); r.unsaved {
		setbacks = max(setbacks, int(r.meta.NumDelivered))
	}
	delay := r.backoff(setbacks, err)
	r.logger.WarnContext(ctx, "natsexec: job failed", "job", plainText(r.message.Name),
		"failures", r.record.Failures, "retry_in", delay, "error", plainText(err.Error()))
	r.handBack(r.msg, delay)
}

// backoff is the wait after a job's nth setback, or longer if err asks for it.
func (r *runner) backoff(n int, err error) time.Duration {
	asked, _ := executor.RetryAfter(err)
	return min(r.delays.Before(n, max(asked, 0)), maxDelay)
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
		r.throttle.log(ctx, logger, slog.LevelError, "dead job stays queued, as its letter was not stored", "cause", err)
		r.lookInto("storing a dead letter", err)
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
		err := r.ledger.write(context.WithoutCancel(ctx), r.meta, latest)
		r.unsaved = err != nil
		r.warn(ctx, "writing a job's record", err)
	}
}
