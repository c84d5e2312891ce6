package executor

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// An Executor runs jobs on a bounded pool of Workers. It is safe for concurrent use. Make one with
// [New], and end it with [Executor.Close], [Executor.Shutdown] or [Executor.Stop].
type Executor struct {
	// Fixed by New.
	config
	clock
	chain                             chain
	plain                             [inCaller + 1]details // shared by the jobs without options
	errSaturated, errShed, errTooLate error
	built                             atomic.Bool

	// These look after their own synchronisation.
	observers observers
	lagMeter  lagMeter
	yielder   yielder
	mailboxes sync.Pool
	log       errorLog

	scheduler scheduler
}

// New returns a running executor. It starts no goroutine until the first job.
//
// With no size given, jobs that need a Worker run GOMAXPROCS at a time with a queue of 1024, and
// those of [Executor.Do] and [Call] start at once until their name is congested or the processors
// are short: see [ConcurrencyLimit]. Given a size, every job needs a Worker.
func New(opts ...Option) (*Executor, error) {
	s, err := newSettings(opts)
	if err == nil {
		e := newExecutor(s)
		if err = e.build(s.middleware); err == nil {
			return e, nil
		}
	}
	return nil, fmt.Errorf("executor %q: %w", s.name, err)
}

func newExecutor(s *settings) *Executor {
	e := &Executor{config: s.config, clock: newClock()}
	e.errSaturated, e.errShed = e.refusalFor(ErrSaturated), e.refusalFor(ErrShed)
	e.errTooLate = e.refusalFor(fmt.Errorf("%w: its deadline is nearer than such jobs take", ErrShed))
	for m := range inCaller + 1 {
		e.plain[m] = details{e: e, mode: m}
	}
	e.log.executor = e.name
	if e.handleError == nil {
		e.handleError = e.log.write
	}
	e.scheduler.init(e, s)
	return e
}

var errUnderConstruction = errors.New("jobs cannot be submitted before New has returned")

func (e *Executor) build(middleware []Middleware) error {
	if err := e.chain.flatten(middleware, false, 0); err != nil {
		return err
	}
	if err := e.chain.attach(e); err != nil {
		s := e.lock()
		defer s.unlock()
		s.pool.dissolve() // an Attach may have called Prestart
		return err
	}
	e.built.Store(true)
	return nil
}

// Name returns the name given with [WithName].
func (e *Executor) Name() string { return e.name }
