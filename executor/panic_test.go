package executor_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// sabotage returns options that call fault from one kind of hook, for the job named "bad".
func sabotage(site string, fault func()) []executor.Option {
	strike := func(here string, job executor.Job) {
		if here == site && job.Name == "bad" {
			fault()
		}
	}
	m := around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
		strike("before", job)
		err := next(ctx, job)
		strike("after", job)
		return err
	})
	m.If = func(job executor.Job) bool {
		strike("if", job)
		return true
	}
	m.Admit = func(ctx context.Context, job executor.Job) (context.Context, error) {
		strike("admit", job)
		return ctx, nil
	}
	m.Done = func(_ context.Context, job executor.Job, _ executor.Result) { strike("done", job) }
	return []executor.Option{executor.WithMiddleware(m)}
}

var faults = map[string]func(){"panic": func() { panic(errBoom) }, "Goexit": runtime.Goexit}

var waysIn = map[string]func(*pool, executor.Task, ...executor.TaskOption) error{
	"Execute": func(p *pool, task executor.Task, opts ...executor.TaskOption) error {
		return p.Execute(background, task, opts...)
	},
	"Do": func(p *pool, task executor.Task, opts ...executor.TaskOption) error {
		return p.Do(background, task, opts...)
	},
	"Submit": func(p *pool, task executor.Task, opts ...executor.TaskOption) error {
		f, err := executor.Submit(background, p.Executor, func(ctx context.Context) (int, error) { return 0, task(ctx) }, opts...)
		if err != nil {
			return err
		}
		return errorOf(f)
	},
}

func TestG6_APanicCostsNoWorkerAndNoDone(t *testing.T) {
	for site, want := range map[string]executor.Outcome{
		"if": executor.Rejected, "admit": executor.Rejected, "before": executor.Rejected,
		"task": executor.Panicked, "after": executor.Panicked, "done": executor.Succeeded,
	} {
		for faultName, fault := range faults {
			for wayName, submit := range waysIn {
				bubble(t, fmt.Sprint(faultName, " in ", site, " through ", wayName), func(t *testing.T) {
					var outcomes record[executor.Outcome]
					witness := executor.WithMiddleware(around(passOn), onDone(func(_ context.Context, _ executor.Job, r executor.Result) { outcomes.add(r.Outcome) }))
					opts := append([]executor.Option{executor.Single(), executor.WithQueueCapacity(0), witness}, sabotage(site, fault)...)
					p := newPool(t, append(opts, witness)...)
					<-spawn(func() error { //nolint:errcheck // its goroutine may end without a result
						return submit(p, func(context.Context) error {
							if site == "task" {
								fault()
							}
							return nil
						}, executor.Named("bad"))
					})
					sequence(t, "outcomes", outcomes.all(), want, want)
					reports := p.reports.all()
					if len(reports) != 1 {
						t.Fatalf("got reports %v, want one", reports)
					}
					if panicked, ok := errors.AsType[*executor.PanicError](reports[0]); !ok || !strings.Contains(string(panicked.Stack), "panic_test.go") {
						t.Errorf("got %v, want a PanicError with its stack", reports[0])
					}
					must(t, waysIn["Submit"](p, nop))
					equal(t, "workers", p.settled().Workers, 1)
				})
			}
		}
	}
}

func TestG1_GoexitEndsTheJobAndTheWorkerIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var launches record[int]
		factory := executor.WithWorkerFactory(func(id int, loop func()) error {
			launches.add(id)
			loop()
			return nil
		})
		for _, opt := range []executor.Option{factory, executor.WithName("no factory")} {
			p := newPool(t, executor.Single(), opt)
			release := p.hold(1)
			futures := []*executor.Future[int]{p.submit(background, goexit), p.submit(background, goexit)}
			release()
			for _, f := range futures {
				if _, ok := errors.AsType[*executor.PanicError](errorOf(f)); !ok {
					t.Errorf("got %v, want a PanicError", errorOf(f))
				}
			}
			equal(t, "workers", p.settled().Workers, 1)
			equal(t, "reports", len(p.reports.all()), 2)
			release = p.hold(1)
			p.submit(background, goexit)
			time.AfterFunc(time.Second, release)
			must(t, p.Close())
		}
		sequence(t, "launches", launches.all(), 1, 2, 3)
	})
}

