package loadtest

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// A dependency is something that handlers share, and that can be crowded.
type dependency interface {
	use(ctx context.Context, work seconds) error
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A database has a number of connections. A caller may stop waiting for one, but a query that has
// begun keeps its connection to the end.
type database struct {
	mu          sync.Mutex
	connections int
	busy        int
	waiters     []*waiter
	lottery     *rand.Rand // if set, picks the next waiter, as database/sql does; otherwise the oldest is next
}

type waiter struct {
	ctx     context.Context
	work    seconds
	started chan struct{}
}

func (d *database) use(ctx context.Context, work seconds) error {
	w := &waiter{ctx, work, make(chan struct{})}
	d.update(func() { d.waiters = append(d.waiters, w) })
	select {
	case <-w.started:
		return sleep(ctx, duration(work))
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *database) resize(connections int) func() {
	return func() { d.update(func() { d.connections = connections }) }
}

func (d *database) release() { d.update(func() { d.busy-- }) }

// update makes a change, and then gives the free connections to waiters.
func (d *database) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	for d.busy < d.connections && len(d.waiters) > 0 {
		if d.lottery != nil {
			i := d.lottery.IntN(len(d.waiters))
			d.waiters[0], d.waiters[i] = d.waiters[i], d.waiters[0]
		}
		w := d.waiters[0]
		d.waiters = d.waiters[1:]
		if w.ctx.Err() == nil {
			d.busy++
			time.AfterFunc(duration(w.work), d.release)
			close(w.started)
		}
	}
}

// A lock, like a sync.Mutex, has waiters that stay when their clients have left.
type lock struct{ *database }

func (l lock) use(ctx context.Context, work seconds) error {
	return l.database.use(context.WithoutCancel(ctx), work)
}

// A thrasher works on all its calls at once. Past its capacity they slow down more than in
// proportion to their number, so that it gets less done.
type thrasher struct {
	capacity, exponent float64

	mu       sync.Mutex
	calls    []sharedCall // the nearest to its end first
	progress seconds      // the work that a call present from the start would have had
	updated  time.Time
	timer    *time.Timer
}

type sharedCall struct {
	endsAt seconds // in terms of progress
	done   chan struct{}
}

func (t *thrasher) use(ctx context.Context, work seconds) error {
	call := sharedCall{done: make(chan struct{})}
	t.update(func() {
		call.endsAt = t.progress + work
		t.calls = slices.Insert(t.calls, t.position(call), call)
	})
	select {
	case <-call.done:
		return nil
	case <-ctx.Done():
		t.update(func() {
			from := t.position(call)
			if i := slices.Index(t.calls[from:], call); i >= 0 {
				t.calls = slices.Delete(t.calls, from+i, from+i+1)
			}
		})
		return ctx.Err()
	}
}

func (t *thrasher) position(call sharedCall) int {
	i, _ := slices.BinarySearchFunc(t.calls, call.endsAt, func(c sharedCall, at seconds) int { return cmp.Compare(c.endsAt, at) })
	return i
}

func (t *thrasher) speed() float64 {
	return math.Pow(t.capacity/max(t.capacity, float64(len(t.calls))), t.exponent)
}

// update brings the calls up to date, makes a change, and sets the timer for the next to end.
func (t *thrasher) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.calls) > 0 {
		t.progress += time.Since(t.updated).Seconds() * t.speed()
		t.timer.Stop()
	}
	t.updated = time.Now()
	for len(t.calls) > 0 && t.calls[0].endsAt <= t.progress {
		close(t.calls[0].done)
		t.calls = t.calls[1:]
	}
	change()
	if len(t.calls) > 0 {
		next := duration((t.calls[0].endsAt-t.progress)/t.speed()) + time.Nanosecond // rounded up, so that it has ended
		t.timer = time.AfterFunc(next, func() { t.update(func() {}) })
	}
}
