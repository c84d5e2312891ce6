package executor_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

func fibonacci(p *pool, n int) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		if n < 2 {
			return n, nil
		}
		switch n % 3 {
		case 0:
			both, err := executor.All(ctx, p.Executor, []func(context.Context) (int, error){fibonacci(p, n-1), fibonacci(p, n-2)})
			if err != nil {
				return 0, err
			}
			return both[0] + both[1], nil
		default:
			forked, err := executor.Submit(ctx, p.Executor, fibonacci(p, n-1))
			if err != nil {
				return 0, err
			}
			b, callErr := executor.Call(ctx, p.Executor, fibonacci(p, n-2))
			a, err := forked.Wait(ctx)
			return a + b, errors.Join(err, callErr)
		}
	}
}

func TestG9_NestingCannotDeadlock(t *testing.T) {
	keyK := executor.SerialKey("k")
	for _, workers := range []int{1, 2, 5} {
		for _, queue := range []int{0, 2, 1024} {
			bubble(t, fmt.Sprint("fork and join on ", workers, " Workers and a queue of ", queue), func(t *testing.T) {
				p := newPool(t, executor.Fixed(workers), executor.WithQueueCapacity(queue), executor.WithRejection(block))
				got, err := executor.Call(background, p.Executor, fibonacci(p, 15))
				must(t, err)
				equal(t, "result", got, 610)
			})
		}
	}
	bubble(t, "a loan reaches the jobs ahead at a serial key", func(t *testing.T) {
		p := newPool(t, executor.Single())
		var order record[string]
		must(t, p.Do(background, func(ctx context.Context) error {
			must(t, p.Execute(background, order.task("execute"), keyK))
			spawn(func() error { return p.Do(background, order.task("stranger's do"), keyK) })
			return p.Do(ctx, order.task("own do"), keyK)
		}))
		sequence(t, "order", order.all(), "execute", "stranger's do", "own do")
	})
	bubble(t, "a loan is made when a busy key comes free", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2))
		time.AfterFunc(time.Second, p.hold(1, keyK))
		must(t, p.Do(background, func(ctx context.Context) error {
			p.hold(1, executor.Priority(1)) // takes the other Worker next
			return p.Do(ctx, nop, keyK)
		}))
	})
	bubble(t, "a loan waits for Resume, or for shutdown", func(t *testing.T) {
		for _, resume := range []func(*pool){(*pool).Resume, func(p *pool) { must(t, p.Close()) }} {
			p := newPool(t, executor.Single(), executor.WithQueueCapacity(0), executor.WithRejection(block))
			result := spawn(func() error {
				return p.Do(background, func(ctx context.Context) error {
					p.Pause()
					return p.Do(ctx, nop)
				})
			})
			equal(t, "blocked", p.settled().Blocked, 1)
			resume(p)
			must(t, <-result)
		}
	})
	bubble(t, "a job run in its caller lends that task's Worker", func(t *testing.T) {
		p := newPool(t, executor.Single(), executor.WithQueueCapacity(1), executor.WithRejection(callerRuns))
		must(t, p.Do(background, func(ctx context.Context) error {
			queued := p.submit(ctx, nop)
			return errorOf(p.submit(ctx, func(ctx context.Context) error {
				_, err := queued.Wait(ctx)
				return err
			}))
		}))
	})
	bubble(t, "a loan passes through another executor", func(t *testing.T) {
		p, other := newPool(t, executor.Single()), newPool(t)
		must(t, p.Do(background, func(ctx context.Context) error {
			return other.Do(ctx, func(ctx context.Context) error { return p.Do(ctx, nop) })
		}))
	})
	bubble(t, "a group's owner runs jobs that are added while it waits", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2))
		must(t, p.Do(background, func(ctx context.Context) error {
			g := executor.NewGroup(ctx, p.Executor)
			must(t, g.Go(func(context.Context) error {
				time.Sleep(time.Second)
				ran := make(chan struct{})
				defer func() { <-ran }()
				return g.Go(func(context.Context) error {
					close(ran)
					return nil
				})
			}))
			return g.Wait()
		}))
	})
}

