package adapter

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A Leash is the context of a call that outlives its job, as a response's body or a stream does. It
// has the task's values and the caller's deadline. It ends with the caller's context or at Release,
// and until Loosen also with the task's.
//
// It is linked to those two only when something waits for it.
type Leash struct {
	caller, task context.Context
	link         atomic.Pointer[link]

	mu              sync.Mutex // also held to set link
	loose, released bool
}

type link struct {
	context.Context
	cancel context.CancelCauseFunc
	untie  func() bool // nil if it was never tied to the task
	parent lasting
}

// Tie prepares a new Leash.
func (l *Leash) Tie(caller, task context.Context) { l.caller, l.task = caller, task }

// Loosen lets l outlive the task. It reports false if the task's context has already ended.
func (l *Leash) Loosen() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.loose = true
	if link := l.link.Load(); link != nil && link.untie != nil {
		return link.untie()
	}
	return l.task.Err() == nil
}

// Release ends l, which makes the caller's context forget it.
func (l *Leash) Release() {
	l.mu.Lock()
	l.released = true
	l.mu.Unlock()
	if link := l.link.Load(); link != nil {
		link.cancel(nil)
	}
}

func (l *Leash) linked() *link {
	if link := l.link.Load(); link != nil {
		return link
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.link.Load() == nil {
		l.link.Store(l.newLinkLocked())
	}
	return l.link.Load()
}

func (l *Leash) newLinkLocked() *link {
	link := &link{parent: lasting{l.caller, context.WithoutCancel(l.task)}}
	link.Context, link.cancel = context.WithCancelCause(&link.parent)
	switch {
	case l.released:
		link.cancel(nil)
	case l.loose:
	case l.task.Err() != nil:
		link.cancel(context.Cause(l.task))
	default:
		link.untie = context.AfterFunc(l.task, func() { link.cancel(context.Cause(l.task)) })
	}
	return link
}

// Deadline is the caller's.
func (l *Leash) Deadline() (time.Time, bool) { return l.caller.Deadline() }

// Done implements context.Context.
func (l *Leash) Done() <-chan struct{} { return l.linked().Done() }

// Err implements context.Context.
func (l *Leash) Err() error { return l.linked().Err() }

// Value is the task's.
func (l *Leash) Value(key any) any {
	if link := l.link.Load(); link != nil {
		return link.Value(key) // the context package finds the cause this way
	}
	return l.task.Value(key)
}

// String keeps fmt from reading the fields while they change.
func (l *Leash) String() string { return "context of an outgoing call" }

// A lasting context has a task's values, such as its span, but the lifetime of the caller's context.
type lasting struct {
	context.Context
	values context.Context
}

func (c *lasting) Value(key any) any {
	if value := c.values.Value(key); value != nil {
		return value
	}
	return c.Context.Value(key) // lets the context package follow the caller without a goroutine
}
