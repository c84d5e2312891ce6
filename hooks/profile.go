package hooks

import (
	"context"
	"runtime/pprof"

	"github.com/penstock-go/penstock/executor"
)

// ProfileLabels runs each task under the pprof labels "executor" and "job", beside those in its
// submitter's context, so that CPU and goroutine profiles can be split by job name.
//
// Afterwards the goroutine has the labels of the submitter's context, as with [pprof.Do].
func ProfileLabels() executor.Middleware {
	return executor.Middleware{Name: "profile_labels", Around: func(next executor.Handler) executor.Handler {
		return func(ctx context.Context, job executor.Job) (err error) {
			labels := pprof.Labels("executor", job.Executor().Name(), "job", job.Name)
			pprof.Do(ctx, labels, func(ctx context.Context) { err = next(ctx, job) })
			return err
		}
	}}
}
