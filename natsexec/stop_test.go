package natsexec_test

import (
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
)

func TestStopFinishesRunningJobsAndHandsBackTheRest(t *testing.T) {
	r := strictRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	open := make(gate)
	e, result := r.jam(ctx, open)
	cancel()
	r.consume(r.executor(), succeed)
	r.until("the other has run the queued ones", func() bool { return r.count(jobsStream) == 1 })
	equal(r, "returned early", len(result), 0)

	close(open)
	equal(r, "result", receive(r, result), nil)
	equal(r, "succeeded", e.Stats().Succeeded, 1)
	r.drained(0)
}

func TestShutdownNowLosesNothingAndBlamesNobody(t *testing.T) {
	r := strictRig(t)
	for range 4 { // more often than a job may crash
		e, result := r.jam(t.Context(), make(gate))
		e.ShutdownNow()
		equal(r, "matches ErrShutdown", errors.Is(receive(r, result), executor.ErrShutdown), true)
	}
	handler, seen := collect()
	r.consume(r.executor(), handler)
	for range 12 {
		equal(r, "Failures", receive(r, seen).Failures, 0)
	}
	r.drained(0)
}

func TestShutdownLetsRunningJobsFinish(t *testing.T) {
	r := strictRig(t)
	open := make(gate)
	e, result := r.jam(t.Context(), open)
	closed := make(chan error)
	go func() { closed <- e.Close() }()
	r.until("it is shutting down", func() bool { return e.State() == executor.ShuttingDown })
	close(open)
	check(receive(r, closed))
	equal(r, "matches ErrShutdown", errors.Is(receive(r, result), executor.ErrShutdown), true)

	other := r.executor()
	stop := r.consume(other, succeed)
	r.drained(0)
	stop()
	equal(r, "runs", e.Stats().Succeeded+other.Stats().Succeeded, 3)
}

func TestStoppingInFullFlowStrandsNothingAndRepeatsNothing(t *testing.T) {
	const jobs = 1000
	r := strictRig(t)
	r.publish(jobs)
	e := r.executor(executor.Fixed(4))
	for e.Stats().Succeeded < jobs {
		ctx, cancel := context.WithCancel(t.Context())
		next := min(e.Stats().Succeeded+200, jobs)
		result := r.start(ctx, e, natsexec.Handlers{"job": succeed})
		r.until("more are done", func() bool { return e.Stats().Succeeded >= next })
		cancel()
		check(receive(r, result))
	}
	r.drained(0)
	equal(r, "runs", e.Stats().Succeeded, jobs)
}

func TestPullInFlightSurvivesAServerRestart(t *testing.T) {
	r := strictRig(t)
	r.consume(r.executor(), succeed)
	r.until("a pull is waiting", func() bool { return r.state().NumWaiting > 0 })
	r.restartServer()
	r.publish(5)
	r.drained(0)
}

func TestStopDoesNotWaitForAServerThatIsAway(t *testing.T) {
	r := strictRig(t)
	stop := r.consume(r.executor(), succeed)
	r.until("a pull is waiting", func() bool { return r.state().NumWaiting > 0 })
	r.server.Stop()
	stop() // checks that Consume returns nil
}

func TestConsumeEndsWhenThereIsNothingToConsumeFrom(t *testing.T) {
	r := parallelRig(t)
	started := func() <-chan error {
		result := r.start(t.Context(), r.executor(), natsexec.Handlers{"job": succeed})
		r.until("a pull is waiting", func() bool { return r.state().NumWaiting > 0 })
		return result
	}
	result := started()
	check(r.js.DeleteStream(t.Context(), jobsStream))
	r.wantError(receive(r, result), "not found")

	r.q = r.open()
	result = started()
	r.js.Conn().Close()
	equal(r, "matches ErrConnectionClosed", errors.Is(receive(r, result), nats.ErrConnectionClosed), true)
}

func TestNoGoroutineIsLeft(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, before) })
	r := newRig(t)
	r.publish(20)
	r.consume(r.executor(), succeed)
	r.drained(0)
}
