package middlewaretest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/middlewaretest"
)

type (
	job     = executor.Job
	handler = executor.Handler
)

// permits is a limit of three.
type permits struct{ taken atomic.Int64 }

func (p *permits) admit(ctx context.Context, _ job) (context.Context, error) {
	if p.taken.Add(1) > 3 {
		p.release()
		return ctx, executor.ErrOverQuota
	}
	return ctx, nil
}

func (p *permits) release() { p.taken.Add(-1) }

// releasingWhen takes a permit in Admit, and gives it back in Done if the result passes the test.
func releasingWhen(test func(executor.Result) bool) func() executor.Middleware {
	return func() executor.Middleware {
		p := new(permits)
		return executor.Middleware{Admit: p.admit, Done: func(_ context.Context, _ job, r executor.Result) {
			if test(r) {
				p.release()
			}
		}}
	}
}

func around(f func(ctx context.Context, j job, next handler) error) func(handler) handler {
	return func(next handler) handler {
		return func(ctx context.Context, j job) error { return f(ctx, j, next) }
	}
}

func report(t *testing.T, build func() executor.Middleware, opts ...middlewaretest.Option) string {
	return fmt.Sprint(errors.Join(middlewaretest.Faults(t, build, opts...)...))
}

func TestCheckPassesABalancedLayer(t *testing.T) {
	middlewaretest.Check(t, releasingWhen(func(executor.Result) bool { return true }))
}

func TestCheckCatchesAPermitLeakedOnOneEnding(t *testing.T) {
	for ending, leaks := range map[string]func(executor.Result) bool{
		"that panicked":                       func(r executor.Result) bool { return r.Outcome == executor.Panicked },
		"that was cancelled in the queue":     func(r executor.Result) bool { return r.Outcome == executor.Canceled },
		"that was cancelled while deferred":   func(r executor.Result) bool { return r.Abandoned },
		"that was shed":                       func(r executor.Result) bool { return errors.Is(r.Err, executor.ErrShed) },
		"that was evicted":                    func(r executor.Result) bool { return errors.Is(r.Err, executor.ErrDiscarded) },
		"that found no room":                  func(r executor.Result) bool { return errors.Is(r.Err, executor.ErrSaturated) },
		"that was answered by an inner Admit": func(r executor.Result) bool { return r.AnsweredBy != "" },
		"that was drained by ShutdownNow":     func(r executor.Result) bool { return errors.Is(r.Err, executor.ErrShutdown) },
	} {
		got := report(t, releasingWhen(func(r executor.Result) bool { return !leaks(r) }))
		if want := ending + ": it lets 2 jobs run at once, where a fresh layer lets 3"; !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
		if strings.Contains(got, "that succeeded") {
			t.Errorf("a balanced ending is blamed:\n%s", got)
		}
	}
}

func TestCheckCatchesCommonMistakes(t *testing.T) {
	for name, c := range map[string]struct {
		build func() executor.Middleware
		want  []string
	}{
		"taken in Admit, released in Around": {func() executor.Middleware {
			p := new(permits)
			return executor.Middleware{Admit: p.admit, Around: around(func(ctx context.Context, j job, next handler) error {
				defer p.release()
				return next(ctx, j)
			})}
		}, []string{"that found no room: it lets 2", "that was run twice by an outer layer: it lets 4"}},

		"released without defer": {func() executor.Middleware {
			places := make(chan struct{}, 1)
			return executor.Middleware{Around: around(func(ctx context.Context, j job, next handler) error {
				places <- struct{}{}
				err := next(ctx, j)
				<-places
				return err
			})}
		}, []string{"that called runtime.Goexit: it lets 0", "did not terminate", "a goroutine is left blocked"}},

		"Done counts on Admit, but has none": {func() executor.Middleware {
			var started sync.WaitGroup
			return executor.Middleware{
				Around: around(func(ctx context.Context, j job, next handler) error { started.Add(1); return next(ctx, j) }),
				Done:   func(context.Context, job, executor.Result) { started.Done() },
			}
		}, []string{"the layer panicked: sync: negative WaitGroup counter"}},

		"hangs on failure": {func() executor.Middleware {
			return executor.Middleware{Done: func(_ context.Context, _ job, r executor.Result) {
				if r.Outcome == executor.Failed {
					select {}
				}
			}}
		}, []string{"that failed: the job never ended"}},

		"released in Recover or after a run": {func() executor.Middleware {
			p := new(permits)
			return executor.Middleware{
				Admit:   p.admit,
				Recover: func(_ context.Context, _ job, err error) error { p.release(); return err },
				Done: func(_ context.Context, _ job, r executor.Result) {
					if r.Err == nil {
						p.release()
					}
				},
			}
		}, []string{"was answered by an outer Recover: it lets", "was refused by an outer Admit: it lets"}},

		"bad settings": {func() executor.Middleware {
			return executor.Middleware{Attach: func(*executor.Executor) error { return errors.New("no limit") }}
		}, []string{"a fresh layer", "no limit"}},

		"no build function": {nil, []string{"build function is nil"}},
	} {
		got := report(t, c.build)
		for _, want := range c.want {
			if !strings.Contains(got, want) {
				t.Errorf("%s: want %q in:\n%s", name, want, got)
			}
		}
	}
}

func TestWithHeldCatchesALeakThatLimitsNothing(t *testing.T) {
	var open *atomic.Int64
	got := report(t, func() executor.Middleware {
		open = new(atomic.Int64)
		return executor.Middleware{Around: around(func(ctx context.Context, j job, next handler) error {
			open.Add(1)
			if err := next(ctx, j); err != nil {
				return err
			}
			open.Add(-1)
			return nil
		})}
	}, middlewaretest.WithHeld(func(*executor.Executor) int { return int(open.Load()) }))
	if !strings.Contains(got, "Do that failed: it holds 1 with no job in flight") {
		t.Error(got)
	}
}

func TestWithTaskOptionsDescribesEveryJob(t *testing.T) {
	build := func() executor.Middleware {
		return executor.Middleware{Admit: func(ctx context.Context, j job) (context.Context, error) {
			if j.Tenant == "" {
				return ctx, errors.New("no tenant")
			}
			return ctx, nil
		}}
	}
	if got := report(t, build); !strings.Contains(got, "it lets no job run") {
		t.Error(got)
	}
	middlewaretest.Check(t, build, middlewaretest.WithTaskOptions(executor.Tenant("acme")))
}

func TestWithResultReachesATypedLayer(t *testing.T) {
	build := func() executor.Middleware {
		layer := releasingWhen(func(r executor.Result) bool { return r.Outcome != executor.Failed })()
		layer.If = func(j job) bool { _, isInt := executor.ValueOf[int](j); return isInt }
		return layer
	}
	if got := report(t, build, middlewaretest.WithResult(7)); !strings.Contains(got, "Call that failed: it lets 2") {
		t.Error(got)
	}
}

func TestCheckBringsAboutEveryOutcome(t *testing.T) {
	var seen [executor.Canceled + 1]atomic.Bool
	middlewaretest.Check(t, func() executor.Middleware {
		return executor.Middleware{Done: func(_ context.Context, _ job, r executor.Result) { seen[r.Outcome].Store(true) }}
	})
	for outcome := range seen {
		if !seen[outcome].Load() {
			t.Errorf("no job was %v", executor.Outcome(outcome))
		}
	}
}