func TestG9_ALoanIsOneWorker(t *testing.T) {
	bubble(t, "one job at a time", func(t *testing.T) {
		p := newPool(t, executor.Single())
		start := time.Now()
		must(t, p.Do(background, func(ctx context.Context) error {
			var wg sync.WaitGroup
			for range 5 {
				wg.Go(func() { must(t, p.Do(ctx, sleep(time.Second))) })
			}
			wg.Wait()
			return nil
		}))
		equal(t, "took", time.Since(start), 5*time.Second)
	})
	bubble(t, "void once the task returns, and kept by a job that has it", func(t *testing.T) {
		p := newPool(t, executor.Single())
		var stale context.Context
		start := time.Now()
		must(t, errorOf(p.submit(background, func(ctx context.Context) error {
			stale = context.WithoutCancel(ctx)
			spawn(func() error { return p.Do(stale, sleep(time.Second)) })
			return nil
		})))
		equal(t, "the lender ended after", time.Since(start), 0)
		must(t, p.Do(stale, nop))
		equal(t, "the next job started after", time.Since(start), time.Second)
	})
	bubble(t, "not made to background work of another executor", func(t *testing.T) {
		p, other := newPool(t, executor.Single()), newPool(t)
		must(t, p.Do(background, func(ctx context.Context) error {
			must(t, other.Execute(ctx, func(ctx context.Context) error { return p.Do(ctx, nop) }))
			equal(t, "queued", p.settled().Queued, 1)
			return nil
		}))
	})
}

func TestG9_WaitingOnOnesOwnKeyIsAnError(t *testing.T) {
	keyK := executor.SerialKey("k")
	waits := map[string]func(context.Context, *pool) error{
		"Do": func(ctx context.Context, p *pool) error { return p.Do(ctx, nop, keyK) },
		"Wait": func(ctx context.Context, p *pool) error {
			_, err := p.submit(ctx, nop, keyK).Wait(ctx)
			return err
		},
		"a group": func(ctx context.Context, p *pool) error {
			g := executor.NewGroup(ctx, p.Executor)
			must(p.t, g.Go(nop, keyK))
			return g.Wait()
		},
		"blocked submissions, beyond the overdraft": func(ctx context.Context, p *pool) error {
			for range 1 + 2 + 1024 { // the capacity, the Workers and the overdraft
				must(p.t, p.Execute(ctx, nop, keyK))
			}
			return p.Execute(ctx, nop, keyK)
		},
		"a child's Do": func(ctx context.Context, p *pool) error {
			return p.Do(ctx, func(ctx context.Context) error { return p.Do(ctx, nop, keyK) })
		},
		"the Do of a child on another Worker": func(ctx context.Context, p *pool) error {
			child := p.submit(ctx, func(ctx context.Context) error { return p.Do(ctx, nop, keyK) })
			synctest.Wait()
			_, err := child.Wait(ctx)
			return err
		},
	}
	for name, wait := range waits {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, executor.Fixed(2), executor.WithQueueCapacity(1), executor.WithRejection(block))
			is(t, p.Do(background, func(ctx context.Context) error { return wait(ctx, p) }, keyK), executor.ErrWouldDeadlock)
		})
	}
	bubble(t, "through a future that another task waits for too", func(t *testing.T) {
		p := newPool(t, executor.Fixed(3))
		child := p.submit(background, func(ctx context.Context) error {
			time.Sleep(time.Second)
			return p.Do(ctx, nop, keyK)
		})
		wait := func(ctx context.Context) error {
			_, err := child.Wait(ctx)
			return err
		}
		holder := p.submit(background, wait, keyK)
		synctest.Wait()
		p.submit(background, wait)
		is(t, errorOf(holder), executor.ErrWouldDeadlock)
	})
	bubble(t, "through a circle of keys", func(t *testing.T) {
		p := newPool(t, executor.Fixed(4))
		var futures []*executor.Future[int]
		for i := range 3 {
			futures = append(futures, p.submit(background, func(ctx context.Context) error {
				time.Sleep(time.Duration(i+1) * time.Second)
				return p.Do(ctx, nop, executor.SerialKey(fmt.Sprint((i+1)%3)))
			}, executor.SerialKey(fmt.Sprint(i))))
		}
		must(t, errors.Join(errorOf(futures[0]), errorOf(futures[1])))
		is(t, errorOf(futures[2]), executor.ErrWouldDeadlock)
	})
	bubble(t, "but not through a submitter that waited only for room", func(t *testing.T) {
		p := newPool(t, executor.Fixed(2), executor.WithQueueCapacity(0), executor.WithRejection(block))
		var child *executor.Future[int]
		must(t, p.Do(background, func(ctx context.Context) error {
			p.Pause() // so that the child blocks, and is not run on a loan
			time.AfterFunc(time.Second, p.Resume)
			child = p.submit(context.WithoutCancel(ctx), func(ctx context.Context) error { return p.Do(ctx, nop, keyK) })
			synctest.Wait()
			return nil
		}, keyK))
		must(t, errorOf(child))
	})
	bubble(t, "one's own future", func(t *testing.T) {
		own := make(chan *executor.Future[int], 1)
		f := newPool(t).submit(background, func(ctx context.Context) error {
			_, err := (<-own).Wait(ctx)
			return err
		})
		own <- f
		is(t, errorOf(f), executor.ErrWouldDeadlock)
	})
}

