package executor_test

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

type key string

func TestExecuteOutlivesItsCallerAndKeepsItsValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, executor.Single())
		release := p.hold(1)
		ctx, cancel := context.WithTimeout(context.WithValue(background, key("user"), "ada"), time.Second)
		must(t, p.Execute(ctx, func(ctx context.Context) error {
			child, cancel := context.WithCancel(ctx)
			defer cancel()
			_, hasDeadline := ctx.Deadline()
			return errors.New(fmt.Sprint(child.Value(key("user")), " ", child.Err(), context.Cause(ctx), hasDeadline))
		}))
		must(t, p.Execute(background, func(ctx context.Context) error { return fmt.Errorf("%v %v", ctx.Value(key("user")), ctx) }))
		cancel()
		release()
		synctest.Wait()
		equal(t, "seen", fmt.Sprint(p.reports.all()), "[ada <nil> <nil> false <nil> executor.Task context]")
	})
}

func TestEveryWayInRefusesAContextThatIsDone(t *testing.T) {
	p := newPool(t)
	ctx, cancel := context.WithCancelCause(background)
	cancel(errBoom)
	_, submitErr := executor.Submit(ctx, p.Executor, func(context.Context) (int, error) { return 0, nil })
	for _, err := range []error{p.Execute(ctx, nop), p.Do(ctx, nop), submitErr} {
		is(t, err, context.Canceled)
		if !executor.NotStarted(err) || errors.Is(err, executor.ErrRejected) || !strings.Contains(err.Error(), "boom") {
			t.Errorf("got %v", err)
		}
	}
	equal(t, "canceled", p.Stats().Canceled, 3)
	equal(t, "reports", len(p.reports.all()), 0)
}

func TestG4_DoOwnsItsTask(t *testing.T) {
	bubble(t, "cancelled while queued, the task never runs", func(t *testing.T) {
		p := newPool(t, executor.Single())
		release := p.hold(1)
		ctx, cancel := context.WithCancel(background)
		var ran record[int]
		result := spawn(func() error { return p.Do(ctx, ran.task(1)) })
		cancel()
		is(t, <-result, context.Canceled)
		release()
		equal(t, "canceled", p.settled().Canceled, 1)
		sequence(t, "ran", ran.all())
	})
	bubble(t, "cancelled while running, it returns the task's own result", func(t *testing.T) {
		p := newPool(t)
		ctx, cancel := context.WithTimeoutCause(background, time.Second, errBoom)
		defer cancel()
		got, err := executor.Call(ctx, p.Executor, func(ctx context.Context) (string, error) {
			deadline, _ := ctx.Deadline()
			left := time.Until(deadline)
			time.Sleep(time.Hour)
			return fmt.Sprint(left, ctx.Err(), context.Cause(ctx)), nil
		})
		must(t, err)
		equal(t, "result", got, "1s context deadline exceeded boom")
	})
	bubble(t, "a layer that kept next cannot run the task afterwards", func(t *testing.T) {
		var later func() error
		p := newPool(t, executor.WithMiddleware(around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
			later = func() error { return errors.Join(next(ctx, job), next(ctx, executor.Job{})) }
			return nil
		}), around(passOn)))
		var ran record[int]
		is(t, p.Do(background, ran.task(1)), executor.ErrRejected)
		if later() == nil {
			t.Error("next returned nil")
		}
		sequence(t, "ran", ran.all())
	})
	t.Run("the task runs on the caller's stack", func(t *testing.T) {
		must(t, newPool(t).Do(background, func(context.Context) error {
			equal(t, "on the test's goroutine", strings.Contains(string(debug.Stack()), "testing.tRunner"), true)
			return nil
		}))
	})
}

func TestFuture(t *testing.T) {
	bubble(t, "Wait's context limits only the wait", func(t *testing.T) {
		p := newPool(t)
		f, err := executor.Submit(background, p.Executor, func(ctx context.Context) (int, error) {
			time.Sleep(time.Minute)
			return 42, ctx.Err()
		})
		must(t, err)
		ctx, cancel := context.WithTimeout(background, time.Second)
		defer cancel()
		_, err = f.Wait(ctx)
		is(t, err, context.DeadlineExceeded)
		equal(t, "NotStarted", executor.NotStarted(err), false)
		<-f.Done()
		f.Cancel()
		value, err := f.Wait(ctx)
		must(t, err)
		equal(t, "value", value, 42)
	})
	bubble(t, "Done closes only when a cancelled task has returned", func(t *testing.T) {
		f := newPool(t).submit(background, func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(time.Second)
			return ctx.Err()
		})
		synctest.Wait()
		start := time.Now()
		f.Cancel()
		<-f.Done()
		equal(t, "waited", time.Since(start), time.Second)
		is(t, errorOf(f), context.Canceled)
	})
	bubble(t, "Done is closed when first asked for after the end", func(t *testing.T) {
		f := newPool(t).submit(background, nop)
		synctest.Wait()
		<-f.Done()
		must(t, errorOf(f))
	})
}

func TestG7_ACancelledJobFreesItsSlotAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, executor.Single(), executor.WithQueueCapacity(30))
		p.hold(1)
		shared, cancel := context.WithCancel(background)
		var futures []*executor.Future[int]
		for range 10 {
			futures = append(futures, p.submit(shared, nop), p.submit(background, nop))
			spawn(func() error { return p.Do(shared, nop) })
		}
		is(t, p.Execute(background, nop), executor.ErrSaturated)
		cancel()
		equal(t, "queued", p.settled().Queued, 10)
		for _, f := range futures {
			f.Cancel()
			is(t, errorOf(f), context.Canceled)
		}
		s := p.Stats()
		equal(t, "queued", s.Queued, 0)
		equal(t, "canceled", s.Canceled, 30)
	})
}
