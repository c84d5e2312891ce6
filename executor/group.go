package executor

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/container"
)

// A Group runs related jobs on an executor and waits for them together. The first error cancels
// the rest. It keeps no finished job, so its memory does not grow with their number.
type Group struct {
	e            *Executor
	ctx          context.Context
	cancel       context.CancelCauseFunc
	owner        *job // the task that made the group, if any
	madeByMember bool // of another group, on any executor
	firstErr     atomic.Pointer[error]
	started      atomic.Int64
	_            cacheLine

	// Guarded by the scheduler's lock.
	watch    watch
	ended    int64
	allEnded chan struct{}          // closed when every job has ended
	joined   bool                   // Wait has been called
	blocked  *job                   // the latest whose submitter waited for room
	deferred int                    // jobs whose admission is
	stalled  container.List[record] // jobs that need a loan, and are not queued
	waits    container.List[wait]   // the owner's
}

var errGroupOver = errors.New("the group's Wait has returned")

// NewGroup returns a group whose jobs get ctx's values and end with it. Call [Group.Wait] to
// release it. A task that makes a group with its own context lends its Worker to the group's jobs
// while it waits for them.
func NewGroup(ctx context.Context, e *Executor) *Group {
	if ctx == nil {
		g := NewGroup(context.Background(), e)
		g.fail(e.misuse(errNilContext))
		return g
	}
	g := &Group{e: e}
	if ctx.Value(jobKey{}) != nil {
		g.owner, g.madeByMember = e.ownerOf(ctx), ctx.Value(memberKey{}) != nil
	}
	g.ctx, g.cancel = context.WithCancelCause(ctx)
	g.watch.group = g
	return g
}

// Go submits t, and waits for room whatever the rejection policy. If t is refused, the error is
// returned and also fails the group.
//
// The group's own tasks may call Go too. They do not wait, since only they could make room: their
// jobs are queued beyond the capacity.
func (g *Group) Go(t Task, opts ...TaskOption) error {
	s := g.newSubmission()
	w, err := prepare[waiter](&s, g.e, attached, t != nil, opts)
	if err != nil {
		g.fail(err)
		return err
	}
	s.job.task, s.job.waiter, w.member = t, w, true
	return g.submit(&s, (*failFast)(g))
}

// goTyped is Go for a function whose result goes to *value, and whose error to r.
func goTyped[T any](g *Group, s *submission, f func(context.Context) (T, error), value *T, r receiver, opts []TaskOption) error {
	t, err := prepare[typed[T]](s, g.e, attached, f != nil, opts)
	if err != nil {
		g.fail(err)
		return err
	}
	t.bind(s.job, f, value)
	if future, ok := r.(*Future[T]); ok {
		future.job.Store(s.job)
	}
	return g.submit(s, r)
}

func (g *Group) newSubmission() submission { return submission{caller: g.ctx, policy: waitForRoom} }

func (g *Group) submit(s *submission, r receiver) error {
	s.job.waiter.receiver, s.job.waiter.watch = r, &g.watch
	g.started.Add(1)
	err := s.submit()
	if err == nil && g.ctx.Err() != nil {
		g.e.sweep(&g.watch) // the job may have been queued just after the watch fired
	}
	return err
}

// runAsMember marks the stack of a job of Group.Go, for overdraws.
//
//go:noinline
func (j *job) runAsMember() { _ = j.runUnlessAbandoned() }

// overdraws says whether j, for which there is no room, comes from one of the group's own tasks.
// A maker that is a member of some other group looks the same, so it is taken to be the first
// caller that would wait, until Wait shows otherwise.
func (g *Group) overdraws(j *job) bool {
	if !j.member() {
		return false
	}
	first := g.blocked == nil || g.blocked.position != blocked
	if maker := g.madeByMember && first; g.joined || !maker && onStack((*job).runAsMember) {
		return true
	}
	if first {
		g.blocked = j
	}
	return false
}

// stall says whether j, if it is in a group, needs a loan that only the group's owner could make: it
// is blocked in the background, or has been dismissed and its hooks wait.
func (j *job) stall(stalled bool) {
	g := j.group()
	if g == nil || j.position == running || stalled == j.record.parkNode.Linked() {
		return
	}
	if stalled {
		g.stalled.PushBack(j.record, &j.record.parkNode)
	} else {
		g.stalled.Remove(&j.record.parkNode)
	}
	g.watch.frontChanged(j.e)
}

// firstWaiting returns a job of the group that the owner could lend to.
func (g *Group) firstWaiting() *job {
	if r := g.stalled.Front(); r != nil {
		return r.job
	}
	return g.watch.jobs.Front()
}

// Wait returns the group's first error, once none of its jobs is waiting or running. After that
// the group refuses new jobs.
func (g *Group) Wait() error {
	for allEnded, w := g.join(); allEnded != nil; allEnded, w = g.join() {
		if err := g.await(allEnded, w); err != nil {
			g.fail(err)
			g.e.sweep(&g.watch)
		}
	}
	g.cancel(errGroupOver)
	if err := g.firstErr.Load(); err != nil {
		return afterStart(*err) // other jobs of the group may have run
	}
	return nil
}

func (g *Group) await(allEnded <-chan struct{}, w *wait) error {
	defer w.finish(g.ctx)
	return w.until(context.Background(), allEnded)
}

// join returns a channel to wait on, or nil if every job has ended.
func (g *Group) join() (<-chan struct{}, *wait) {
	s := g.e.lockLazily()
	defer s.unlock()
	if j := g.blocked; j != nil && j.position == blocked && g.madeByMember {
		s.gateOf(j).enqueue(j)
	}
	if g.joined, g.blocked = true, nil; g.ended == g.started.Load() {
		if g.watch.stop != nil {
			g.watch.stop()
		}
		return nil, nil
	}
	if g.allEnded == nil {
		g.allEnded = make(chan struct{})
	}
	w := newWait(g.owner, nil, g)
	if w != nil {
		s.loans.begin(w)
	}
	return g.allEnded, w
}

func (g *Group) fail(err error) {
	if g.firstErr.CompareAndSwap(nil, &err) {
		g.cancel(err)
	}
}

func (g *Group) countEnding() {
	if g.ended++; g.allEnded != nil && g.ended == g.started.Load() {
		close(g.allEnded)
		g.allEnded = nil
	}
}

// failFast receives the results of the jobs whose first error cancels the rest.
type failFast Group

func (f *failFast) settle(_ *job, err error) {
	if err != nil {
		(*Group)(f).fail(err)
	}
}

func (*failFast) release(*scheduler) {}
