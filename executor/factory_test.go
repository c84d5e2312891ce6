package executor_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

func TestWorkerFactory(t *testing.T) {
	bubble(t, "sets up and tears down around the loop, before termination", func(t *testing.T) {
		var events record[string]
		p := newPool(t, executor.Single(), executor.WithWorkerFactory(func(id int, loop func()) error {
			time.Sleep(time.Second)
			events.add(fmt.Sprint("up ", id))
			loop()
			loop() // a second call does nothing
			time.Sleep(time.Second)
			events.add("down")
			return errBoom
		}))
		must(t, p.Do(background, events.task("do")))
		must(t, p.Execute(background, events.task("execute")))
		must(t, p.Close())
		sequence(t, "events", events.all(), "up 1", "do", "execute", "down")
		is(t, errors.Join(p.reports.all()...), errBoom)
	})
	for name, fail := range map[string]func() error{
		"an error": func() error { return errBoom }, "nil": func() error { return nil },
		"a panic": func() error { panic(errBoom) }, "Goexit": func() error { runtime.Goexit(); return nil },
	} {
		bubble(t, "with no Worker left, waiting jobs end with "+name, func(t *testing.T) {
			var mended atomic.Bool
			p := newPool(t, executor.Single(), executor.WithQueueCapacity(1), executor.WithRejection(block),
				executor.WithWorkerFactory(func(_ int, loop func()) error {
					if time.Sleep(time.Second); !mended.Load() {
						return fail()
					}
					loop()
					return nil
				}))
			var results []<-chan error
			for range 3 { // one reserved, one queued, one blocked
				results = append(results, spawn(func() error { return p.Do(background, nop, executor.SerialKey("k")) }))
			}
			for _, result := range results {
				if err := <-result; !executor.NotStarted(err) || !strings.Contains(err.Error(), "factory of Worker 1") {
					t.Errorf("got %v", err)
				}
			}
			equal(t, "workers", p.settled().Workers, 0)
			equal(t, "reports", len(p.reports.all()), 1)
			mended.Store(true)
			must(t, p.Do(background, nop, executor.SerialKey("k")))
		})
	}
	onlyTheFirst := executor.WithWorkerFactory(func(id int, loop func()) error {
		if id > 1 {
			return errBoom
		}
		loop()
		return nil
	})
	bubble(t, "a job whose Worker failed runs on another, and the queue stays bounded", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2), executor.WithQueueCapacity(1), onlyTheFirst)
		release := p.hold(1)
		kept := p.submit(background, nop, executor.SerialKey("k"))
		synctest.Wait()
		is(t, errorOf(p.submit(background, nop)), errBoom)
		release()
		must(t, errorOf(kept))
	})
	bubble(t, "if a replacement fails, the job it was to run still ends", func(t *testing.T) {
		p := newPool(t, executor.Single(), onlyTheFirst)
		p.hold(1)()
		p.Pause()
		p.submit(background, goexit)
		next := p.submit(background, nop)
		p.Resume()
		is(t, errorOf(next), errBoom)
	})
	slow := executor.WithWorkerFactory(func(_ int, loop func()) error {
		time.Sleep(time.Hour)
		loop()
		return nil
	})
	bubble(t, "a caller need not wait for a slow factory", func(t *testing.T) {
		p := newPool(t, executor.Single(), slow)
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		start := time.Now()
		is(t, p.Do(ctx, nop), context.DeadlineExceeded)
		equal(t, "waited", time.Since(start), time.Second)
	})
	bubble(t, "prestarted Workers count as room while they set up", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2), executor.WithQueueCapacity(0), slow)
		p.Prestart()
		p.hold(2)()
		must(t, p.Close())
		equal(t, "succeeded", p.Stats().Succeeded, 2)
	})
}

// failingSlowly is a factory that takes a minute to fail for one Worker.
func failingSlowly(worker int) executor.Option {
	return executor.WithWorkerFactory(func(id int, loop func()) error {
		if id == worker {
			time.Sleep(time.Minute)
			return errBoom
		}
		loop()
		return nil
	})
}

func TestG7_ACancelledJobDoesNotWaitForAFactory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, inGroup := range []bool{false, true} {
			p, start := newPool(t, executor.Single(), failingSlowly(1)), time.Now()
			ctx, cancel := context.WithCancel(background)
			time.AfterFunc(time.Second, cancel)
			if inGroup {
				g := executor.NewGroup(ctx, p.Executor)
				for range 5 { // one reserved, the others queued
					must(t, g.Go(nop))
				}
				is(t, g.Wait(), context.Canceled)
			} else {
				is(t, errorOf(p.submit(ctx, nop)), context.Canceled)
			}
			equal(t, "wait", time.Since(start), time.Second)
		}
	})
}

func TestG9_ATaskLendsToAJobWhoseWorkerCouldNotBeReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, executor.Fixed(2), failingSlowly(3))
		must(t, p.Execute(background, func(ctx context.Context) error {
			time.Sleep(time.Second)
			return goexit(ctx)
		}))
		must(t, p.Do(background, func(ctx context.Context) error {
			child := p.submit(ctx, nop)
			time.Sleep(2 * time.Second) // the other Worker takes the child, and loses its goroutine
			_, err := child.Wait(ctx)
			return err
		}))
	})
}

func TestG9_AGroupsOwnerLendsPastAJobThatWaitsForAFactory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := newPool(t, executor.Fixed(2), failingSlowly(2)), time.Now()
		must(t, p.Do(background, func(ctx context.Context) error {
			g := executor.NewGroup(ctx, p.Executor)
			must(t, g.Go(nop))
			must(t, g.Go(func(context.Context) error {
				equal(t, "wait", time.Since(start), 0)
				return nil
			}))
			return g.Wait()
		}))
	})
}
