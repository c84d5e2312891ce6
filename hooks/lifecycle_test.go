package hooks_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/hooks"
	"github.com/penstock-go/penstock/middlewaretest"
)

var errBoom = errors.New("boom")

type valueKey struct{}

func succeed(context.Context) error { return nil }

// start returns an executor of one Worker and no queue, which is closed when the test ends.
func start(t *testing.T, layers ...executor.Middleware) *executor.Executor {
	t.Helper()
	e, err := executor.New(executor.WithName("test"), executor.Single(), executor.WithQueueCapacity(0),
		executor.WithMiddleware(layers...), executor.WithErrorHandler(func(context.Context, executor.Job, error) {}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.Close() })
	return e
}

func before(f func(executor.Job) error) executor.Middleware {
	return hooks.BeforeExecute(func(ctx context.Context, job executor.Job) (context.Context, error) {
		return context.WithValue(ctx, valueKey{}, "before"), f(job)
	})
}

func TestBeforeExecuteHandsItsContextToTheTaskAndAfterExecute(t *testing.T) {
	var inTask, inAfter any
	e := start(t, before(func(executor.Job) error { return nil }),
		hooks.AfterExecute(func(ctx context.Context, _ executor.Job, _ error) { inAfter = ctx.Value(valueKey{}) }))
	err := e.Do(t.Context(), func(ctx context.Context) error { inTask = ctx.Value(valueKey{}); return nil })
	if err != nil || inTask != "before" || inAfter != "before" {
		t.Errorf("got %v; the task saw %v and the hook %v", err, inTask, inAfter)
	}
}

func TestBeforeExecuteVetoesTheTask(t *testing.T) {
	for want, layer := range map[string]executor.Middleware{
		"boom": before(func(executor.Job) error { return errBoom }),
		"nil context": hooks.BeforeExecute(func(context.Context, executor.Job) (context.Context, error) {
			return nil, nil
		}),
	} {
		e := start(t, layer)
		err := e.Do(t.Context(), func(context.Context) error { t.Error("the task ran"); return nil })
		if !executor.NotStarted(err) || !strings.Contains(err.Error(), want) || e.Stats().Rejected != 1 {
			t.Errorf("got %v, want a refusal that says %q", err, want)
		}
	}
}

func TestAfterExecuteSeesEveryErrorAndPanic(t *testing.T) {
	var seen []string
	e := start(t, hooks.AfterExecute(func(_ context.Context, _ executor.Job, err error) { seen = append(seen, fmt.Sprint(err)) }))
	for _, task := range []func() error{
		func() error { return nil },
		func() error { return errBoom },
		func() error { panic("oops") },
		func() error { runtime.Goexit(); return nil },
	} {
		future, err := executor.Submit(t.Context(), e, func(context.Context) (int, error) { return 0, task() })
		if err != nil {
			t.Fatal(err)
		}
		<-future.Done()
	}
	if want := []string{"<nil>", "boom", "panic: oops", "panic: runtime.Goexit was called"}; !slices.Equal(seen, want) {
		t.Errorf("saw %q, want %q", seen, want)
	}
}

func TestRejectedSeesRefusedAndDroppedJobsOnly(t *testing.T) {
	var seen []string
	e := start(t, hooks.Rejected(func(_ context.Context, job executor.Job, _ error) { seen = append(seen, job.Name) }))
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	_ = e.Do(gone, succeed, executor.Named("cancelled"))
	_ = e.Do(t.Context(), func(context.Context) error { return executor.ErrSaturated }, executor.Named("failed"))
	e.Pause()
	_ = e.Do(t.Context(), succeed, executor.Named("saturated"))
	_ = e.SetLimits(executor.Limits{Max: 1, Queue: 1})
	_ = e.Execute(t.Context(), succeed, executor.Named("drained"))
	e.ShutdownNow()
	if want := []string{"saturated", "drained"}; !slices.Equal(seen, want) {
		t.Errorf("saw %q, want %q", seen, want)
	}
}

func TestTerminatedRunsOnceAndItsErrorIsReturned(t *testing.T) {
	calls := 0
	e := start(t, hooks.Terminated(func(context.Context, *executor.Executor) error { calls++; return errBoom }))
	e.Close()
	if err := e.Close(); !errors.Is(err, errBoom) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

func TestChainKeepsItsOrderAndWhenChoosesJobs(t *testing.T) {
	var seen []string
	note := func(layer string) executor.Middleware {
		return before(func(job executor.Job) error { seen = append(seen, job.Name+layer); return nil })
	}
	e := start(t, hooks.When(func(job executor.Job) bool { return job.Name == "a" }, hooks.Chain(note("1"), note("2"))), note("3"))
	_ = e.Do(t.Context(), succeed, executor.Named("a"))
	_ = e.Do(t.Context(), succeed, executor.Named("b"))
	if want := []string{"a1", "a2", "a3", "b3"}; !slices.Equal(seen, want) {
		t.Errorf("saw %q, want %q", seen, want)
	}
}

func TestBadArgumentsFailInNew(t *testing.T) {
	for want, layer := range map[string]executor.Middleware{
		"before_execute: the function is nil": hooks.BeforeExecute(nil),
		"after_execute: the function is nil":  hooks.AfterExecute(nil),
		"rejected: the function is nil":       hooks.Rejected(nil),
		"terminated: the function is nil":     hooks.Chain(hooks.Terminated(nil)),
		"when: the function is nil":           hooks.When(nil, hooks.Log(nil)),
		"watchdog: the limit is 0s":           hooks.Watchdog(0, nil),
	} {
		if _, err := executor.New(executor.WithMiddleware(layer)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestHooksAreBalanced(t *testing.T) {
	var open atomic.Int64
	middlewaretest.Check(t, func() executor.Middleware {
		return hooks.When(func(executor.Job) bool { return true }, hooks.Chain(
			hooks.Log(slog.New(slog.NewTextHandler(io.Discard, nil))),
			hooks.ProfileLabels(),
			hooks.Rejected(func(context.Context, executor.Job, error) {}),
			hooks.Terminated(func(context.Context, *executor.Executor) error { return nil }),
			before(func(executor.Job) error { open.Add(1); return nil }),
			hooks.AfterExecute(func(context.Context, executor.Job, error) { open.Add(-1) }),
		))
	}, middlewaretest.WithHeld(func(*executor.Executor) int { return int(open.Load()) }))
}
