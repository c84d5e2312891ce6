package executor_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/penstock-go/penstock/executor"
)

// A test's error handler does this when it calls t.Fatal.
func TestG1_AnErrorHandlerThatCallsGoexitLosesNoJobOrWorker(t *testing.T) {
	exiting := executor.WithErrorHandler(func(context.Context, executor.Job, error) { runtime.Goexit() })
	for _, site := range []string{"admit", "task"} {
		for way, submit := range waysIn {
			bubble(t, "told of a panic in "+site+" through "+way, func(t *testing.T) {
				p := newPool(t, append(sabotage(site, faults["panic"]), executor.Single(), exiting)...)
				<-spawn(func() error { //nolint:errcheck // its goroutine may end without a result
					return submit(p, func(context.Context) error { panic(errBoom) }, executor.Named("bad"))
				})
				s := p.settled()
				equal(t, "rejected or panicked", s.Rejected+s.Panicked, 1)
				equal(t, "the next job waited", p.delay(), 0)
			})
		}
	}
}

func TestG1_APanicDuringGoexitCostsNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, executor.Single())
		release := p.hold(1)
		must(t, p.Execute(background, func(ctx context.Context) error {
			defer faults["panic"]()
			return goexit(ctx)
		}))
		next := p.start(nop)
		release()
		must(t, errorOf(next))
		equal(t, "panicked", p.settled().Panicked, 1)
	})
}

func TestG1_AJobIsRefusedIfAnObserverOfItsSubmissionCallsGoexit(t *testing.T) {
	for name, layer := range map[string]executor.Middleware{
		"with no hook": {},
		"with a hook":  onDone(func(context.Context, executor.Job, executor.Result) {}),
	} {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, executor.WithMiddleware(layer))
			p.Observe(executor.Observer{Submitted: runtime.Goexit})
			spawn(func() error { return p.Execute(background, nop) })
			equal(t, "rejected", p.settled().Rejected, 1)
		})
	}
}
