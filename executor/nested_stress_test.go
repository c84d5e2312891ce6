package executor_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
)

const tangleKeys, tangleDepth = 4, 3

// A tangle is a tree of tasks that wait for one another in every way. Its bubble reports a hang.
type tangle struct {
	*pool
	risingKeys bool // a child's key is above its ancestors', so no wait can be a circle
	holders    [tangleKeys + 1]atomic.Int32
	made, ran  atomic.Uint64

	mu     sync.Mutex
	random *rand.Rand
}

func (g *tangle) below(n int) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.random.IntN(n)
}

func (g *tangle) oneIn(n int) bool       { return g.below(n) == 0 }
func (g *tangle) aMoment() time.Duration { return time.Duration(g.below(4)) }

func (g *tangle) factory(_ int, loop func()) error {
	if time.Sleep(g.aMoment()); g.oneIn(4) {
		return errBoom
	}
	loop()
	return nil
}

func (g *tangle) newTask(depth, lowestKey int) (executor.Task, executor.TaskOption) {
	g.made.Add(1)
	key, opt := 0, executor.Priority(g.below(2))
	if lowestKey <= tangleKeys && g.oneIn(2) {
		key = lowestKey + g.below(tangleKeys+1-lowestKey)
		if opt = executor.SerialKey(fmt.Sprint(key)); g.risingKeys {
			lowestKey = key + 1
		}
	}
	return func(ctx context.Context) error {
		g.ran.Add(1)
		if g.holders[key].Add(1) > 1 && key > 0 {
			g.t.Errorf("two tasks hold key %d", key)
		}
		defer g.holders[key].Add(-1)
		if g.oneIn(4) {
			executor.Park(ctx, func() { time.Sleep(g.aMoment() * time.Millisecond) })
		}
		if time.Sleep(g.aMoment() / 3); depth < tangleDepth {
			for range g.below(3) {
				g.submitAndWait(ctx, depth+1, lowestKey)
			}
		}
		if g.oneIn(20) {
			runtime.Goexit()
		}
		return nil
	}, opt
}

func (g *tangle) submitAndWait(ctx context.Context, depth, lowestKey int) {
	if g.oneIn(8) {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, g.aMoment())
		defer cancel()
	}
	task, opt := g.newTask(depth, lowestKey)
	var err error
	switch g.below(4) {
	case 0:
		err = g.Do(ctx, task, opt)
	case 1:
		err = g.Execute(ctx, task, opt)
	case 2:
		var f *executor.Future[int]
		if f, err = executor.Submit(ctx, g.Executor, func(ctx context.Context) (int, error) { return 0, task(ctx) }, opt); err == nil {
			_, err = f.Wait(ctx)
		}
	default:
		group := executor.NewGroup(ctx, g.Executor)
		err = errors.Join(group.Go(task, opt), group.Go(g.newTask(depth, lowestKey)), group.Go(g.newTask(depth, lowestKey)), group.Wait())
	}
	if g.risingKeys && errors.Is(err, executor.ErrWouldDeadlock) {
		g.t.Errorf("with no circle: %v", err)
	}
}

func TestG1_G8_G9_NestedStress(t *testing.T) {
	for seed := range uint64(400) {
		bubble(t, fmt.Sprint(seed), func(t *testing.T) {
			g := &tangle{risingKeys: seed%2 == 0, random: rand.New(rand.NewPCG(seed, 0))}
			workers := 1 + g.below(4)
			opts := []executor.Option{executor.WithWorkers(g.below(workers+1), workers), executor.WithQueueCapacity(g.below(4)), executor.WithRejection(block)}
			if seed%5 == 4 {
				opts[0] = executor.WithCeiling(workers) // and no size
			}
			if g.oneIn(2) {
				opts = append(opts, executor.WithWorkerFactory(g.factory))
			}
			g.pool = newPool(t, opts...)
			var callers sync.WaitGroup
			for range 8 {
				callers.Go(func() { g.submitAndWait(background, 0, 1) })
			}
			if g.oneIn(3) {
				_, err := g.Stop(background, 3*g.aMoment())
				must(t, err)
			}
			callers.Wait()
			must(t, g.Close())
			s := g.Stats()
			equal(t, "submitted", s.Submitted, g.made.Load())
			equal(t, "ran", s.Succeeded+s.Failed+s.Panicked, g.ran.Load())
		})
	}
}
