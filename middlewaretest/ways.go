package middlewaretest

import (
	"context"

	"github.com/penstock-go/penstock/executor"
)

// A way is a call that submits a job.
type way struct {
	name   string
	submit submitFunc
}

type submitFunc = func(*executor.Executor, context.Context, executor.Task, ...executor.TaskOption) error

// A result is the type and value of what the jobs return.
type result struct {
	wait, submit way
	answer       func(executor.Job) // with the value, or as a plain task
}

func (r result) ways() []way {
	return []way{r.wait, {"Execute", (*executor.Executor).Execute}, r.submit}
}

func plainResult() result {
	r := resultOf(struct{}{})
	r.wait = way{"Do", (*executor.Executor).Do}
	return r
}

func resultOf[T any](value T) result {
	typed := func(t executor.Task) func(context.Context) (T, error) {
		return func(ctx context.Context) (T, error) { return value, t(ctx) }
	}
	return result{
		wait: way{"Call", func(e *executor.Executor, ctx context.Context, t executor.Task, opts ...executor.TaskOption) error {
			_, err := executor.Call(ctx, e, typed(t), opts...)
			return err
		}},
		submit: way{"Submit", func(e *executor.Executor, ctx context.Context, t executor.Task, opts ...executor.TaskOption) error {
			_, err := executor.Submit(ctx, e, typed(t), opts...)
			return err
		}},
		answer: func(job executor.Job) {
			if !executor.Answer(job, value) {
				executor.Answer(job, struct{}{})
			}
		},
	}
}
