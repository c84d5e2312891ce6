package natsexec_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
	"github.com/penstock-go/penstock/policies"
)

func TestPoolWithNoSizeRunsGOMAXPROCSJobsAtATime(t *testing.T) {
	r := parallelRig(t)
	e, procs := r.executor(), runtime.GOMAXPROCS(0)

	// Calls of Do, as a server's requests are, neither take the jobs' Workers nor give them more.
	requests := make(gate)
	for range 20 * procs {
		go func() { _ = e.Do(t.Context(), requests.task, executor.Named("request")) }()
	}
	r.until("the requests are running", func() bool { return e.Stats().Active == 20*procs })

	var running atomic.Int64
	var stops []func()
	open := make(gate)
	for range 3 {
		stop := r.consume(e, func(ctx context.Context, _ natsexec.Message) error {
			defer running.Add(-1)
			if n := running.Add(1); n > int64(procs) {
				t.Errorf("%d jobs are running, on %d processors", n, procs)
			}
			return open.task(ctx)
		})
		stops = append(stops, stop)
	}
	r.publish(100 * procs)
	r.until("jobs wait for the running ones", func() bool { return running.Load() == int64(procs) && e.Stats().Queued > 0 })
	close(open)
	r.drained(0)
	for _, stop := range stops {
		stop()
	}
}

func TestJobsThatWaitToRetryLetOthersBeFetched(t *testing.T) {
	for name, size := range map[string][]executor.Option{"fixed": {executor.Fixed(2)}, "no size": nil} {
		t.Run(name, func(t *testing.T) {
			failing := 5 * runtime.GOMAXPROCS(0)
			r := parallelRig(t)
			r.publish(failing)
			r.send("job", nil, []byte("healthy"))
			e := r.executor(append(size, executor.WithMiddleware(policies.Retry(2, policies.WithBackoff(time.Hour, time.Hour), policies.WithoutBudget())))...)
			r.consume(e, func(_ context.Context, m natsexec.Message) error {
				if string(m.Data) == "healthy" {
					return nil
				}
				return errBroken
			})
			r.until("the last job is done", func() bool { return r.count(jobsStream) == failing })
		})
	}
}

func TestJobInheritsFromThePublishingTaskWhatItIsNotGiven(t *testing.T) {
	r := parallelRig(t)
	for want, m := range map[string]natsexec.Message{`5 "acme"`: {}, `1 "acme"`: {Priority: 1}, `5 "other"`: {Tenant: "other"}} {
		m.Name = "job"
		check(r.executor().Do(t.Context(), func(ctx context.Context) error { return r.q.Publish(ctx, m) }, executor.Priority(5), executor.Tenant("acme")))
		equal(r, "labels", r.labelsOfNext(), want)
	}
}