func TestG3_G9_ATaskThatResubmitsItselfToAFullQueueStarvesNobody(t *testing.T) {
	for _, capacity := range []int{0, 8} {
		bubble(t, fmt.Sprint("a queue of ", capacity), func(t *testing.T) {
			p := newPool(t, executor.Single(), executor.WithQueueCapacity(capacity), executor.WithRejection(block))
			rounds, othersRan := 0, 0
			var again executor.Task
			again = func(ctx context.Context) error {
				if s := p.Stats(); s.Active > 65 || s.Queued > capacity+1 {
					t.Errorf("round %d: %+v", rounds, s)
					return nil
				}
				if rounds++; rounds == 1000 {
					equal(t, "other jobs that ran", othersRan, capacity)
					return nil
				}
				return p.Execute(ctx, again)
			}
			must(t, p.Do(background, func(ctx context.Context) error {
				for range capacity {
					must(t, p.Execute(ctx, func(context.Context) error { othersRan++; return nil }))
				}
				return again(ctx)
			}))
			synctest.Wait()
			equal(t, "rounds", rounds, 1000)
		})
	}
}

func TestG9_AWaitKeepsItsDeadlineWhileAStrangerHasTheLoan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := newPool(t, executor.Single()), time.Now()
		lender := p.submit(background, func(ctx context.Context) error {
			time.Sleep(time.Second)
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			return p.Do(ctx, nop, executor.SerialKey("k"))
		})
		stranger := spawn(func() error { return p.Do(background, sleep(time.Minute), executor.SerialKey("k")) })
		is(t, errorOf(lender), context.DeadlineExceeded)
		equal(t, "time until the lender went on", time.Since(start), 2*time.Second)
		must(t, <-stranger)
	})
}

func TestG6_G9_ADoneHookMayCallDo(t *testing.T) {
	audited := executor.Named("audited")
	for name, end := range map[string]func(*pool){
		"of a job that ran": func(p *pool) { must(p.t, p.Do(background, nop, audited)) },
		"of a task's cancelled submission": func(p *pool) {
			is(p.t, p.Do(background, func(ctx context.Context) error {
				ctx, cancel := context.WithCancel(ctx)
				cancel()
				return p.Execute(ctx, nop, audited)
			}), context.Canceled)
		},
		"of a job that a Do has displaced": func(p *pool) {
			must(p.t, p.Execute(background, sleep(time.Second)))
			must(p.t, p.Execute(background, nop, audited, executor.Sheddable()))
			must(p.t, p.Do(background, nop, executor.Priority(1)))
		},
	} {
		bubble(t, name, func(t *testing.T) {
			var audits record[error]
			end(newPool(t, executor.Single(), executor.WithQueueCapacity(1), executor.WithRejection(block),
				executor.WithMiddleware(onDone(func(ctx context.Context, job executor.Job, _ executor.Result) {
					if job.Name == "audited" {
						audits.add(job.Executor().Do(ctx, nop))
					}
				}))))
			synctest.Wait()
			sequence(t, "audits", audits.all(), nil)
		})
	}
}

func TestG9_BlockedSubmissionsInACircleOfKeysAreQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, executor.Fixed(4), executor.WithQueueCapacity(0), executor.WithRejection(block))
		for _, keys := range []string{"ab", "ba"} {
			must(t, p.Execute(background, func(ctx context.Context) error {
				time.Sleep(time.Second)
				return p.Execute(ctx, nop, executor.SerialKey(keys[1:]))
			}, executor.SerialKey(keys[:1])))
		}
		time.Sleep(time.Second)
		equal(t, "succeeded", p.settled().Succeeded, 4)
	})
}

func TestG9_ALenderGoesOnWhenAStrangersDoEndsBeforeItsOwnLoan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, keyK := newPool(t, executor.Single()), executor.SerialKey("k")
		slowlyNested := func(ctx context.Context) error {
			time.Sleep(2 * time.Second)
			return p.Do(ctx, nop, keyK)
		}
		must(t, p.Execute(background, slowlyNested))
		must(t, p.Do(background, func(ctx context.Context) error {
			spawn(func() error { return p.Do(context.WithoutCancel(ctx), slowlyNested) })
			return nil
		}, keyK))
		time.Sleep(time.Minute)
		equal(t, "succeeded", p.settled().Succeeded, 5)
	})
}
