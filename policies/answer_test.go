package policies_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

type query = func(context.Context) (string, error)

// yielding runs task, and has the value if that succeeds.
func yielding(value string, task executor.Task) query {
	return func(ctx context.Context) (string, error) {
		if err := task(ctx); err != nil {
			return "", err
		}
		return value, nil
	}
}

func (r rig) expectValue(want string, q query, opts ...executor.TaskOption) {
	r.t.Helper()
	got, err := executor.Call(r.t.Context(), r.Executor, q, opts...)
	wantIs(r.t, err, nil)
	wantEqual(r.t, "value", got, want)
}

func (r rig) submit(ctx context.Context, q query, opts ...executor.TaskOption) *executor.Future[string] {
	r.t.Helper()
	future, err := executor.Submit(ctx, r.Executor, q, opts...)
	if err != nil {
		r.t.Fatal(err)
	}
	synctest.Wait()
	return future
}

func wantResult(t *testing.T, future *executor.Future[string], value string, want error) {
	t.Helper()
	got, err := future.Wait(t.Context())
	wantIs(t, err, want)
	wantEqual(t, "value", got, value)
}

func fallingBackTo(value string) executor.Middleware {
	return policies.Fallback(func(context.Context, executor.Job, error) (string, error) { return value, nil })
}

func TestFallbackAnswersFailuresPanicsAndRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, executor.WithQueueCapacity(0), executor.WithMiddleware(fallingBackTo("default"), policies.CircuitBreaker(tripsAt(2))))
		r.expectValue("fresh", yielding("fresh", succeed))
		r.expectValue("default", yielding("fresh", fail))
		r.expectValue("default", func(context.Context) (string, error) { panic(errBoom) })
		r.wantState("open")
		r.expectValue("default", yielding("fresh", succeed))
		r.Pause()
		wantResult(t, r.submit(t.Context(), yielding("fresh", succeed), executor.Named("saturated")), "default", nil)
		wantEqual(t, "succeeded", r.Stats().Succeeded, 5)
	})
}

func TestFallbackLeavesOtherTypesAloneAndMayDecline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := 0
		r := with(t, policies.Fallback(func(_ context.Context, _ executor.Job, err error) (string, error) { asked++; return "unused", err }))
		_ = r.expect(errBoom, fail)
		wantResult(t, r.submit(t.Context(), yielding("fresh", fail)), "", errBoom)
		wantEqual(t, "asked", asked, 1)
	})
}

type mapStore[T any] struct {
	values sync.Map
	broken atomic.Int32 // it panics when this counts down to 0
}

func (s *mapStore[T]) Get(key string) (value T, ok bool) {
	s.mayPanic()
	found, _ := s.values.Load(key)
	value, ok = found.(T)
	return value, ok
}

func (s *mapStore[T]) Set(key string, value T) {
	s.mayPanic()
	s.values.Store(key, value)
}

func (s *mapStore[T]) mayPanic() {
	if s.broken.Add(-1) == 0 {
		panic(errBoom)
	}
}

func oneKey(executor.Job) string { return "k" }

func newCache() executor.Middleware { return policies.Cache(new(mapStore[string]), oneKey) }

func TestCacheKeepsOnlyWhatARunProduced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, newCache(), fallingBackTo("default"))
		r.expectValue("default", yielding("first", fail))
		r.expectValue("second", yielding("second", succeed))
		_ = r.expect(errBoom, fail) // of another type
		r.Pause()                   // a hit needs no Worker
		r.expectValue("second", yielding("third", succeed))
	})
}

func TestCacheKeepsNamesTenantsAndKeysApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Cache(new(mapStore[string]), func(job executor.Job) string { return job.Payload.(string) }))
		parts := []string{"", "a", ":", "a:", "1:a", ":0:"}
		for _, round := range []string{"first", "second"} {
			for i := range 6 * 6 * 6 {
				name, tenant, key := parts[i%6], parts[i/6%6], parts[i/36]
				want := fmt.Sprint("first", i)
				if key == "" {
					want = fmt.Sprint(round, i)
				}
				r.expectValue(want, yielding(fmt.Sprint(round, i), succeed), executor.Named(name), executor.Tenant(tenant), executor.Payload(key))
			}
		}
	})
}

func TestConcurrentMissesShareOneRunAndTakeNoRoom(t *testing.T) {
	for value, outcome := range map[string]error{"shared": nil, "": errBoom} {
		synctest.Test(t, func(t *testing.T) {
			r, runs := newRig(t, executor.Single(), executor.WithQueueCapacity(0), executor.WithMiddleware(newCache())), 0
			var futures []*executor.Future[string]
			for range 100 {
				futures = append(futures, r.submit(t.Context(), yielding(value, counting(&runs, func(context.Context) error {
					time.Sleep(time.Second)
					return outcome
				}))))
			}
			wantEqual(t, "jobs in the pool", r.Stats().Active+r.Stats().Queued, 1)
			for _, future := range futures {
				wantResult(t, future, value, outcome)
			}
			wantEqual(t, "runs", runs, 1)
		})
	}
}

