package executor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

type function = func(context.Context) (int, error)

// typedWaysIn run one function, and return its result.
var typedWaysIn = map[string]func(context.Context, *executor.Executor, function, ...executor.TaskOption) (int, error){
	"Call": executor.Call[int],
	"Submit": func(ctx context.Context, e *executor.Executor, f function, opts ...executor.TaskOption) (int, error) {
		future, err := executor.Submit(ctx, e, f, opts...)
		if err != nil {
			return 0, err
		}
		return future.Wait(ctx)
	},
	"All": func(ctx context.Context, e *executor.Executor, f function, opts ...executor.TaskOption) (int, error) {
		values, err := executor.All(ctx, e, answers{f}, opts...)
		if err != nil {
			return 0, err
		}
		return values[0], nil
	},
	"Any": func(ctx context.Context, e *executor.Executor, f function, opts ...executor.TaskOption) (int, error) {
		return executor.Any(ctx, e, 0, answers{f}, opts...)
	},
	"Map": func(ctx context.Context, e *executor.Executor, f function, opts ...executor.TaskOption) (value int, err error) {
		apply := func(ctx context.Context, f function) (int, error) { return f(ctx) }
		for value, err = range executor.Map(ctx, e, slices.Values(answers{f}), apply, opts...) {
		}
		return value, err
	},
}

// A wayIn submits a task, and returns its error if that way has one.
type wayIn = func(context.Context, *executor.Executor, executor.Task, ...executor.TaskOption) error

var plainWaysIn = map[string]wayIn{
	"Do": func(ctx context.Context, e *executor.Executor, task executor.Task, opts ...executor.TaskOption) error {
		return e.Do(ctx, task, opts...)
	},
	"Execute": func(ctx context.Context, e *executor.Executor, task executor.Task, opts ...executor.TaskOption) error {
		return e.Execute(ctx, task, opts...)
	},
	"Go": func(ctx context.Context, e *executor.Executor, task executor.Task, opts ...executor.TaskOption) error {
		g := executor.NewGroup(ctx, e)
		_ = g.Go(task, opts...) // Wait returns its error
		return g.Wait()
	},
	"After": func(ctx context.Context, e *executor.Executor, task executor.Task, opts ...executor.TaskOption) error {
		s, err := e.After(ctx, time.Millisecond, task, opts...)
		if err == nil {
			<-s.Done()
		}
		return err
	},
}

func everyWayIn(t *testing.T, test func(t *testing.T, name string, submit wayIn)) {
	for name, submit := range plainWaysIn {
		bubble(t, name, func(t *testing.T) { test(t, name, submit) })
	}
	for name, call := range typedWaysIn {
		bubble(t, name, func(t *testing.T) {
			test(t, name, func(ctx context.Context, e *executor.Executor, task executor.Task, opts ...executor.TaskOption) error {
				_, err := call(ctx, e, func(ctx context.Context) (int, error) { return 0, task(ctx) }, opts...)
				return err
			})
		})
	}
}

func onAdmit(f func(executor.Job) error) executor.Middleware {
	return executor.Middleware{Admit: func(ctx context.Context, job executor.Job) (context.Context, error) { return ctx, f(job) }}
}

func onRecover(f func(executor.Job, error) error) executor.Middleware {
	return executor.Middleware{Recover: func(_ context.Context, job executor.Job, err error) error { return f(job, err) }}
}

// deferring waits for a second before it decides.
func deferring(decide func(executor.Job) error) executor.Middleware {
	return onAdmit(func(executor.Job) error {
		return executor.Defer(func(ctx context.Context, job executor.Job) (context.Context, error) {
			select {
			case <-time.After(time.Second):
				return ctx, decide(job)
			case <-ctx.Done():
				return ctx, ctx.Err()
			}
		})
	})
}

func accept(executor.Job) error { return nil }

// answering returns a layer for each hook that can answer.
func answering[T any](value T) map[string]executor.Middleware {
	give := func(job executor.Job) error {
		if !executor.Answer(job, value) {
			return errors.New("the answer was not taken")
		}
		return nil
	}
	return map[string]executor.Middleware{
		"Admit":   onAdmit(give),
		"Defer":   deferring(give),
		"Around":  around(func(_ context.Context, job executor.Job, _ executor.Handler) error { return give(job) }),
		"Recover": onRecover(func(job executor.Job, _ error) error { return give(job) }),
	}
}

