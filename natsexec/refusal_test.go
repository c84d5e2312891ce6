package natsexec_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
	"github.com/penstock-go/penstock/policies"
)

// In these tests a single failure would kill a job.
func strictRig(t *testing.T) *rig { return parallelRig(t, natsexec.WithMaxFailures(1)) }

func TestRefusalsNeverKillAJob(t *testing.T) {
	for name, layer := range map[string]executor.Middleware{
		"open breaker": policies.CircuitBreaker(gobreaker.Settings{Timeout: 30 * time.Millisecond, ReadyToTrip: func(gobreaker.Counts) bool { return true }}),
		"rate limit":   policies.RateLimit(rate.NewLimiter(50, 1)),
	} {
		t.Run(name, func(t *testing.T) {
			r := strictRig(t)
			e := r.executor(executor.Fixed(4), executor.WithMiddleware(layer))
			r.consume(e, succeed)
			for e.Stats().Rejected < 20 {
				_ = e.Execute(t.Context(), func(context.Context) error { return errBroken }, executor.Named("job"))
				r.publish(4)
				r.drained(0)
			}
		})
	}
}

func TestRefusalMetByTheHandlerIsNotAFailure(t *testing.T) {
	r := strictRig(t)
	r.publish(1)
	var runs atomic.Int64
	r.consume(r.executor(), func(_ context.Context, m natsexec.Message) error {
		equal(r, "Failures", m.Failures, 0)
		if runs.Add(1) <= 20 {
			return fmt.Errorf("calling the bank: %w", policies.ErrCircuitOpen)
		}
		return nil
	})
	r.drained(0)
	equal(r, "runs", runs.Load(), 21)
}

func TestBlameDecidesWhatCountsAsAFailure(t *testing.T) {
	r := strictRig(t)
	r.publish(1)
	var runs atomic.Int64
	r.consume(r.executor(), func(context.Context, natsexec.Message) error {
		if runs.Add(1) <= 5 {
			return executor.Blame(executor.Nobody, errBroken)
		}
		return executor.Blame(executor.Caller, errBroken) // a job that asks for the impossible must end
	})
	r.drained(1)
	equal(r, "runs", runs.Load(), 6)
}

func TestJobThatIsAlwaysRefusedShowsItsAge(t *testing.T) {
	r := strictRig(t)
	r.publish(1)
	began := time.Now()
	r.consume(r.executor(), func(context.Context, natsexec.Message) error { return policies.ErrCircuitOpen })
	r.until("it is refused often", func() bool { return r.deliveries() > 50 })
	r.wantError(errors.New(r.log.String()), `keeps being refused" queue=test job=job age=`)
	r.wantFewLogged("keeps being refused", began)
	if least, got := time.Since(began), must(r.q.Stats(t.Context())).OldestAge; got < least {
		t.Errorf("its age is %v, want at least %v", got, least)
	}
}

// wantFewLogged checks that lasting trouble is logged, and then only every ten seconds.
func (r *rig) wantFewLogged(text string, since time.Time) {
	r.Helper()
	if n := r.log.count(text); n < 1 || n > 1+int(time.Since(since)/(10*time.Second)) {
		r.Errorf("%q was logged %d times", text, n)
	}
}

func TestRefusingExecutorSlowsFetching(t *testing.T) {
	const refusals, workers = 200, 4
	r := strictRig(t)
	r.publish(refusals)
	e := r.executor(executor.Fixed(workers), executor.WithMiddleware(executor.Middleware{
		Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) { return ctx, errBroken },
	}))
	began := time.Now()
	r.consume(e, succeed)
	r.until("many are refused", func() bool { return e.Stats().Rejected >= refusals })
	// A lower bound, which a slow machine can only help to meet.
	if took, least := time.Since(began), (refusals-2*workers)*2*time.Millisecond; took < least {
		t.Errorf("%d refusals took %v, want at least %v", refusals, took, least)
	}
	equal(r, "dead letters", r.count(deadStream), 0)
}

func TestNoRejectionPolicyLosesAJob(t *testing.T) {
	for name, policy := range map[string]executor.RejectionPolicy{
		"Abort": policies.Abort(), "Block": policies.Block(), "BlockFor": policies.BlockFor(time.Millisecond),
		"CallerRuns": policies.CallerRuns(), "Discard": policies.Discard(), "DiscardOldest": policies.DiscardOldest(),
		"Handled": func(_ context.Context, r *executor.Rejection) error { return r.Handled() },
	} {
		t.Run(name, func(t *testing.T) {
			const jobs = 8
			r := strictRig(t)
			r.publish(jobs)
			// The consumer fetches for eight Workers, and by the time its jobs are placed there is one.
			var admitted, saturated atomic.Int64
			shrunk, open := make(gate), make(gate)
			e := r.executor(executor.Fixed(jobs),
				executor.WithMiddleware(executor.Middleware{Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) {
					admitted.Add(1)
					return ctx, shrunk.task(ctx)
				}}),
				executor.WithRejection(func(ctx context.Context, rejection *executor.Rejection) error {
					saturated.Add(1)
					return policy(ctx, rejection)
				}))
			r.consume(e, open.handle)
			r.until("all are fetched", func() bool { return admitted.Load() == jobs })
			check(e.SetLimits(executor.Limits{Core: 1, Max: 1, Queue: 1}))
			close(shrunk)
			r.until("the policy is asked", func() bool { return saturated.Load() > 0 })
			close(open)
			r.drained(0)
			equal(r, "succeeded", e.Stats().Succeeded, jobs)
		})
	}
}
