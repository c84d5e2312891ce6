package executor

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// cacheLine keeps apart the fields that different cores write.
type cacheLine [64]byte

// An Executor runs jobs on a bounded pool of Workers. It is safe for concurrent use. Make one with
// [New], and end it with [Executor.Close], [Executor.Shutdown] or [Executor.Stop].
type Executor struct {
	// Fixed by New.
	config
	chain                 chain
	epoch                 time.Time
	plainTraits           [borrowing + 1]traits
	errSaturated, errShed error
	built                 atomic.Bool
	terminated            chan struct{}

	control      controlWord
	noYieldUntil atomic.Int64
	mailboxes    sync.Pool
	log          errorLog

	// Written by submitters, without the lock.
	_         cacheLine
	submitted atomic.Uint64 // the latest job's ID, and sealedBit
	intake    intake
	_         cacheLine

	mu mutex // guards the rest; never held while users' hooks run

	// Every job writes these, so they are next to the lock, on as few cache lines as can be.
	active   int
	finished uint64 // jobs that have ended, of those submitted before the seal
	outcomes [Canceled + 1]uint64
	queue    queue

	limits         Limits
	paused         bool
	factoryFailing bool // no Worker is started for the backlog until someone asks again

	blocked      queue
	intakeOpen   bool
	batch        []*job // the intake's spare buffer
	backlogSince instant
	keys         table[string, serialKey]
	watches      table[<-chan struct{}, watch]
	schedules    list[Schedule]

	workers        list[worker]
	idle           list[worker]  // the most recently idle at the back
	scout          *worker       // the idle Worker that has been woken to look at the queue
	guests         list[hold]    // jobs running on a loan or in their caller
	lendersStirred chan struct{} // closed when a waiting task may have something to lend to
	searches       uint64        // for a deadlock, so far
	lastWorkerID   int
	goroutines     int // of Workers, until their factory has returned
	largestWorkers int

	sealed         bool
	sealedAt       uint64 // how many jobs were submitted before the seal
	terminationErr error

	coarseNow                            instant
	keepAliveAlarm, shedAlarm, tickAlarm alarm
}

// New returns a running executor. By default it has GOMAXPROCS Workers and a queue of 1024, and
// refuses what does not fit. It starts no goroutine until the first job.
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
	e := &Executor{config: s.config, limits: s.limits, epoch: time.Now().Add(-1), terminated: make(chan struct{})}
	e.errSaturated, e.errShed = e.refusalFor(ErrSaturated), e.refusalFor(ErrShed)
	for m := range borrowing + 1 {
		e.plainTraits[m] = traits{e: e, mode: m}
	}
	e.log.executor = e.name
	if e.handleError == nil {
		e.handleError = e.log.write
	}
	e.queue.init()
	e.blocked.init()
	e.keepAliveAlarm.ring, e.shedAlarm.ring, e.tickAlarm.ring = e.expireIdle, e.shedOverdue, e.tick
	return e
}

func (e *Executor) build(middleware []Middleware) error {
	if err := e.chain.flatten(middleware, false, 0); err != nil {
		return err
	}
	if err := e.chain.attach(e); err != nil {
		e.lock()
		e.retireIdleLocked(0) // an Attach may have called Prestart
		e.unlock()
		return err
	}
	e.built.Store(true)
	return nil
}

// Name returns the name given with [WithName].
func (e *Executor) Name() string { return e.name }

// lock takes the lock and brings the executor up to date: the intake is empty and closed, and no
// Worker is idle while a job could run. Only the paths that every streamed job takes lock mu
// directly, and they allow for the lag.
func (e *Executor) lock() {
	e.mu.Lock()
	e.closeIntakeLocked()
	e.handOutLocked()
}

// unlock acts on whatever has changed and releases the lock. Since every change ends here, no path
// can forget a wake-up.
func (e *Executor) unlock() {
	if e.queue.len+e.blocked.len > 0 || e.intakeOpen || e.backlogSince != 0 {
		e.dispatchLocked()
		e.trackBacklogLocked()
	}
	if e.idle.len > 0 && !e.keepAliveAlarm.armed {
		e.armKeepAliveLocked()
	}
	if e.control.state() != Running {
		e.tryTerminateLocked()
	}
	e.mu.Unlock()
}
