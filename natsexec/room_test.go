package natsexec_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
)

func TestBusyProcessLeavesTheRestToOthers(t *testing.T) {
	for name, c := range map[string]struct {
		opts    []executor.Option
		running int
	}{
		"deep queue":     {[]executor.Option{executor.Fixed(3)}, 3},
		"hand-off":       {[]executor.Option{executor.Cached(5)}, 5},
		"eager growth":   {[]executor.Option{executor.WithWorkers(1, 20), executor.WithEagerGrowth()}, 20},
		"core below max": {[]executor.Option{executor.WithWorkers(2, 20)}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			const jobs = 50
			r := parallelRig(t)
			r.publish(jobs)
			busy := r.executor(c.opts...)
			r.consume(busy, make(gate).handle)
			r.until("its Workers are taken", func() bool { return busy.Stats().Active == c.running })

			r.consume(r.executor(), succeed)
			r.until("the other has done the rest", func() bool { return r.count(jobsStream) == c.running })
			if got := int(busy.Stats().Submitted); got > c.running+1 {
				t.Errorf("it took %d jobs, and can run %d", got, c.running)
			}
		})
	}
}

func TestExecutorWithoutRoomFetchesNothingUntilItHasSome(t *testing.T) {
	for name, occupy := range map[string]func(*executor.Executor) (free func()){
		"paused": func(e *executor.Executor) func() {
			e.Pause()
			return e.Resume
		},
		"busy with local jobs": func(e *executor.Executor) func() {
			open := make(gate)
			check(e.Execute(context.Background(), open.task))
			return func() { close(open) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			e := r.executor(executor.Single())
			free := occupy(e)
			handler, seen := collect()
			r.consume(e, handler)
			r.until("it has started", func() bool { return r.state().Name != "" })
			r.publish(20)
			stop := r.consume(r.executor(), succeed)
			r.drained(0)
			stop()
			equal(r, "deliveries", r.deliveries(), 20)
			equal(r, "jobs run", len(seen), 0)

			free()
			r.publish(1)
			receive(r, seen)
		})
	}
}

// jam returns once e has one Worker, which is held at the gate, and two fetched jobs queued.
func (r *rig) jam(ctx context.Context, open gate) (e *executor.Executor, result <-chan error) {
	r.publish(3)
	e = r.executor(executor.Fixed(3), executor.WithMiddleware(executor.Middleware{
		Admit: func(ctx context.Context, job executor.Job) (context.Context, error) {
			return ctx, job.Executor().SetLimits(executor.Limits{Core: 1, Max: 1, Queue: 8})
		},
	}))
	var running atomic.Bool
	result = r.start(ctx, e, natsexec.Handlers{"job": func(ctx context.Context, _ natsexec.Message) error {
		running.Store(true)
		return open.task(ctx)
	}})
	r.until("all are fetched", func() bool { return running.Load() && e.Stats().Submitted >= 3 })
	return e, result
}

func TestJobsStuckInTheQueueAreHandedBack(t *testing.T) {
	r := strictRig(t)
	r.jam(t.Context(), make(gate))
	r.consume(r.executor(), succeed)
	r.until("the other has run them", func() bool { return r.count(jobsStream) == 1 })
	equal(r, "dead letters", r.count(deadStream), 0)
}

func TestJobsFetchedAheadAreHandedBackWhenTheWorkTurnsSlow(t *testing.T) {
	const quick, workers = 500, 2
	r := strictRig(t)
	r.publish(2 * quick)
	var runs atomic.Int64
	e := r.executor(executor.Fixed(workers))
	r.consume(e, func(ctx context.Context, _ natsexec.Message) error {
		if runs.Add(1) > quick {
			return make(gate).task(ctx)
		}
		return nil
	})
	r.until("it is stuck", func() bool { return runs.Load() == quick+workers })
	r.consume(r.executor(), succeed)
	r.until("the other has done the rest", func() bool { return r.count(jobsStream) == workers })
	equal(r, "dead letters", r.count(deadStream), 0)
}

func TestPauseHandsBackWhatIsQueuedOrOnItsWay(t *testing.T) {
	r := strictRig(t)
	jammed, _ := r.jam(t.Context(), make(gate))
	jammed.Pause()
	idle := r.executor()
	r.consume(idle, succeed)
	r.until("another has run them", func() bool { return r.count(jobsStream) == 1 })

	r.until("a pull is waiting", func() bool { return r.state().NumWaiting > 0 })
	idle.Pause()
	r.publish(10)
	r.consume(r.executor(), succeed)
	r.until("a third has run those", func() bool { return r.count(jobsStream) == 1 })
	equal(r, "run by the paused one", idle.Stats().Succeeded, 2)
	equal(r, "dead letters", r.count(deadStream), 0)
}

func TestLongJobIsKeptAliveAndAcknowledgedOnlyAtItsEnd(t *testing.T) {
	r := parallelRig(t, natsexec.WithAckWait(3*time.Second))
	answers := r.answers()
	r.publish(2)
	open := make(gate)
	r.consume(r.executor(executor.Fixed(4), executor.WithMiddleware(executor.Middleware{
		If:    func(job executor.Job) bool { return job.ID == 1 }, // so one waits, and one runs
		Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) { return ctx, open.task(ctx) },
	})), open.handle)
	for range 1 + 2*4 { // after the first, a second or more apart, so past the ack wait
		equal(r, "answer", string(receive(r, answers).Data), "+WPI")
	}
	close(open)
	for acks := 0; acks < 2; {
		acks += strings.Count(string(receive(r, answers).Data), "+ACK")
	}
	equal(r, "deliveries", r.deliveries(), 2)
}
