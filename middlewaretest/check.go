// Package middlewaretest checks that an [executor.Middleware] is balanced: that whatever it takes
// for a job, such as a permit, it gives back exactly once, however the job ends.
package middlewaretest

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/penstock-go/penstock/executor"
)

// Check takes a job through a fresh layer from build, once for each way in which a job can end and
// each of Do, Submit and Execute. The ways include being answered, recovered and deferred by the
// layers beside it. It fails t, naming the ending, if afterwards:
//   - the layer runs or answers more or fewer jobs at once than a fresh one does, counting up to 128;
//   - [WithHeld] reports anything but 0;
//   - the layer has panicked, kept a job or the executor from ending, or left a goroutine blocked.
//
// So build the layer with a limit below 128, or use WithHeld.
//
// Each trial runs in a [synctest] bubble, which build is called inside, and rests for ten minutes of
// its time before it is judged. Check must not itself be called from a bubble. A leaked sync.Mutex
// stops the bubble's clock, and so shows as a test that times out.
func Check(t *testing.T, build func() executor.Middleware, opts ...Option) {
	t.Helper()
	for _, fault := range faults(t, build, opts...) {
		t.Error(fault)
	}
}

// An Option is a setting for [Check].
type Option func(*subject)

// WithHeld tells Check how much the latest layer from build holds now: permits, open spans, entries
// in a map. It may read the executor's gauges. With no job in flight it must return 0.
func WithHeld(held func(*executor.Executor) int) Option {
	return func(s *subject) { s.held = held }
}

// WithTaskOptions describes every job, for a layer that acts only on some names or tenants.
func WithTaskOptions(opts ...executor.TaskOption) Option {
	return func(s *subject) { s.taskOptions = append(s.taskOptions, opts...) }
}

// WithResult makes the jobs return value, through Call and Submit, for a layer that acts only on
// results of type T.
func WithResult[T any](value T) Option {
	return func(s *subject) { s.result = resultOf(value) }
}

type subject struct {
	result      result
	build       func() executor.Middleware
	held        func(*executor.Executor) int
	taskOptions []executor.TaskOption
	capacity    capacity // of a fresh layer
}

func faults(t *testing.T, build func() executor.Middleware, opts ...Option) (found []error) {
	if build == nil {
		return []error{errors.New("the build function is nil")}
	}
	s := &subject{build: build, result: plainResult()}
	for _, opt := range opts {
		opt(s)
	}
	if err := inBubble(t, s.measureFresh); err != nil {
		return []error{fmt.Errorf("a fresh layer: %w", err)}
	}
	for _, end := range endings(s.result.answer) {
		for _, way := range s.result.ways() {
			if err := inBubble(t, func() error { return s.try(end, way) }); err != nil {
				found = append(found, fmt.Errorf("after a job of %s that %s: %w", way.name, end.name, err))
			}
		}
	}
	return found
}

func inBubble(t *testing.T, f func() error) (err error) {
	defer func() {
		if stuck := recover(); stuck != nil {
			err = errors.Join(err, fmt.Errorf("a goroutine is left blocked (%v)", stuck))
		}
	}()
	synctest.Test(t, func(*testing.T) { err = f() })
	return err
}
