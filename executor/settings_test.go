package executor_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

func TestBadSettingsNameTheirCause(t *testing.T) {
	endless := []executor.Middleware{{}}
	endless[0].Layers = endless
	layer := func(m executor.Middleware) executor.Option { return executor.WithMiddleware(executor.Middleware{}, m) }
	for want, opts := range map[string][]executor.Option{
		"max workers is 0":         {executor.Fixed(0)},
		"max workers is 536870912": {executor.Cached(1 << 29)},
		"core workers is -1":       {executor.WithWorkers(-1, 1)},
		"core workers is 3":        {executor.WithWorkers(3, 2)},
		"queue capacity is -1":     {executor.WithQueueCapacity(-1)},
		"keep-alive is -1s":        {executor.WithKeepAlive(-time.Second)},
		"keep-alive is 0s":         {executor.WithKeepAlive(0), executor.WithCoreTimeout()},
		"unbounded queue":          {executor.WithWorkers(1, 2), executor.WithQueueCapacity(executor.Unbounded)},
		"standing is -1ns":         {executor.WithShedding(-1, 1)},
		"maxWait is 0s":            {executor.WithShedding(1, 0)},
		"name is empty":            {executor.WithName("")},
		"factory is nil":           {executor.WithWorkerFactory(nil)},
		"policy is nil":            {executor.WithRejection(nil)},
		"handler is nil":           {executor.WithErrorHandler(nil)},
		"option 2 is nil":          {executor.Single(), nil},
		"nested more than":         {executor.WithMiddleware(endless...)},
		"middleware quota: boom":   {layer(executor.Middleware{Name: "quota", Attach: func(*executor.Executor) error { return errBoom }})},
		"middleware 2: panic: no":  {layer(executor.Middleware{Attach: func(*executor.Executor) error { panic("no") }})},
		"nil Handler":              {layer(executor.Middleware{Around: func(executor.Handler) executor.Handler { return nil }})},
		"before New has returned":  {layer(executor.Middleware{Attach: func(e *executor.Executor) error { return e.Execute(background, nop) }})},
	} {
		if e, err := executor.New(opts...); e != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAFailedNewUndoesTheLayersItAttached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var undone record[string]
		layer := func(name string, err error) executor.Middleware {
			return executor.Middleware{
				Attach: func(e *executor.Executor) error {
					e.Prestart()
					return err
				},
				Terminated: func(ctx context.Context, _ *executor.Executor) error { return undone.task(name)(ctx) },
			}
		}
		_, err := executor.New(executor.WithMiddleware(layer("a", nil), layer("b", nil), layer("c", errBoom), layer("d", nil)))
		is(t, err, errBoom)
		sequence(t, "undone", undone.all(), "b", "a")
	})
}

func TestPresets(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	minute := time.Minute
	for want, opt := range map[executor.Limits]executor.Option{
		{Core: 4, Max: 4, Queue: 1024, KeepAlive: minute}:                       executor.WithName("defaults"),
		{Core: 7, Max: 7, Queue: 1024, KeepAlive: minute}:                       executor.Fixed(7),
		{Core: 1, Max: 1, Queue: 1024, KeepAlive: minute}:                       executor.Single(),
		{Max: 9, KeepAlive: minute}:                                             executor.Cached(9),
		{Core: 3, Max: 9, Queue: 128, KeepAlive: minute / 2, CoreTimeout: true}: executor.ForCPU(),
	} {
		equal(t, "limits", newPool(t, opt).Limits(), want)
	}
}

func TestBadSubmissionsNameTheirCauseAndAreNotCounted(t *testing.T) {
	p := newPool(t, executor.WithName("api"))
	long := strings.Repeat("x", executor.MaxLabelLength+1)
	var noContext context.Context
	_, submitErr := executor.Submit[int](background, p.Executor, nil)
	_, callErr := executor.Call[int](background, p.Executor, nil)
	for _, c := range []struct {
		want string
		err  error
	}{
		{"task is nil", p.Execute(background, nil)},
		{"task is nil", p.Do(background, nil)},
		{"task is nil", submitErr},
		{"task is nil", callErr},
		{"context is nil", p.Do(noContext, nop)},
		{"context is nil", p.Shutdown(noContext)},
		{"context is nil", p.AwaitTermination(noContext)},
		{"task option 1 is nil", p.Do(background, nop, nil)},
		{"name has 4097 bytes; the limit is 4096", p.Do(background, nop, executor.Named(long))},
		{"tenant has 4097", p.Do(background, nop, executor.Tenant(long))},
		{"serial key has 4097", p.Do(background, nop, executor.SerialKey(long))},
	} {
		if text := fmt.Sprint(c.err); !strings.Contains(text, c.want) || !strings.Contains(text, `"api"`) || !executor.NotStarted(c.err) {
			t.Errorf("got %v, want an error with %q", c.err, c.want)
		}
	}
	equal(t, "a group's error", fmt.Sprint(executor.NewGroup(noContext, p.Executor).Wait()), `executor "api": the context is nil`)
	equal(t, "submitted", p.Stats().Submitted, 0)
	must(t, p.Do(background, nop, executor.Named(long[1:])))
}

func TestSetLimitsIsAllOrNothing(t *testing.T) {
	p := newPool(t, executor.Fixed(2))
	before := p.Limits()
	if err := p.SetLimits(executor.Limits{Core: 5, Max: 5, Queue: -1}); err == nil {
		t.Error("a negative queue was accepted")
	}
	equal(t, "limits", p.Limits(), before)
}

func TestNames(t *testing.T) {
	equal(t, "names", fmt.Sprint(executor.ShuttingDown, executor.Canceled, executor.State(9)), "shutting_down canceled 9")
	equal(t, "name", newPool(t).Name(), "default")
	var none executor.Job
	if none.Executor() != nil || none.Once() || none.Sheddable() || none.Task() != nil {
		t.Error("the zero Job is not empty")
	}
}
