package natsexec_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
	"github.com/penstock-go/penstock/policies"
)

// hang returns once the only job is in a handler that ignores its timeout until release is called.
func (r *rig) hang() (release func()) {
	r.publish(1)
	running, open := make(gate), make(gate)
	r.consume(r.executor(executor.Single(), executor.WithMiddleware(policies.Timeout(time.Millisecond))), func(context.Context, natsexec.Message) error {
		close(running)
		return open.task(r.Context())
	})
	receive(r, running)
	return func() { close(open) }
}

func TestJobWhoseHandlerIgnoresItsTimeoutGoesElsewhere(t *testing.T) {
	r := parallelRig(t, natsexec.WithAckWait(3*time.Second))
	began := time.Now()
	r.hang()
	handler, seen := collect()
	r.consume(r.executor(), handler)
	equal(r, "Failures", receive(r, seen).Failures, 1)
	equal(r, "before the ack wait", time.Since(began) < 3*time.Second, false)
	r.wantError(errors.New(r.log.String()), `job hangs, and keeps its Worker" queue=test job=job`)
	r.drained(0)
}

func TestJobThatHangsEverywhereDies(t *testing.T) {
	r := parallelRig(t, natsexec.WithAckWait(time.Second), natsexec.WithMaxFailures(1))
	r.hang()
	r.wantError(errors.New(r.letter().Header.Get("Penstock-Dead-Error")), "did not return")
}

func TestLateSuccessOfAHungJobStillCounts(t *testing.T) {
	r := parallelRig(t, natsexec.WithAckWait(time.Second), natsexec.WithBackoff(time.Hour, time.Hour))
	release := r.hang()
	r.until("it is given up", func() bool { return r.log.count("job failed") == 1 })
	release()
	r.drained(0)
}
