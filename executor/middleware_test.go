package executor_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

func around(f func(context.Context, executor.Job, executor.Handler) error) executor.Middleware {
	return executor.Middleware{Around: func(next executor.Handler) executor.Handler {
		return func(ctx context.Context, job executor.Job) error { return f(ctx, job, next) }
	}}
}

func passOn(ctx context.Context, job executor.Job, next executor.Handler) error {
	return next(ctx, job)
}

func twice(ctx context.Context, job executor.Job, next executor.Handler) error {
	_ = next(ctx, job)
	return next(ctx, job)
}

func onDone(f func(context.Context, executor.Job, executor.Result)) executor.Middleware {
	return executor.Middleware{Done: f}
}

// spy records every hook. It refuses the jobs that are named after it.
func spy(name string, events *record[string]) executor.Middleware {
	m := around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
		events.add("enter " + name)
		defer events.add("leave " + name)
		return next(ctx, job)
	})
	m.Admit = func(ctx context.Context, job executor.Job) (context.Context, error) {
		if events.add("admit " + name); job.Name == name {
			return nil, errBoom
		}
		return context.WithValue(ctx, key("layer"), name), nil
	}
	m.Done = func(ctx context.Context, _ executor.Job, r executor.Result) {
		if ctx.Err() == nil && ctx.Done() == nil {
			events.add(fmt.Sprint("done ", ctx.Value(key("layer")), " ", r.Outcome))
		}
	}
	m.Terminated = func(ctx context.Context, _ *executor.Executor) error {
		events.add("terminated " + name)
		return ctx.Err()
	}
	return m
}

func TestG6_HooksAreBalanced(t *testing.T) {
	bubble(t, "in order, and each Done with its own Admit's values", func(t *testing.T) {
		var events record[string]
		outer := spy("a", &events)
		outer.Layers = []executor.Middleware{spy("b", &events)}
		p := newPool(t, executor.WithMiddleware(outer), executor.WithMiddleware(spy("c", &events)))
		must(t, p.Do(background, events.task("task")))
		must(t, p.Close())
		equal(t, "events", strings.Join(events.all(), ", "), "admit a, admit b, admit c, enter a, enter b, enter c, task, "+
			"leave c, leave b, leave a, done c succeeded, done b succeeded, done a succeeded, terminated c, terminated b, terminated a")
	})
	bubble(t, "a refusal reaches the layers passed, and those without an Admit", func(t *testing.T) {
		var events record[string]
		last := spy("last", &events)
		last.Admit = nil
		p := newPool(t, executor.WithMiddleware(spy("a", &events), spy("b", &events), spy("c", &events), last))
		is(t, p.Execute(background, nop, executor.Named("b")), errBoom, executor.ErrRejected)
		sequence(t, "events", events.all(), "admit a", "admit b", "done a rejected", "done a rejected")
		equal(t, "reports", len(p.reports.all()), 0)
	})
	bubble(t, "If is asked once, and skips the nested layers too", func(t *testing.T) {
		var events record[string]
		outer := spy("a", &events)
		outer.Layers = []executor.Middleware{onDone(func(context.Context, executor.Job, executor.Result) { events.add("nested") })}
		outer.If = func(job executor.Job) bool {
			events.add("if")
			return job.Sheddable()
		}
		p := newPool(t, executor.WithMiddleware(outer, spy("b", &events)))
		must(t, p.Do(background, nop))
		sequence(t, "events", events.all(), "if", "admit b", "enter b", "leave b", "done b succeeded")
		must(t, p.Do(background, nop, executor.Sheddable()))
		equal(t, "events", len(events.all()), 5+10)
	})
	bubble(t, "hooks may call back into the executor", func(t *testing.T) {
		var nested record[string]
		callBack := func(ctx context.Context, job executor.Job, from string) {
			job.Executor().Stats()
			must(t, job.Executor().Do(ctx, nested.task(from)))
		}
		m := around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
			callBack(ctx, job, "around")
			return next(ctx, job)
		})
		m.If = func(job executor.Job) bool { return job.Name != "" }
		m.Admit = func(ctx context.Context, job executor.Job) (context.Context, error) {
			if callBack(ctx, job, "admit"); job.Name == "refused" {
				return nil, errBoom
			}
			return ctx, nil
		}
		m.Layers = []executor.Middleware{onDone(func(ctx context.Context, job executor.Job, _ executor.Result) { callBack(ctx, job, "done") })}
		p := newPool(t, executor.Single(), executor.WithMiddleware(m))
		must(t, errorOf(p.submit(background, func(ctx context.Context) error {
			is(t, p.Do(ctx, nop, executor.Named("refused")), errBoom)
			return nil
		}, executor.Named("outer"))))
		sequence(t, "nested", nested.all(), "admit", "around", "admit", "done", "done")
	})
	bubble(t, "a nil context from Admit is an error, and the layer gets its Done", func(t *testing.T) {
		var events record[string]
		m := spy("a", &events)
		m.Admit = func(context.Context, executor.Job) (context.Context, error) { return nil, nil }
		is(t, newPool(t, executor.WithMiddleware(m)).Do(background, nop), executor.ErrRejected)
		sequence(t, "events", events.all(), "done <nil> rejected")
	})
}

func TestAdmitContributesOnlyValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, executor.WithMiddleware(executor.Middleware{Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) {
			ctx, cancel := context.WithTimeout(context.WithValue(ctx, key("user"), "ada"), time.Second)
			defer cancel()
			return ctx, nil
		}}))
		ctx, cancel := context.WithTimeoutCause(background, time.Hour, errBoom)
		defer cancel()
		start := time.Now()
		is(t, p.Do(ctx, func(ctx context.Context) error {
			equal(t, "value", ctx.Value(key("user")), any("ada"))
			return untilCancelled(ctx)
		}), errBoom)
		equal(t, "ran for", time.Since(start), time.Hour)
	})
}

func TestAround(t *testing.T) {
	run := func(t *testing.T, task executor.Task, opts []executor.TaskOption, layers ...executor.Middleware) (string, error) {
		var ending string
		p := newPool(t, executor.WithMiddleware(onDone(func(ctx context.Context, job executor.Job, r executor.Result) {
			_, hasDeadline := ctx.Deadline()
			equal(t, "Done has a deadline", hasDeadline, false)
			ending = fmt.Sprint(r.Outcome, " ", job.Attempt)
		})), executor.WithMiddleware(layers...))
		err := p.Do(background, task, opts...)
		return ending, err
	}
	fail := func(context.Context) error { return errBoom }
	swallow := around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
		_ = next(ctx, job)
		return nil
	})
	veto := around(func(context.Context, executor.Job, executor.Handler) error { return errBoom })
	secondVeto := around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
		if job.Attempt > 1 {
			return executor.ErrOverQuota
		}
		return next(ctx, job)
	})
	type layers = []executor.Middleware
	for name, c := range map[string]struct {
		task       executor.Task
		opts       []executor.TaskOption
		layers     layers
		ending     string
		err        error
		notStarted bool
	}{
		"attempts are counted":           {fail, nil, layers{around(twice)}, "failed 2", errBoom, false},
		"a Once job runs once":           {fail, []executor.TaskOption{executor.Once()}, layers{around(twice), around(passOn)}, "failed 1", errBoom, false},
		"the chain's error decides":      {func(context.Context) error { panic("no") }, nil, layers{swallow}, "succeeded 1", nil, false},
		"a veto is a refusal":            {nop, nil, layers{veto}, "rejected 1", errBoom, true},
		"a veto cannot be swallowed":     {nop, nil, layers{swallow, veto}, "rejected 1", errBoom, true},
		"a veto after a run is too late": {fail, nil, layers{around(twice), secondVeto}, "failed 1", executor.ErrOverQuota, false},
	} {
		t.Run(name, func(t *testing.T) {
			ending, err := run(t, c.task, c.opts, c.layers...)
			equal(t, "ending", ending, c.ending)
			is(t, err, c.err)
			equal(t, "NotStarted", executor.NotStarted(err), c.notStarted)
		})
	}
	t.Run("a caller who leaves before the task starts has cancelled it", func(t *testing.T) {
		ctx, cancel := context.WithCancel(background)
		p := newPool(t, executor.WithMiddleware(around(passOn), around(func(ctx context.Context, _ executor.Job, _ executor.Handler) error {
			cancel()
			return ctx.Err()
		})))
		equal(t, "NotStarted", executor.NotStarted(p.Do(ctx, nop)), true)
		equal(t, "canceled", p.Stats().Canceled, 1)
	})
}

func TestResultTellsWaitingFromRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var times record[string]
		p := newPool(t, executor.Single(), executor.WithMiddleware(onDone(func(_ context.Context, _ executor.Job, r executor.Result) {
			times.add(fmt.Sprint(r.Waited, " ", r.Ran))
		})))
		for range 3 {
			must(t, p.Execute(background, sleep(2*time.Second)))
		}
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		is(t, p.Do(ctx, nop), context.DeadlineExceeded)
		must(t, p.Close())
		sequence(t, "times", times.all(), "1s 0s", "0s 2s", "2s 2s", "4s 2s")
	})
}

func TestGaugesNameTheirLayerAndSurviveAPanic(t *testing.T) {
	p := newPool(t, executor.WithMiddleware(
		executor.Middleware{Gauges: func() []executor.Gauge { panic("no") }},
		executor.Middleware{},
		executor.Middleware{Name: "quota", Gauges: func() []executor.Gauge { return []executor.Gauge{{Name: "left", Value: 3}} }},
	))
	sequence(t, "gauges", p.Gauges(), executor.Gauge{Layer: "quota", Name: "left", Value: 3})
	equal(t, "reports", len(p.reports.all()), 1)
}

func TestOuterLayersAreNotToldThatAJobWhichRanNeverStarted(t *testing.T) {
	closed := newPool(t)
	must(t, closed.Close())
	var seen error
	p := newPool(t, executor.WithMiddleware(
		around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
			seen = next(ctx, job)
			return seen
		}),
		around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
			_ = next(ctx, job)
			return closed.Do(ctx, nop)
		})))
	_ = p.Do(background, nop)
	if !errors.Is(seen, executor.ErrShutdown) || executor.NotStarted(seen) {
		t.Errorf("the outer layer saw %v, with NotStarted %v", seen, executor.NotStarted(seen))
	}
}

func TestGaugesAreNotReadBeforeTheirLayerIsAttached(t *testing.T) {
	p := newPool(t, executor.WithMiddleware(
		executor.Middleware{Attach: func(e *executor.Executor) error {
			equal(t, "gauges during New", len(e.Gauges()), 0)
			return nil
		}},
		executor.Middleware{Gauges: func() []executor.Gauge { return make([]executor.Gauge, 1) }}))
	equal(t, "gauges", len(p.Gauges()), 1)
}
