package executor

import (
	"errors"
	"fmt"
	"runtime/debug"
)

var (
	errGoexit         = errors.New("runtime.Goexit was called")
	errMatchesNothing = errors.New("never returned")
)

// A PanicError is a panic, or a call of runtime.Goexit, in a task or a hook.
type PanicError struct {
	Value any    // what was passed to panic; for Goexit, an error that says so
	Stack []byte // of the goroutine, at the panic

	jobID    uint64
	executor *Executor
	opaque   bool // Value is an error that cannot be walked
}

// newPanicError is called from a deferred function, with the result of recover.
func newPanicError(value any) *PanicError {
	if value == nil {
		value = errGoexit
	}
	return &PanicError{Value: value, Stack: debug.Stack(), opaque: panicsWhenWalked(value)}
}

func panicsWhenWalked(value any) (panics bool) {
	defer func() { panics = recover() != nil }()
	err, _ := value.(error)
	_ = vetted(err)
	return false
}

// Error quotes the panic's value, without the stack.
func (p *PanicError) Error() string { return fmt.Sprintf("panic: %v", p.Value) }

// Unwrap returns Value if it is an error.
func (p *PanicError) Unwrap() error {
	if err, ok := p.Value.(error); ok && !p.opaque {
		return err
	}
	return nil
}

// ErrorType is the name that OpenTelemetry records as error.type.
func (p *PanicError) ErrorType() string { return "panic" }

// catch is deferred around users' code. Unless that code returned, catch turns its panic into
// *err and reports it. Goexit cannot be stopped: the callers' own defers finish the job.
func (j *job) catch(returned *bool, err *error) {
	if !*returned {
		j.caught(recover(), err)
	}
}

// caught leaves a panic, or for a nil value a Goexit, in *err, and then reports it.
func (j *job) caught(value any, err *error) {
	exiting := value == nil && j.trail != nil
	if exiting && j.trail.goexit != nil {
		*err = j.trail.goexit // an inner layer has reported it
		return
	}
	p := newPanicError(value)
	if p.jobID, p.executor, *err = j.id, j.e, p; exiting {
		j.trail.goexit = p
	}
	j.report(p)
}

// protect calls a hook, and leaves its error or its panic in *err.
func (j *job) protect(err *error, hook func() error) {
	returned := false
	defer j.catch(&returned, err)
	*err = vetted(hook())
	returned = true
}

// vetted walks a user's error while a panic can still be caught. One that holds a nil pointer may
// panic in any of its methods, which would otherwise happen in the middle of a job's ending.
func vetted(err error) error {
	if err != nil {
		walk(err)
	}
	return err
}

func walk(err error) {
	switch err.(type) { //nolint:errorlint // these were made here, from errors that have been walked
	case *unstartedError, *sentinel, startedError:
	default:
		_ = errors.Is(err, errMatchesNothing)
		_ = NotStarted(err)
		_, _ = RetryAfter(err)
	}
}

// panickedWith says whether err holds a panic of j's own, and not one that a nested job returned.
func (j *job) panickedWith(err error) bool {
	p, ok := errors.AsType[*PanicError](err)
	return ok && p.jobID == j.id && p.executor == j.e
}

// forEach calls f(from) to f(to-1), and goes on even if one of the calls ends the goroutine.
func forEach(from, to int, f func(int)) {
	defer func() {
		if from < to {
			forEach(from+1, to, f)
		}
	}()
	for ; from < to; from++ {
		f(from)
	}
}
