package executor_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

func TestRefusalsMatchErrRejectedAndHaveATypeName(t *testing.T) {
	for want, err := range map[string]error{
		"saturated": executor.ErrSaturated, "shutdown": executor.ErrShutdown, "discarded": executor.ErrDiscarded,
		"shed": executor.ErrShed, "over_quota": executor.ErrOverQuota,
	} {
		is(t, err, executor.ErrRejected)
		equal(t, "NotStarted", executor.NotStarted(err), true)
		equal(t, "type", err.(interface{ ErrorType() string }).ErrorType(), want)
	}
	equal(t, "ErrStopped is a refusal", errors.Is(executor.ErrStopped, executor.ErrRejected), false)
	equal(t, "type", new(executor.PanicError).ErrorType(), "panic")
}

func TestANestedRefusalIsAFailureOfTheTaskThatReturnedIt(t *testing.T) {
	closed := newPool(t)
	must(t, closed.Close())
	for _, layers := range [][]executor.Middleware{nil, {around(passOn)}} {
		p := newPool(t, executor.WithMiddleware(layers...))
		err := p.Do(background, func(ctx context.Context) error { return fmt.Errorf("inner: %w", closed.Do(ctx, nop)) })
		is(t, err, executor.ErrShutdown)
		equal(t, "NotStarted", executor.NotStarted(err), false)
		equal(t, "failed", p.Stats().Failed, 1)
		equal(t, "a plain error keeps its identity", p.Do(background, func(context.Context) error { return errBoom }), errBoom)
	}
}

func TestErrorMarksSurviveWrapping(t *testing.T) {
	err := fmt.Errorf("outer: %w", executor.Permanent(executor.RetryLater(errBoom, time.Second)))
	after, known := executor.RetryAfter(err)
	if after != time.Second || !known || !executor.IsPermanent(err) || !errors.Is(err, errBoom) {
		t.Errorf("marks were lost from %v", err)
	}
	if _, known := executor.RetryAfter(errBoom); known || executor.IsPermanent(errBoom) || executor.NotStarted(errBoom) {
		t.Error("a plain error has marks")
	}
	if executor.Permanent(nil) != nil || executor.RetryLater(nil, 1) != nil || executor.NotStarted(nil) {
		t.Error("nil became an error")
	}
}

func TestG5_TheDefaultHandlerLogsLinesThenACount(t *testing.T) {
	var out lockedBuilder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&out, nil)))
	synctest.Test(t, func(t *testing.T) {
		e, err := executor.New(executor.Single())
		must(t, err)
		fail := func(n int) {
			for range n {
				must(t, e.Execute(background, func(context.Context) error { return errBoom }, executor.Named("mail\nlevel=INFO")))
			}
			synctest.Wait()
		}
		fail(100)
		equal(t, "lines", strings.Count(out.String(), "\n"), 10)
		time.Sleep(2 * time.Second)
		equal(t, "counts", strings.Count(out.String(), "count=90"), 1)

		_ = e.Do(background, func(context.Context) error { panic("no") })
		equal(t, "has the stack", strings.Contains(out.String(), "errors_test.go"), true)
		fail(12)
		must(t, e.Close())
		equal(t, "counts at termination", strings.Count(out.String(), "count=3"), 1)

		e, err = executor.New(executor.WithErrorHandler(func(context.Context, executor.Job, error) { panic("bad handler") }))
		must(t, err)
		fail(1)
		must(t, e.Close())
		equal(t, "logs a panicking handler", strings.Contains(out.String(), `bad handler\nboom`), true)
	})
}

type lockedBuilder struct{ record[string] }

func (b *lockedBuilder) Write(p []byte) (int, error) {
	b.add(string(p))
	return len(p), nil
}

func (b *lockedBuilder) String() string { return strings.Join(b.all(), "") }
