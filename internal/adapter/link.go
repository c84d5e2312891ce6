package adapter

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// LastChance is how long a read or write may still take once its task's context has ended. It lets a
// handler send its own error to a client that is listening.
const LastChance = 100 * time.Millisecond

// A Direction is reading from the client, or writing to it.
type Direction int

// The directions.
const (
	Read Direction = iota
	Write
)

// A Link carries a handler's calls that wait for its client. It parks the task during each, and
// interrupts one that outlasts the task's context, which neither net/http nor gRPC does.
type Link struct {
	task, request context.Context
	interrupt     func(cause error, writing bool)

	waiting [2]atomic.Int32 // calls under way, by Direction
	watched atomic.Bool     // a check is due, by the timer or by the end of task

	mu      sync.Mutex // held during interrupt, so that none comes after Close
	timer   *time.Timer
	unwatch func() bool
	stall   error
	closed  bool
}

// NewLink returns the link of a task. interrupt must make the calls under way return. It is not called
// if the request's own context ended the task: that interrupts nothing in an unwrapped server either.
func NewLink(task, request context.Context, interrupt func(cause error, writing bool)) *Link {
	return &Link{task: task, request: request, interrupt: interrupt}
}

// Wait makes a call that may wait for the client.
func (l *Link) Wait(d Direction, call func()) {
	executor.Park(l.task, func() {
		l.waiting[d].Add(1)
		defer l.waiting[d].Add(-1)
		if !l.watched.Load() {
			l.watch()
		}
		call()
	})
}

// watch starts with a timer, because waiting for the context costs far more than most calls do.
func (l *Link) watch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watched.Store(true)
	switch {
	case l.closed:
	case l.timer == nil:
		l.timer = time.AfterFunc(LastChance, l.check)
	default:
		l.timer.Reset(LastChance)
	}
}

func (l *Link) check() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watched.Store(false) // first, so that a call which is not counted below starts its own watch
	writing := l.waiting[Write].Load() > 0
	if l.closed || !writing && l.waiting[Read].Load() == 0 {
		return
	}
	l.watched.Store(true)
	if l.task.Err() == nil {
		if l.unwatch == nil {
			l.unwatch = context.AfterFunc(l.task, l.watch)
		}
		return
	}
	if l.stall == nil { // interrupting ends the request's context, which would hide the cause
		if l.request.Err() != nil {
			return
		}
		l.stall = Interruption(l.task)
		if cause := context.Cause(l.task); !errors.Is(l.stall, cause) {
			l.stall = fmt.Errorf("%w: %w", cause, l.stall)
		}
	}
	l.interrupt(l.stall, writing)
	l.timer.Reset(LastChance)
}

// Close is called when the handler has returned. If a call was interrupted, it returns why, as the
// client's fault.
func (l *Link) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if l.timer != nil {
		l.timer.Stop()
	}
	if l.unwatch != nil {
		l.unwatch()
	}
	return executor.Blame(executor.Client, l.stall)
}
