package policies

import (
	"context"

	"github.com/penstock-go/penstock/executor"
)

// Fallback gives a job whose result is a T a second chance: if it fails, panics, or is refused or
// dropped by any layer or by the executor, it gets the result of f, which is told the error. To leave
// a job as it is, f returns that error. It is not asked about a job that was cancelled before it ran.
//
// It leaves jobs with another result type alone. The result of a plain task is a struct{}.
func Fallback[T any](f func(context.Context, executor.Job, error) (T, error)) executor.Middleware {
	const name = "fallback"
	if f == nil {
		return invalid(name, errNilFunction)
	}
	return executor.Middleware{Name: name, Recover: func(ctx context.Context, job executor.Job, err error) error {
		if _, isT := executor.ValueOf[T](job); !isT {
			return err
		}
		value, err := f(ctx, job, err)
		if err == nil {
			executor.Answer(job, value)
		}
		return err
	}}
}
