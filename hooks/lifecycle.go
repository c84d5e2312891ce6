package hooks

import (
	"context"
	"errors"
	"runtime/debug"

	"github.com/penstock-go/penstock/executor"
)

var (
	errNilFunction = errors.New("the function is nil")
	errNilContext  = errors.New("hooks.BeforeExecute: the function returned a nil context")
	errGoexit      = errors.New("runtime.Goexit was called")
)

// invalid is a layer that makes executor.New fail with err.
func invalid(name string, err error) executor.Middleware {
	return executor.Middleware{Name: name, Attach: func(*executor.Executor) error { return err }}
}

// BeforeExecute calls f on the task's goroutine, just before the layers inside it and the task,
// which get the context that f returns. An error vetoes the task: the job is refused with it.
//
// Inside a retrying layer, f is called for each attempt.
func BeforeExecute(f func(context.Context, executor.Job) (context.Context, error)) executor.Middleware {
	const name = "before_execute"
	if f == nil {
		return invalid(name, errNilFunction)
	}
	return executor.Middleware{Name: name, Around: func(next executor.Handler) executor.Handler {
		return func(ctx context.Context, job executor.Job) error {
			ctx, err := f(ctx, job)
			switch {
			case err != nil:
				return err
			case ctx == nil:
				return errNilContext
			}
			return next(ctx, job)
		}
	}}
}

// AfterExecute calls f on the task's goroutine, with what the layers inside it and the task
// returned. A panic or runtime.Goexit is an [*executor.PanicError]. If a layer inside refused the
// job, [executor.NotStarted] is true of the error.
//
// Placed right after a [BeforeExecute], it is called once for each time that one let a job pass,
// and sees the context that it returned.
func AfterExecute(f func(context.Context, executor.Job, error)) executor.Middleware {
	const name = "after_execute"
	if f == nil {
		return invalid(name, errNilFunction)
	}
	return executor.Middleware{Name: name, Around: func(next executor.Handler) executor.Handler {
		return func(ctx context.Context, job executor.Job) (err error) {
			returned := false
			defer func() {
				if !returned {
					err = &executor.PanicError{Value: errGoexit, Stack: debug.Stack()}
				}
				f(ctx, job, err)
			}()
			err = next(ctx, job)
			returned = true
			return err
		}
	}}
}

// Rejected calls f for each job that was refused or dropped, with the reason. It is not called for
// a job that its own caller gave up, nor once shutdown has left the executor without work.
func Rejected(f func(context.Context, executor.Job, error)) executor.Middleware {
	const name = "rejected"
	if f == nil {
		return invalid(name, errNilFunction)
	}
	return executor.Middleware{Name: name, Done: func(ctx context.Context, job executor.Job, r executor.Result) {
		if r.Outcome == executor.Rejected || r.Outcome == executor.Dropped {
			f(ctx, job, r.Err)
		}
	}}
}

// Terminated calls f once, after the executor's last job has ended. Its error is returned by
// [executor.Executor.AwaitTermination], Shutdown and Close.
func Terminated(f func(context.Context, *executor.Executor) error) executor.Middleware {
	const name = "terminated"
	if f == nil {
		return invalid(name, errNilFunction)
	}
	return executor.Middleware{Name: name, Terminated: f}
}
