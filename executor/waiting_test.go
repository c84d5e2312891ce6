package executor_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// sizes are the pools on which waiting most easily goes wrong.
var sizes = map[string][]executor.Option{
	"no size":    nil,
	"Single":     {executor.Single()},
	"tiny queue": {executor.Fixed(2), executor.WithQueueCapacity(1)},
	"no queue":   {executor.Cached(2)},
}

func asMember(e *executor.Executor, task executor.Task) error {
	g := executor.NewGroup(background, e)
	_ = g.Go(task) // Wait returns its error
	return g.Wait()
}

// places are where a program can be when it uses p.
var places = map[string]func(p *pool, task executor.Task) error{
	"outside":            func(_ *pool, task executor.Task) error { return task(background) },
	"in Do":              func(p *pool, task executor.Task) error { return p.Do(background, task) },
	"on a Worker":        func(p *pool, task executor.Task) error { return errorOf(p.submit(background, task)) },
	"in a group":         func(p *pool, task executor.Task) error { return asMember(p.Executor, task) },
	"in another's group": func(p *pool, task executor.Task) error { return asMember(newPool(p.t).Executor, task) },
}

func everywhere(t *testing.T, test func(context.Context, *testing.T, *pool) error) {
	for size, opts := range sizes {
		for place, run := range places {
			bubble(t, size+", "+place, func(t *testing.T) {
				p := newPool(t, opts...)
				must(t, run(p, func(ctx context.Context) error { return test(ctx, t, p) }))
			})
		}
	}
}

func TestG9_AGroupsTasksCanWalkATreeThroughGo(t *testing.T) {
	for _, roots := range []int64{1, 3} {
		t.Run(fmt.Sprint(roots, " roots"), func(t *testing.T) {
			everywhere(t, func(ctx context.Context, t *testing.T, p *pool) error {
				g := executor.NewGroup(ctx, p.Executor)
				var visited atomic.Int64
				var visit func(depth int) executor.Task
				visit = func(depth int) executor.Task {
					return func(context.Context) error {
						visited.Add(1)
						for i := 0; i < 6 && depth < 4; i++ {
							must(t, g.Go(visit(depth+1)))
						}
						return nil
					}
				}
				for range roots {
					must(t, g.Go(visit(0)))
					time.Sleep(time.Millisecond) // so that the tree grows before Wait is called
				}
				err := g.Wait()
				equal(t, "visited", visited.Load(), roots*1555)
				return err
			})
		})
	}
}

func TestAProducerOutsideItsGroupWaitsForRoom(t *testing.T) {
	for place, run := range places {
		bubble(t, place, func(t *testing.T) {
			p := newPool(t, executor.Fixed(2), executor.WithQueueCapacity(4))
			must(t, run(p, func(ctx context.Context) error {
				g := executor.NewGroup(ctx, p.Executor)
				for range 100 {
					must(t, g.Go(sleep(time.Second)))
					if queued := p.Stats().Queued; queued > 4 {
						t.Errorf("%d jobs are in a queue of 4", queued)
						break
					}
				}
				return g.Wait()
			}))
		})
	}
}

func TestAnyInATaskKeepsItsStaggerOnAPoolThatWasFull(t *testing.T) {
	bubble(t, "full for 1 ms", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2))
		p.start(sleep(time.Millisecond))
		took := timed(t, func() error {
			return p.Do(background, func(ctx context.Context) error {
				got, err := executor.Any(ctx, p.Executor, 50*time.Millisecond, answers{answer(1, 30*time.Second, nil), answer(2, 0, nil)})
				equal(t, "winner", got, 2)
				return err
			})
		})
		equal(t, "answered after", took, 50*time.Millisecond)
	})
}