func TestG1_AFaultyPolicyLosesNoJob(t *testing.T) {
	for faultName, fault := range faults {
		for policyName, policy := range policies {
			for wayName, submit := range waysIn {
				bubble(t, fmt.Sprint(faultName, " after ", policyName, " through ", wayName), func(t *testing.T) {
					p, release := saturated(t, 1, func(ctx context.Context, r *executor.Rejection) error {
						defer fault()
						return policy(ctx, r)
					})
					p.submit(background, nop)
					result := spawn(func() error { return submit(p, nop) })
					release()
					<-result //nolint:errcheck // its goroutine may end without a result
					must(t, p.Close())
					if _, ok := errors.AsType[*executor.PanicError](errors.Join(p.reports.all()...)); !ok {
						t.Error("the fault was not reported")
					}
				})
			}
		}
	}
}

func TestG1_GoexitInOneJobsHookStrandsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := saturated(t, 5, abort, sabotage("done", runtime.Goexit)...)
		var futures []*executor.Future[int]
		for range 5 {
			futures = append(futures, p.submit(background, nop, executor.Named("bad"), executor.Sheddable()))
		}
		displacer := spawn(func() error { return p.Do(background, nop, executor.Priority(1)) })
		is(t, errorOf(futures[0]), executor.ErrShed)
		equal(t, "queued", p.settled().Queued, 5)
		go p.ShutdownNow()
		is(t, <-displacer, executor.ErrShutdown)
		for _, f := range futures[1:] {
			is(t, errorOf(f), executor.ErrShutdown)
		}
	})
}

func TestG5_APanicIsReportedOnceByTheJobItHappenedIn(t *testing.T) {
	p := newPool(t)
	err := p.Do(background, func(ctx context.Context) error {
		return p.Do(ctx, func(context.Context) error { panic(errBoom) })
	})
	is(t, err, errBoom)
	s := p.Stats()
	equal(t, "panicked and failed", [2]uint64{s.Panicked, s.Failed}, [2]uint64{1, 1})
	equal(t, "reports", len(p.reports.all()), 1)
}

func TestG1_AnErrorThatPanicsWhenUnwrappedLosesNoJob(t *testing.T) {
	var treacherous error = (*fs.PathError)(nil)
	for site, opt := range map[string]executor.Option{
		"a task":              executor.WithMiddleware(),
		"a task under layers": executor.WithMiddleware(around(passOn)),
		"Around":              executor.WithMiddleware(around(func(context.Context, executor.Job, executor.Handler) error { return treacherous })),
		"Admit": executor.WithMiddleware(executor.Middleware{
			Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) { return ctx, treacherous },
		}),
		"a rejection policy": executor.WithRejection(func(context.Context, *executor.Rejection) error { return treacherous }),
	} {
		for wayName, submit := range waysIn {
			bubble(t, site+" through "+wayName, func(t *testing.T) {
				p := newPool(t, executor.Single(), executor.WithQueueCapacity(0), opt)
				if site == "a rejection policy" {
					p.Pause()
					time.AfterFunc(time.Second, p.Resume) // a group waits for room
				}
				_ = submit(p, func(context.Context) error { return treacherous })
				must(t, p.Close())
				if _, ok := errors.AsType[*executor.PanicError](errors.Join(p.reports.all()...)); !ok {
					t.Errorf("no panic among the reports %v", p.reports.all())
				}
			})
		}
	}
}

// A pointerError's methods panic if it is nil.
type pointerError struct {
	text  string
	after time.Duration
}

func (e *pointerError) Error() string             { return e.text }
func (e *pointerError) RetryAfter() time.Duration { return e.after }

func TestG1_ANilPointerAsAnErrorLosesNoJob(t *testing.T) {
	bubble(t, "as a panic's value", func(t *testing.T) {
		p := newPool(t)
		must(t, p.Execute(background, func(context.Context) error { panic((*fs.PathError)(nil)) }))
		equal(t, "panicked", p.settled().Panicked, 1)
	})
	bubble(t, "as a refusal", func(t *testing.T) {
		p := newPool(t, executor.WithMiddleware(executor.Middleware{
			Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) { return ctx, (*pointerError)(nil) },
		}))
		is(t, p.Execute(background, nop), executor.ErrRejected)
	})
	bubble(t, "as the cause of a cancellation", func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(background)
		cancel((*pointerError)(nil))
		is(t, newPool(t).Do(ctx, nop), context.Canceled)
	})
}