func TestANilInterfaceValueIsNeitherSharedNorStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Cache(new(mapStore[any]), oneKey))
		var runs atomic.Int32
		took := timed(func() {
			var calls sync.WaitGroup
			for range 10 {
				calls.Go(func() {
					_, _ = executor.Call(t.Context(), r.Executor, func(ctx context.Context) (any, error) { runs.Add(1); return nil, working(time.Second)(ctx) })
				})
			}
			calls.Wait()
		})
		wantEqual(t, "runs", runs.Load(), 10)
		wantEqual(t, "time", took, 2*time.Second)
	})
}

func TestACallerThatGivesUpASharedRunFailsNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, runs := with(t, newCache()), 0
		slow := yielding("value", counting(&runs, working(time.Minute)))
		leader, follower := r.submit(within(t, 2*time.Second), slow), r.submit(cancelledAfter(t, time.Second), slow)
		patient, another := r.submit(t.Context(), slow), r.submit(t.Context(), slow)
		wantEqual(t, "time to give up", timed(func() { wantResult(t, follower, "", context.Canceled) }), time.Second)
		wantResult(t, leader, "", context.DeadlineExceeded)
		wantResult(t, patient, "value", nil)
		wantResult(t, another, "value", nil)
		wantEqual(t, "runs", runs, 2)
	})
}

func TestAFallbackForACallerThatGaveUpIsNotShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, slow := with(t, fallingBackTo("default"), newCache()), yielding("value", working(time.Minute))
		r.submit(within(t, time.Second), slow)
		r.expectValue("value", slow)
	})
}

func TestARefusalOfTheSharedRunGivesTheOthersOneMoreChance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		picky := executor.Middleware{Around: func(next executor.Handler) executor.Handler {
			return func(ctx context.Context, job executor.Job) error {
				if time.Sleep(time.Second); job.Priority == 0 {
					return errBoom
				}
				return next(ctx, job)
			}
		}}
		r, q := with(t, newCache(), picky), yielding("value", succeed)
		var futures []*executor.Future[string]
		for range 10 {
			futures = append(futures, r.submit(t.Context(), q))
		}
		wantEqual(t, "time to refuse all", timed(func() {
			for _, future := range futures {
				wantResult(t, future, "", errBoom)
			}
		}), 2*time.Second)
		r.submit(t.Context(), q)
		r.expectValue("value", q, executor.Priority(1))
	})
}

func TestATaskCannotDeadlockOnASharedRun(t *testing.T) { // guarantee 9
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, executor.Single(), executor.WithMiddleware(newCache()))
		r.expectValue("inner", func(ctx context.Context) (string, error) { // its own key
			return executor.Call(ctx, r.Executor, yielding("inner", succeed))
		})
		behind := executor.Named("queued behind the task")
		task := r.begin(t.Context(), func(ctx context.Context) error {
			time.Sleep(time.Second)
			_, err := executor.Call(ctx, r.Executor, yielding("value", succeed), behind)
			return err
		})
		r.expectValue("value", yielding("value", succeed), behind)
		wantIs(t, <-task, nil)
	})
}

func TestAStoreThatPanicsStrandsNoKey(t *testing.T) {
	for call := range int32(3) {
		synctest.Test(t, func(t *testing.T) {
			store := new(mapStore[string])
			store.broken.Store(call + 1)
			r := with(t, policies.Cache(store, oneKey))
			if _, err := executor.Call(t.Context(), r.Executor, yielding("first", succeed)); err != nil && !errors.Is(err, errBoom) {
				t.Error(err)
			}
			r.expectValue("second", yielding("second", succeed))
		})
	}
}

func TestRacingCallersOfACacheEachGetTheirOwnKeysValue(t *testing.T) {
	r := newRig(t, executor.Fixed(2), executor.WithMiddleware(policies.Cache(forgetful{}, func(job executor.Job) string { return job.Payload.(string) })))
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for i := range 500 {
				key, impatient := fmt.Sprint(i%3), caller%2 == 0
				ctx, cancel := context.WithCancel(t.Context())
				if impatient {
					go cancel()
				}
				got, err := executor.Call(ctx, r.Executor, yielding(key, func(ctx context.Context) error { runtime.Gosched(); return ctx.Err() }), executor.Payload(key))
				if cancel(); err == nil && got != key || err != nil && !impatient {
					t.Errorf("key %s: got %q, %v", key, got, err)
				}
			}
		})
	}
	callers.Wait()
}
