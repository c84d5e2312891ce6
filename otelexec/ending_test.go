package otelexec_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// hangWithOwnError is like a driver that has an error of its own for a context that has ended.
func hangWithOwnError(ctx context.Context) error {
	<-ctx.Done()
	return errBroken
}

func TestOnlyWorkThatWasWantedAndFailedIsAnError(t *testing.T) {
	returns := func(err error) executor.Task { return func(context.Context) error { return err } }
	const never = time.Hour
	for name, c := range map[string]struct {
		task             executor.Task
		cancel, deadline time.Duration
		blamed           string
		status           codes.Code
	}{
		"cancelled":                   {hang, time.Second, never, "caller", codes.Unset},
		"cancelled, with own error":   {hangWithOwnError, time.Second, never, "caller", codes.Unset},
		"bad request":                 {returns(executor.Blame(executor.Client, errBroken)), never, never, "client", codes.Unset},
		"deadline":                    {hang, never, time.Millisecond, "caller", codes.Error},
		"deadline, with own error":    {hangWithOwnError, never, time.Millisecond, "caller", codes.Error},
		"asked for the impossible":    {returns(executor.Blame(executor.Caller, errBroken)), never, never, "caller", codes.Error},
		"timeout":                     {hang, never, never, "dependency", codes.Error},
		"cancelled by something else": {returns(context.Canceled), never, never, "caller", codes.Error},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			e := newPool(t, r.layer(), executor.WithMiddleware(policies.Timeout(time.Minute)))
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			defer cancel()
			defer time.AfterFunc(c.cancel, cancel).Stop()
			_ = e.Do(ctx, c.task)

			equal(t, name+": status", r.span("pool").Status().Code, c.status)
			equal(t, name+": party", text(r.span("pool").Attributes())["penstock.job.blamed"], c.blamed)
			equal(t, name+": errors", r.collect().sum("penstock.job.errors", "penstock.job.blamed", c.blamed), 1)
		})
	}
}

func TestAJobCancelledThroughItsFutureIsNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		loser, err := executor.Submit(t.Context(), newPool(t, r.layer()), func(ctx context.Context) (int, error) { return 0, hangWithOwnError(ctx) })
		must(t, err)
		synctest.Wait()
		loser.Cancel()
		synctest.Wait()
		equal(t, "status", r.span("pool").Status().Code, codes.Unset)
	})
}

func TestTheSpanSaysWhoAnsweredAndWhatTheLayersSet(t *testing.T) {
	r := newRig(t)
	e := newPool(t, r.layer(), executor.WithMiddleware(executor.Middleware{
		Name: "memo",
		Admit: func(ctx context.Context, job executor.Job) (context.Context, error) {
			job.SetPriority(7)
			job.SetTenant("acme")
			if job.Name == "known" {
				executor.Answer(job, struct{}{})
			}
			return ctx, nil
		},
		Recover: func(_ context.Context, job executor.Job, err error) error {
			if errors.Is(err, errBroken) && executor.Answer(job, struct{}{}) {
				return nil
			}
			return err
		},
	}))
	for _, name := range []string{"known", "recovered"} {
		must(t, e.Do(t.Context(), fail, executor.Named(name), executor.Priority(1), executor.Tenant("guest")))
		attrs := text(r.span(name).Attributes())
		for key, want := range map[string]string{"answered_by": "memo", "outcome": "succeeded", "priority": "7", "tenant": "acme"} {
			equal(t, name+": "+key, attrs["penstock.job."+key], want)
		}
		equal(t, name+": status", r.span(name).Status().Code, codes.Unset)
	}
	got := r.collect()
	equal(t, "answers", got.sum("penstock.job.answered", "penstock.job.answered_by", "memo"), 2)
	equal(t, "runs of a job that never ran", got.sum("penstock.job.run.duration", "penstock.job.name", "known"), 0)
}

func TestParkedJobsAndTheirTimeAreMeasured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		e := newPool(t, r.layer(), executor.Fixed(2))
		for _, name := range []string{"first", "second", "third"} {
			must(t, e.Execute(t.Context(), func(ctx context.Context) error {
				executor.Park(ctx, func() { time.Sleep(3 * time.Second) })
				return nil
			}, executor.Named(name)))
		}
		time.Sleep(2 * time.Second)
		parked := e.Stats().Parked
		equal(t, "some are parked", parked > 0, true)
		equal(t, "gauge", r.collect().sum("penstock.job.parked"), float64(parked))
		must(t, e.Close())

		equal(t, "time", r.collect().find("penstock.job.park.duration", "penstock.job.name", "first")[0].histogram.Sum, 3)
		equal(t, "on the span", text(r.span("first").Attributes())["penstock.job.parked_seconds"], "3")
	})
}

func TestTwoBulkheadsBothShow(t *testing.T) {
	r := newRig(t)
	newPool(t, r.layer(), executor.WithMiddleware(policies.Bulkhead(3), policies.Bulkhead(5)))
	for layer, want := range map[string]float64{"bulkhead": 3, "bulkhead#2": 5} {
		equal(t, layer, r.collect().sum("penstock.middleware.gauge", "penstock.middleware.name", layer, "penstock.gauge.name", "bulkhead.limit"), want)
	}
}

func TestEachRunOfARepeatingScheduleHasItsOwnTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		e := newPool(t, r.layer())
		ctx, request := r.request()
		_, rateErr := e.AtFixedRate(ctx, 0, time.Second, succeed, executor.Named("repeated"))
		_, delayErr := e.AtFixedDelay(ctx, 0, time.Second, succeed, executor.Named("repeated"))
		_, onceErr := e.After(ctx, time.Second, succeed, executor.Named("once"))
		must(t, errors.Join(rateErr, delayErr, onceErr))
		time.Sleep(2500 * time.Millisecond)

		traces := map[trace.TraceID]bool{}
		for _, run := range r.named("repeated") {
			traces[run.SpanContext().TraceID()] = true
			equal(t, "link", run.Links()[0].SpanContext.SpanID(), request.SpanContext().SpanID())
		}
		equal(t, "traces", len(traces), 6)
		equal(t, "parent of a single run", r.span("once").Parent().SpanID(), request.SpanContext().SpanID())
	})
}
