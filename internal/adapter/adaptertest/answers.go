package adaptertest

import (
	"context"

	"github.com/penstock-go/penstock/executor"
)

// Answering is a layer that answers every job that it can before the job is placed.
func Answering[T any](value T) executor.Middleware {
	return executor.Middleware{Admit: func(ctx context.Context, job executor.Job) (context.Context, error) {
		executor.Answer(job, value)
		return ctx, nil
	}}
}

// FallingBack is a layer that answers every job that it can after the job has failed or been refused.
func FallingBack[T any](value T) executor.Middleware {
	return executor.Middleware{Recover: func(_ context.Context, job executor.Job, err error) error {
		if executor.Answer(job, value) {
			return nil
		}
		return err
	}}
}