func TestAnAnsweredJobHasSucceeded(t *testing.T) {
	check := func(t *testing.T, hook string, layer executor.Middleware, run func(*pool, executor.Task)) {
		results, ran := new(record[string]), new(record[bool])
		layer.Name = "oracle"
		p := newPool(t, executor.WithMiddleware(onDone(func(_ context.Context, _ executor.Job, r executor.Result) {
			results.add(fmt.Sprint(r.Outcome, " ", r.Err, " ", r.AnsweredBy))
		}), around(passOn), layer, onAdmit(accept), around(passOn)))
		run(p, inTurn(ran.task(true), func(context.Context) error { return errBoom }))
		must(t, p.Close())
		sequence(t, "results", results.all(), "succeeded <nil> oracle")
		equal(t, "the task ran", len(ran.all()) > 0, hook == "Recover")
		equal(t, "succeeded", p.Stats().Succeeded, 1)
		sequence(t, "reports", p.reports.all())
	}
	for hook, layer := range answering(42) {
		for way, call := range typedWaysIn {
			bubble(t, hook+", "+way, func(t *testing.T) {
				check(t, hook, layer, func(p *pool, task executor.Task) {
					got, err := call(background, p.Executor, func(ctx context.Context) (int, error) { return 1, task(ctx) })
					must(t, err)
					equal(t, "value", got, 42)
				})
			})
		}
	}
	for hook, layer := range answering(struct{}{}) {
		for way, submit := range plainWaysIn {
			bubble(t, hook+", "+way, func(t *testing.T) {
				check(t, hook, layer, func(p *pool, task executor.Task) { must(t, submit(background, p.Executor, task)) })
			})
		}
	}
}

func TestAnswer(t *testing.T) {
	for way, call := range typedWaysIn {
		bubble(t, "in Admit needs no Worker and reaches no later layer, "+way, func(t *testing.T) {
			p := newPool(t, executor.Cached(1), executor.WithMiddleware(answering(42)["Admit"], onAdmit(func(executor.Job) error { return errBoom })))
			p.Pause()
			got, err := call(background, p.Executor, answer(1, 0, nil))
			must(t, err)
			equal(t, "value", got, 42)
		})
		bubble(t, "of another type, or in Done, changes nothing, "+way, func(t *testing.T) {
			p := newPool(t, executor.WithMiddleware(onAdmit(func(job executor.Job) error {
				_, isString := executor.ValueOf[string](job)
				sequence(t, "taken", []bool{isString, executor.Answer(job, "42"), executor.Answer(job, struct{}{})}, false, false, false)
				return nil
			}), onDone(func(_ context.Context, job executor.Job, _ executor.Result) {
				equal(t, "taken in Done", executor.Answer(job, 42), false)
				value, ok := executor.ValueOf[int](job)
				equal(t, "ValueOf in Done", fmt.Sprint(value, ok), "1 true")
			})))
			got, err := call(background, p.Executor, answer(1, 0, nil))
			must(t, err)
			equal(t, "value", got, 1)
		})
		bubble(t, "can change the task's value, "+way, func(t *testing.T) {
			double := around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
				err := next(ctx, job)
				value, _ := executor.ValueOf[int](job)
				executor.Answer(job, 2*value)
				return err
			})
			got, err := call(background, newPool(t, executor.WithMiddleware(double, double)).Executor, answer(3, 0, nil))
			must(t, err)
			equal(t, "value", got, 12)
		})
		for hook, swallow := range map[string]executor.Middleware{
			"Recover": onRecover(func(executor.Job, error) error { return nil }),
			"Around": around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
				_ = next(ctx, job)
				return nil
			}),
		} {
			bubble(t, "is needed to swallow a typed job's error in "+hook+", "+way, func(t *testing.T) {
				_, err := call(background, newPool(t, executor.WithMiddleware(swallow)).Executor, answer(1, 0, errBoom))
				is(t, err, errBoom)
			})
		}
	}
	equal(t, "taken for the zero Job", executor.Answer(executor.Job{}, 1), false)
}

