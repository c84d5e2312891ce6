package browsertest

import (
	"context"
	"sync"
	"testing"

	"github.com/penstock-go/penstock/executor"
)

const hostile = `</script><img src=x onerror="window.hacked=1"><script>window.hacked=1</script>`

func newExecutor(t *testing.T, opts ...executor.Option) *executor.Executor {
	t.Helper()
	quiet := executor.WithErrorHandler(func(context.Context, executor.Job, error) {})
	e, err := executor.New(append(opts, quiet)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _, err := e.Stop(context.Background(), 0); err != nil {
			t.Error(err)
		}
	})
	return e
}

// hold submits n jobs that run until release is called or the test ends.
func hold(t *testing.T, e *executor.Executor, n int, opts ...executor.TaskOption) (release func()) {
	t.Helper()
	gate := make(chan struct{})
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	for range n {
		if err := e.Execute(t.Context(), func(context.Context) error { <-gate; return nil }, opts...); err != nil {
			t.Fatal(err)
		}
	}
	return release
}

func withGauges(read func() []executor.Gauge) executor.Option {
	return executor.WithMiddleware(executor.Middleware{Name: "layer", Gauges: read})
}

// run runs n empty jobs, or has them refused.
func run(e *executor.Executor, n int, opts ...executor.TaskOption) {
	for range n {
		_ = e.Do(context.Background(), func(context.Context) error { return nil }, opts...)
	}
}

// overload has a pool of one Worker and no queue refuse 100 jobs.
func overload(t *testing.T, e *executor.Executor) {
	t.Helper()
	defer hold(t, e, 1)()
	run(e, 100)
}