func TestG9_ANestedWaitKeepsItsDeadline(t *testing.T) {
	everywhere(t, func(ctx context.Context, t *testing.T, p *pool) error {
		f, start := p.submit(ctx, sleep(time.Minute)), time.Now()
		soon, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, err := f.Wait(soon)
		is(t, err, context.DeadlineExceeded)
		equal(t, "gave up after", time.Since(start), time.Second)
		_, err = f.Wait(ctx)
		equal(t, "the job ended after", time.Since(start), time.Minute)
		return err
	})
}

func TestG9_ADoneHookMayCallDoAfterATaskEndedItsJob(t *testing.T) {
	for name, end := range map[string]func(context.Context, *pool, *executor.Future[int], context.CancelFunc){
		"Cancel": func(_ context.Context, _ *pool, f *executor.Future[int], _ context.CancelFunc) { f.Cancel() },
		"Cancel and Wait": func(ctx context.Context, p *pool, f *executor.Future[int], _ context.CancelFunc) {
			f.Cancel()
			_, err := f.Wait(ctx)
			is(p.t, err, context.Canceled)
		},
		"its context": func(_ context.Context, _ *pool, _ *executor.Future[int], cancel context.CancelFunc) { cancel() },
		"eviction": func(ctx context.Context, p *pool, _ *executor.Future[int], _ context.CancelFunc) {
			must(p.t, p.Execute(ctx, nop, executor.Named("evictor")))
		},
		"shedding": func(ctx context.Context, p *pool, _ *executor.Future[int], _ context.CancelFunc) {
			must(p.t, p.Execute(ctx, nop, executor.Priority(1)))
		},
	} {
		for _, place := range []string{"in Do", "on a Worker", "in a group"} {
			for _, own := range []bool{true, false} {
				bubble(t, fmt.Sprintf("%s, %s, its own job: %t", name, place, own), func(t *testing.T) {
					audited := make(chan error, 1)
					audit := onDone(func(ctx context.Context, job executor.Job, _ executor.Result) {
						if job.Name == "victim" {
							audited <- job.Executor().Do(ctx, nop)
						}
					})
					p := newPool(t, executor.Single(), executor.WithQueueCapacity(1), executor.WithMiddleware(audit),
						executor.WithRejection(func(ctx context.Context, r *executor.Rejection) error {
							if r.Job().Name == "evictor" {
								return r.EvictOldest()
							}
							return r.Wait(ctx)
						}))
					must(t, places[place](p, func(ctx context.Context) error {
						parent := background
						if own {
							parent = ctx
						}
						victim, cancel := context.WithCancel(parent)
						defer cancel()
						end(ctx, p, p.submit(victim, untilCancelled, executor.Named("victim"), executor.Sheddable()), cancel)
						return sleep(time.Millisecond)(ctx)
					}))
					select {
					case err := <-audited:
						must(t, err)
					case <-time.After(time.Hour):
						t.Error("the hook's Do did not run")
					}
				})
			}
		}
	}
}

func TestG1_TimersThatComeDueTogetherAllRun(t *testing.T) {
	for size, opts := range sizes {
		bubble(t, size, func(t *testing.T) {
			p := newPool(t, opts...)
			for range 5000 {
				_, err := p.After(background, time.Second, sleep(time.Millisecond))
				must(t, err)
			}
			time.Sleep(time.Minute)
			equal(t, "succeeded", p.settled().Succeeded, 5000)
			equal(t, "reports", len(p.reports.all()), 0)
		})
	}
}

func TestEvictOldestNeverEvictsAHigherPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ran := newPool(t, executor.Single(), executor.WithQueueCapacity(2), executor.WithRejection(discardOldest)), new(record[string])
		release := p.hold(1)
		p.start(ran.task("high"), executor.Priority(100))
		low := p.start(ran.task("low"))
		is(t, p.Execute(background, ran.task("lowest"), executor.Priority(-100)), executor.ErrRejected)
		p.start(ran.task("its equal"))
		is(t, errorOf(low), executor.ErrDiscarded)
		release()
		must(t, p.Close())
		sequence(t, "ran", ran.all(), "high", "its equal")
	})
}
