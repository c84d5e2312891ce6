package policies

import (
	"context"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// outlasts reports whether ctx's deadline, if it has one, is more than d away.
func outlasts(ctx context.Context, d time.Duration) bool {
	deadline, ok := ctx.Deadline()
	return !ok || time.Until(deadline) > d
}

// sleep parks for d, and returns ctx's error if it has ended by then.
func sleep(ctx context.Context, d time.Duration, shutdown <-chan struct{}) error {
	if d > 0 {
		if err := await(ctx, nil, d, shutdown); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// await parks until ready is closed or d has passed, unless ctx or shutdown comes first.
func await(ctx context.Context, ready <-chan struct{}, d time.Duration, shutdown <-chan struct{}) (err error) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	executor.Park(ctx, func() {
		select {
		case <-ready:
		case <-timer.C:
		case <-ctx.Done():
			err = ctx.Err()
		case <-shutdown:
			err = executor.ErrShutdown
		}
	})
	return err
}

// shutdownOf is what ends the wait of job's submitter. A task may go on submitting while its
// executor drains, so for one it is nil.
func shutdownOf(ctx context.Context, job executor.Job) <-chan struct{} {
	if isNested(ctx, job) {
		return nil
	}
	return job.Executor().Draining()
}

// isNested reports, in an Admit hook, whether a task of the same executor is submitting job.
func isNested(ctx context.Context, job executor.Job) bool {
	submitter, ok := executor.JobOf(ctx)
	return ok && submitter.Executor() == job.Executor() && submitter.ID != job.ID
}
