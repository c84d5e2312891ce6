package policies

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/executor"
)

// maxFollowers bounds the goroutines that wait for one run, since the queue does not.
const maxFollowers = 10_000

// flights are a cache's runs in progress. A singleflight.Group would not do: a run here is a job,
// which begins in one hook and ends in another.
type flights[T any] struct {
	mu    sync.Mutex
	byKey map[string]*flight[T]
}

// A flight is one job's run that others may wait for. It is also that job's context.
type flight[T any] struct {
	context.Context
	flights   *flights[T]
	key       string
	leader    jobID
	started   atomic.Bool
	followers atomic.Int64

	landed chan struct{} // made for the first follower, under flights.mu
	// Set before landed is closed.
	value     T
	err       error
	shareable bool // the result was not the doing of the leader's caller
}

func (f *flight[T]) Value(key any) any {
	if key == f.flights || key == f {
		return f
	}
	return f.Context.Value(key)
}

// join returns the key's flight, and whether it is new and led by job. It returns nil if job must
// not wait for it.
func (fs *flights[T]) join(ctx context.Context, job executor.Job, key string, nested bool) (f *flight[T], leads bool) {
	fs.mu.Lock()
	f, found := fs.byKey[key]
	if !found {
		f = &flight[T]{Context: ctx, flights: fs, key: key, leader: idOf(job)}
		if fs.byKey == nil {
			fs.byKey = make(map[string]*flight[T])
		}
		fs.byKey[key] = f
	} else if f.landed == nil {
		f.landed = make(chan struct{})
	}
	fs.mu.Unlock()
	if !found {
		return f, true
	}
	mayDeadlock := ctx.Value(f) != nil || nested && !f.started.Load()
	if mayDeadlock || f.followers.Load() >= maxFollowers {
		return nil, false
	}
	f.followers.Add(1)
	return f, false
}

// ledBy returns job's own flight, if it has one.
func (fs *flights[T]) ledBy(ctx context.Context, job executor.Job) *flight[T] {
	if f, ok := ctx.Value(fs).(*flight[T]); ok && f.leader == idOf(job) {
		return f
	}
	return nil
}

func (fs *flights[T]) land(f *flight[T]) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	delete(fs.byKey, f.key)
	if f.landed != nil {
		close(f.landed)
	}
}

func (f *flight[T]) wait(ctx context.Context) error {
	defer f.followers.Add(-1)
	select {
	case <-f.landed:
	case <-ctx.Done():
	}
	return ctx.Err()
}
