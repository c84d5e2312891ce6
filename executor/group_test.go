package executor_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

func TestGroup(t *testing.T) {
	bubble(t, "waits for room whatever the rejection policy", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2), executor.WithQueueCapacity(1), executor.WithRejection(discard))
		g := executor.NewGroup(background, p.Executor)
		for range 50 {
			must(t, g.Go(sleep(time.Second)))
		}
		must(t, g.Wait())
		equal(t, "succeeded", p.Stats().Succeeded, 50)
		is(t, g.Go(nop), context.Canceled)
	})
	bubble(t, "the first error cancels the rest, which are awaited", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2))
		g := executor.NewGroup(background, p.Executor)
		must(t, g.Go(func(ctx context.Context) error {
			defer time.Sleep(time.Minute)
			return untilCancelled(ctx)
		}))
		must(t, g.Go(func(context.Context) error {
			time.Sleep(time.Second)
			return errBoom
		}))
		for range 10 {
			must(t, g.Go(nop))
		}
		equal(t, "error", g.Wait(), errBoom)
		s := p.Stats()
		equal(t, "failed and canceled", [2]uint64{s.Failed, s.Canceled}, [2]uint64{2, 10})
	})
	bubble(t, "cancelled with 100 jobs queued, it ends without a Worker", func(t *testing.T) {
		p, _ := saturated(t, 100, abort)
		ctx, cancel := context.WithCancel(background)
		g := executor.NewGroup(ctx, p.Executor)
		for range 100 {
			must(t, g.Go(nop))
		}
		cancel()
		is(t, g.Wait(), context.Canceled)
		equal(t, "canceled", p.Stats().Canceled, 100)
	})
	bubble(t, "a refusal or a bad task fails it", func(t *testing.T) {
		p := newPool(t)
		g := executor.NewGroup(background, p.Executor)
		if err := g.Go(nil); err == nil || !errors.Is(g.Wait(), err) {
			t.Errorf("got %v", err)
		}
		must(t, p.Close())
		_, err := executor.All(background, p.Executor, []func(context.Context) (int, error){answer(1, 0, nil)})
		is(t, err, executor.ErrShutdown)
	})
}

// answer returns a function that takes d unless it is cancelled.
func answer(value int, d time.Duration, err error) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		select {
		case <-time.After(d):
			return value, err
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

type answers = []func(context.Context) (int, error)

func TestAllKeepsTheInputOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, err := executor.All(background, newPool(t, executor.Fixed(3)).Executor, answers{answer(1, 3, nil), answer(2, 1, nil), answer(3, 2, nil)})
		must(t, err)
		sequence(t, "results", got, 1, 2, 3)
	})
}

func TestAny(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		stagger   time.Duration
		fs        answers
		want      int
		took      time.Duration
		submitted uint64
	}{
		"the first success wins":            {0, answers{answer(1, 9*s, nil), answer(2, s, errBoom), answer(3, 2*s, nil)}, 3, 2 * s, 3},
		"a quick answer needs no hedge":     {5 * s, answers{answer(1, s, nil), answer(2, s, nil)}, 1, s, 1},
		"a slow answer is hedged":           {5 * s, answers{answer(1, 60*s, nil), answer(2, s, nil), answer(3, s, nil)}, 2, 6 * s, 2},
		"a failure starts the next at once": {5 * s, answers{answer(1, s, errBoom), answer(2, s, nil)}, 2, 2 * s, 2},
	} {
		bubble(t, name, func(t *testing.T) {
			p, start := newPool(t, executor.Fixed(3)), time.Now()
			got, err := executor.Any(background, p.Executor, c.stagger, c.fs)
			must(t, err)
			equal(t, "result", got, c.want)
			equal(t, "took", time.Since(start), c.took)
			equal(t, "submitted", p.Stats().Submitted, c.submitted)
			equal(t, "active", p.Stats().Active, 0)
		})
	}
	bubble(t, "without a success it returns every error, also when nested", func(t *testing.T) {
		p := newPool(t, executor.Single())
		is(t, p.Do(background, func(ctx context.Context) error {
			_, err := executor.Any(ctx, p.Executor, s, answers{answer(1, s, errBoom), answer(2, s, context.Canceled)})
			return err
		}), errBoom, context.Canceled)
	})
	bubble(t, "bad arguments start nothing", func(t *testing.T) {
		p, good := newPool(t), answer(1, 0, nil)
		for want, fs := range map[string]answers{"no function": nil, "task is nil": {good, nil}, "option 1 is nil": {good}} {
			if _, err := executor.Any(background, p.Executor, 0, fs, nil); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		if _, err := executor.Any(background, p.Executor, -1, answers{good}); err == nil {
			t.Error("a negative stagger was accepted")
		}
		equal(t, "submitted", p.Stats().Submitted, 0)
	})
}

func TestMap(t *testing.T) {
	var read int
	naturals := func(yield func(int) bool) {
		for read = 0; yield(read); {
			read++
		}
	}
	square := func(ctx context.Context, n int) (int, error) {
		if n == 5 {
			return 0, errBoom
		}
		return answer(n*n, time.Duration(n*7%10), nil)(ctx)
	}
	stream := func(ctx context.Context, p *pool) error {
		next := 0
		for got, err := range executor.Map(ctx, p.Executor, naturals, square) {
			if next == 5 {
				is(p.t, err, errBoom)
			} else if err != nil || got != next*next || read-next > 2*p.Limits().Max+64 {
				return fmt.Errorf("result %d is %d with %d read: %w", next, got, read, err)
			}
			if next++; next == 1000 {
				break
			}
		}
		return nil
	}
	bubble(t, "streams in order, a bounded way ahead, and stops at a break", func(t *testing.T) {
		p := newPool(t, executor.Fixed(4))
		must(t, stream(background, p))
		s := p.Stats()
		equal(t, "in flight", s.Active+s.Queued, 0)
	})
	bubble(t, "nested on one Worker", func(t *testing.T) {
		p := newPool(t, executor.Single())
		must(t, p.Do(background, func(ctx context.Context) error { return stream(ctx, p) }))
	})
	bubble(t, "ends with an error when its context or the executor does", func(t *testing.T) {
		p := newPool(t)
		last := func(ctx context.Context, opts ...executor.TaskOption) (last error) {
			for _, err := range executor.Map(ctx, p.Executor, naturals, square, opts...) {
				last = err
			}
			return last
		}
		ctx, cancel := context.WithTimeout(background, 500)
		defer cancel()
		is(t, last(ctx), context.DeadlineExceeded)
		equal(t, "a bad option", executor.NotStarted(last(background, nil)), true)
		time.AfterFunc(500, func() { p.ShutdownNow() })
		is(t, last(background), executor.ErrShutdown)
		naturals = nil
		equal(t, "no inputs", executor.NotStarted(last(background)), true)
	})
}

// staleContext says that it is live, but ends just as it is asked.
type staleContext struct {
	context.Context
	end func()
}

func (c staleContext) Err() error {
	defer c.end()
	return c.Context.Err()
}

func TestG7_AJobQueuedJustAfterItsGroupIsCancelledEndsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(background)
		end := sync.OnceFunc(func() {
			cancel()
			synctest.Wait()
		})
		p := newPool(t, executor.WithMiddleware(executor.Middleware{
			Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) { return staleContext{ctx, end}, nil },
		}))
		p.Pause()
		g := executor.NewGroup(ctx, p.Executor)
		must(t, g.Go(nop))
		equal(t, "cancelled", p.settled().Canceled, 1)
		p.Resume()
		is(t, g.Wait(), context.Canceled)
	})
}
