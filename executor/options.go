package executor

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"
)

// An Option is a setting for [New]. A later one overrides an earlier one.
type Option func(*settings)

type settings struct {
	config
	limits            Limits
	sized, queueGiven bool
	ceiling           int
	middleware        []Middleware
	problems          []error
}

// config is the part of the settings that never changes.
type config struct {
	name              string
	eagerGrowth       bool
	standing, maxWait time.Duration
	factory           func(id int, loop func()) error
	rejection         RejectionPolicy
	handleError       func(context.Context, Job, error)

	maxWaitGiven, errorHandlerGiven bool
}

const defaultQueue = 1024

func newSettings(opts []Option) (*settings, error) {
	procs := runtime.GOMAXPROCS(0)
	s := &settings{
		config:  config{name: "default", standing: 100 * time.Millisecond, maxWait: 5 * time.Second},
		limits:  Limits{Core: procs, Max: procs, Queue: defaultQueue, KeepAlive: time.Minute},
		ceiling: defaultCeiling,
	}
	for i, opt := range opts {
		if s.require(opt != nil, "option %d is nil", i+1) {
			opt(s)
		}
	}
	return s, errors.Join(append(s.problems, s.limits.validate(s.eagerGrowth))...)
}

func (s *settings) require(ok bool, format string, args ...any) bool {
	if !ok {
		s.problems = append(s.problems, fmt.Errorf(format, args...))
	}
	return ok
}

// WithName names the executor in errors, logs, spans and metrics. The default is "default".
func WithName(name string) Option {
	return func(s *settings) {
		s.require(name != "", "WithName: the name is empty")
		s.name = name
	}
}

// WithWorkers keeps up to core Workers, and grows to max when the queue is full.
func WithWorkers(core, max int) Option {
	return func(s *settings) { s.limits.Core, s.limits.Max, s.sized = core, max, true }
}

// WithQueueCapacity sets how many jobs may wait: 0 for a hand-off, or [Unbounded]. The default is
// 1024. Capacity costs no memory until it is used. On a pool with no size it holds for each job name.
func WithQueueCapacity(n int) Option {
	return func(s *settings) { s.limits.Queue, s.queueGiven = n, true }
}

// WithCeiling sets how many jobs of [Executor.Do] and [Call] a pool with no size may have in flight,
// streams included. One name can take nine tenths of what the others leave. As many again may wait,
// unless the queue's capacity is given. The default is 10,000.
func WithCeiling(n int) Option {
	return func(s *settings) {
		s.require(n > 0, "WithCeiling: the ceiling is %d; it must be at least 1", n)
		s.ceiling = min(n, maxWorkers)
	}
}

// WithKeepAlive sets how long a Worker beyond core may stay idle. The default is a minute.
func WithKeepAlive(d time.Duration) Option {
	return func(s *settings) { s.limits.KeepAlive = d }
}

// WithCoreTimeout applies the keep-alive to every Worker, so that an idle executor has none.
func WithCoreTimeout() Option {
	return func(s *settings) { s.limits.CoreTimeout = true }
}

// WithEagerGrowth grows the pool to max before any job is queued.
func WithEagerGrowth() Option {
	return func(s *settings) { s.eagerGrowth = true }
}

// WithShedding tunes what happens to [Sheddable] jobs: they are served newest first once their
// backlog has been growing for standing, and shed when they have waited maxWait.
//
// By default standing is 100 ms, and a job is shed when its queue has not moved in order for 5 s.
// Either way, once the backlog has been growing for over a second, a job is shed within half a second.
func WithShedding(standing, maxWait time.Duration) Option {
	return func(s *settings) {
		s.require(standing >= 0, "WithShedding: standing is %v; it cannot be negative", standing)
		s.require(maxWait > 0, "WithShedding: maxWait is %v; it must be positive", maxWait)
		s.standing, s.maxWait, s.maxWaitGiven = standing, maxWait, true
	}
}

// WithWorkerFactory calls f on each new Worker's goroutine: it sets up, calls loop, and tears down
// when loop returns. Worker ids count from 1. Tasks of [Executor.Do] run on their caller's
// goroutine, not on this one. A task that runs on this one keeps its Worker in [Park], and itself
// runs a queued job that it waits for, so that wait can outlast its context.
//
// If f returns without calling loop, the Worker has failed and the error is reported. The job it
// was started for stays in the queue, or ends with the error if there is no room. If no Worker
// is left, so do all waiting jobs.
func WithWorkerFactory(f func(id int, loop func()) error) Option {
	return func(s *settings) {
		s.require(f != nil, "WithWorkerFactory: the factory is nil")
		s.factory = f
	}
}

// WithRejection decides what becomes of a job that finds the executor saturated. By default it is
// refused with [ErrSaturated].
func WithRejection(p RejectionPolicy) Option {
	return func(s *settings) {
		s.require(p != nil, "WithRejection: the policy is nil")
		s.rejection = p
	}
}

// WithMiddleware appends layers to the chain. The first is outermost.
func WithMiddleware(m ...Middleware) Option {
	return func(s *settings) { s.middleware = append(s.middleware, m...) }
}

// WithErrorHandler receives what no caller will see: every panic, and the failure or dropping of a
// job that [Executor.Execute] accepted or a [Schedule] submitted. For a fault of the executor's
// own, such as a failed Worker factory, the Job's ID is 0. It may be called concurrently.
//
// The default logs with slog: ten lines a second, then a count.
func WithErrorHandler(h func(context.Context, Job, error)) Option {
	return func(s *settings) {
		s.require(h != nil, "WithErrorHandler: the handler is nil")
		s.handleError, s.errorHandlerGiven = h, true
	}
}

// Fixed is a pool of n Workers.
func Fixed(n int) Option { return WithWorkers(n, n) }

// Single is one Worker. It runs jobs in order, unless [Priority], [Tenant] or [Sheddable] say otherwise.
func Single() Option { return Fixed(1) }

// Cached starts a Worker whenever none is idle, up to max, and queues nothing.
func Cached(max int) Option {
	return func(s *settings) { s.limits.Core, s.limits.Max, s.limits.Queue, s.sized = 0, max, 0, true }
}

// ForCPU sizes the pool from GOMAXPROCS: core is CPUs-1, kept between 2 and 4, and max is 2*CPUs+1,
// with a queue of 128. Every Worker leaves after 30 s idle.
func ForCPU() Option {
	return func(s *settings) {
		cpus := runtime.GOMAXPROCS(0)
		s.sized = true
		s.limits = Limits{
			Core: min(max(cpus-1, 2), 4), Max: 2*cpus + 1, Queue: 128,
			KeepAlive: 30 * time.Second, CoreTimeout: true,
		}
	}
}
