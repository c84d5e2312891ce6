package executor

import "context"

// Answer gives the job its result in place of its task's, from an Admit, Around or Recover hook,
// which then returns a nil error. The job has succeeded. After an answer in Admit the job is never
// placed, and later layers' Admit hooks are not reached.
//
// Answer returns false, and does nothing, if the job's result is not a T. The result of a plain
// [Task] is a struct{}.
func Answer[T any](job Job, value T) bool {
	j := job.job
	result := resultOf[T](j)
	if result == nil || j.trail == nil || j.trail.phase == settled {
		return false
	}
	*result, j.trail.answered, j.trail.answeredBy = value, true, 0
	return true
}

// ValueOf returns, to a hook, the job's result so far, and whether that is a T. In a Done hook it
// is final.
func ValueOf[T any](job Job) (value T, ok bool) {
	if result := resultOf[T](job.job); result != nil {
		return *result, true
	}
	return value, false
}

func resultOf[T any](j *job) *T {
	if j == nil {
		return nil
	}
	if !j.typed() {
		result, _ := any(new(struct{})).(*T)
		return result
	}
	if f, ok := j.waiter.function.(*typed[T]); ok {
		return f.value
	}
	return nil
}

// A function is the work of a job that has a result.
type function interface {
	call(context.Context) error
	forget() // lets go of the closure, since the task's context may outlive the job
}

type typed[T any] struct {
	waiter waiter
	f      func(context.Context) (T, error)
	value  *T
}

// bind makes f the work of j, with its result in *value.
func (t *typed[T]) bind(j *job, f func(context.Context) (T, error), value *T) {
	j.waiter, t.waiter.function, t.f, t.value = &t.waiter, t, f, value
}

func (t *typed[T]) call(ctx context.Context) (err error) {
	*t.value, err = t.f(ctx)
	return err
}

func (t *typed[T]) forget() { t.f = nil }