func TestRecover(t *testing.T) {
	fallback := answering(42)["Recover"]
	for way, call := range typedWaysIn {
		for mishap, c := range map[string]struct {
			layer  executor.Middleware
			task   function
			during func(*pool)
		}{
			"a panic":                  {task: func(context.Context) (int, error) { panic(errBoom) }},
			"an outer layer's refusal": {layer: onAdmit(func(executor.Job) error { return errBoom })},
			"a deferred refusal":       {layer: deferring(func(executor.Job) error { return errBoom })},
			"shedding":                 {during: func(*pool) {}},
			"ShutdownNow":              {during: func(p *pool) { p.ShutdownNow() }},
		} {
			bubble(t, "answers after "+mishap+", "+way, func(t *testing.T) {
				p := newPool(t, executor.WithMiddleware(c.layer, fallback))
				if c.task == nil {
					c.task = answer(1, 0, nil)
				}
				if c.during != nil {
					p.Pause()
					time.AfterFunc(time.Second, func() { c.during(p) })
				}
				got, err := call(background, p.Executor, c.task, executor.Sheddable())
				must(t, err)
				equal(t, "value", got, 42)
				equal(t, "succeeded", p.settled().Succeeded, 1)
			})
		}
	}
	for _, way := range []string{"Call", "Submit"} {
		bubble(t, "answers after saturation, "+way, func(t *testing.T) {
			p := newPool(t, executor.Cached(1), executor.WithMiddleware(fallback))
			p.hold(1)
			got, err := typedWaysIn[way](background, p.Executor, answer(1, 0, nil))
			must(t, err)
			equal(t, "value", got, 42)
		})
	}
	bubble(t, "runs last layer to first, before Done, and not after a success", func(t *testing.T) {
		seen := new(record[string])
		wrap := func(name string) executor.Middleware {
			return onRecover(func(_ executor.Job, err error) error {
				seen.add(name)
				return fmt.Errorf("%s: %w", name, err)
			})
		}
		p := newPool(t, executor.WithMiddleware(wrap("outer"), wrap("inner"), onDone(func(_ context.Context, _ executor.Job, r executor.Result) { seen.add(fmt.Sprint(r.Err)) })))
		must(t, p.Do(background, nop))
		is(t, p.Do(background, func(context.Context) error { return errBoom }), errBoom)
		sequence(t, "hooks", seen.all(), "<nil>", "inner", "outer", "outer: inner: boom")
	})
}

func TestADeferredJobIsBlockedAndTakesNoWorkerOrSlot(t *testing.T) {
	everyWayIn(t, func(t *testing.T, way string, submit wayIn) {
		p, ran := newPool(t, executor.Cached(1), executor.WithMiddleware(deferring(accept))), new(record[any])
		result := spawn(func() error {
			return submit(context.WithValue(background, key("user"), "ada"), p.Executor, func(ctx context.Context) error {
				ran.add(ctx.Value(key("user")))
				return ctx.Err()
			})
		})
		time.Sleep(500 * time.Millisecond)
		s := p.settled()
		sequence(t, "blocked, queued, active and Workers", []int{s.Blocked, s.Queued, s.Active, s.Workers}, 1, 0, 0, 0)
		equal(t, "the submitter has gone on", len(result) > 0, way == "Execute")
		must(t, <-result)
		must(t, p.Close())
		sequence(t, "ran with", ran.all(), "ada")
		sequence(t, "reports", p.reports.all())
	})
}

func TestG5_ADeferredRefusalReachesTheWaiterOrTheErrorHandler(t *testing.T) {
	everyWayIn(t, func(t *testing.T, _ string, submit wayIn) {
		p := newPool(t, executor.WithMiddleware(deferring(func(executor.Job) error { return errBoom })))
		err := submit(background, p.Executor, nop)
		must(t, p.Close())
		told := slices.DeleteFunc(append(p.reports.all(), err), func(err error) bool { return err == nil })
		equal(t, "times told", len(told), 1)
		is(t, errors.Join(told...), errBoom, executor.ErrRejected)
	})
}

func TestDefer(t *testing.T) {
	waits := executor.WithMiddleware(deferring(accept))
	bubble(t, "ends when the Future is cancelled", func(t *testing.T) {
		p, start := newPool(t, waits), time.Now()
		f := p.start(nop)
		f.Cancel()
		is(t, errorOf(f), context.Canceled)
		equal(t, "after", time.Since(start), 0)
		equal(t, "canceled", p.settled().Canceled, 1)
	})
	bubble(t, "outlives the caller of Execute", func(t *testing.T) {
		p := newPool(t, waits)
		ctx, cancel := context.WithCancel(background)
		must(t, p.Execute(ctx, nop))
		cancel()
		time.Sleep(time.Minute)
		equal(t, "succeeded", p.settled().Succeeded, 1)
	})
	bubble(t, "holds up the submitter once the ceiling is reached", func(t *testing.T) {
		p := newPool(t, waits, executor.WithCeiling(3))
		for _, want := range []time.Duration{0, 0, 0, time.Second} {
			equal(t, "Execute took", timed(t, func() error { return p.Execute(background, nop) }), want)
		}
	})
	for way, call := range typedWaysIn {
		bubble(t, "cannot deadlock a task that waits, "+way, func(t *testing.T) {
			p := newPool(t, executor.Single(), waits)
			must(t, p.Do(background, func(ctx context.Context) error {
				_, err := call(ctx, p.Executor, answer(1, 0, nil))
				return err
			}))
		})
	}
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, executor.WithMiddleware(onAdmit(func(executor.Job) error { return executor.Defer(nil) })))
		is(t, p.Do(background, nop), executor.ErrRejected)
	})
}
