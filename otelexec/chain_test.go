package otelexec_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sony/gobreaker/v2"
	"go.opentelemetry.io/otel/baggage"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/jaegertest"
	"github.com/penstock-go/penstock/middlewaretest"
	"github.com/penstock-go/penstock/otelexec"
	"github.com/penstock-go/penstock/policies"
)

func touchyBreaker() executor.Middleware {
	return policies.CircuitBreaker(gobreaker.Settings{ReadyToTrip: func(gobreaker.Counts) bool { return true }})
}

func TestEverySpanThatStartsEnds(t *testing.T) {
	jaegertest.ClearEnv(t)
	var spans *tracetest.SpanRecorder
	middlewaretest.Check(t, func() executor.Middleware {
		spans = tracetest.NewSpanRecorder()
		return otelexec.New(
			otelexec.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))),
			otelexec.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))))
	}, middlewaretest.WithHeld(func(*executor.Executor) int { return len(spans.Started()) - len(spans.Ended()) }))
}

func TestAJobRunInItsCallerIsSeenLikeAnyOther(t *testing.T) {
	r := newRig(t)
	e := newPool(t, r.layer(), executor.WithQueueCapacity(0),
		executor.WithRejection(policies.CallerRuns()), executor.WithMiddleware(touchyBreaker()))
	occupy(t, e)
	ctx, request := r.request()
	must(t, e.Execute(ctx, explode, executor.Named("work")))

	span := r.span("work")
	equal(t, "parent", span.Parent().SpanID(), request.SpanContext().SpanID())
	equal(t, "outcome", text(span.Attributes())["penstock.job.outcome"], "panicked")
	equal(t, "last event", span.Events()[len(span.Events())-1].Name, "exception")
	wantError(t, e.Do(ctx, succeed, executor.Named("work")), policies.ErrCircuitOpen)
	got := r.collect()
	equal(t, "runs", got.sum("penstock.job.run.duration", "penstock.job.outcome", "panicked"), 1)
	equal(t, "ended", got.sum("penstock.job.ended", "penstock.job.outcome", "panicked"), 1)
	equal(t, "refusals", got.sum("penstock.job.errors", "error.type", "circuit_open"), 1)
	equal(t, "breaker", got.sum("penstock.middleware.gauge", "penstock.gauge.name", "breaker.state", "penstock.gauge.key", "work"), 2)
}

func TestSpanAndBaggageReachThePolicyAndEachAttemptButNotTheNextJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		type sighting struct {
			span trace.SpanID
			user string
		}
		look := func(ctx context.Context) sighting {
			return sighting{trace.SpanContextFromContext(ctx).SpanID(), baggage.FromContext(ctx).Member("user").Value()}
		}
		var seen []sighting
		var release func()
		e := newPool(t, r.layer(), executor.WithQueueCapacity(0), executor.WithMiddleware(policies.Retry(3)),
			executor.WithRejection(func(ctx context.Context, rejection *executor.Rejection) error {
				seen = append(seen, look(ctx))
				release()
				return rejection.Wait(ctx)
			}))
		release = occupy(t, e)

		ctx, _ := r.request()
		bag, err := baggage.Parse("user=7")
		must(t, err)
		retried, err := executor.Submit(baggage.ContextWithBaggage(ctx, bag), e, func(ctx context.Context) (int, error) {
			seen = append(seen, look(ctx))
			return 0, errBroken
		}, executor.Named("retried"))
		must(t, err)
		<-retried.Done()
		var next sighting
		must(t, e.Execute(t.Context(), func(ctx context.Context) error { next = look(ctx); return nil }, executor.Named("next")))
		must(t, e.Close())

		span := r.span("retried")
		if want := slices.Repeat([]sighting{{span.SpanContext().SpanID(), "7"}}, 1+3); !slices.Equal(seen, want) {
			t.Errorf("the policy and the attempts saw %v, want %v", seen, want)
		}
		equal(t, "attempts", text(span.Attributes())["penstock.job.attempts"], "3")
		equal(t, "the next job saw", next, sighting{span: r.span("next").SpanContext().SpanID()})
		equal(t, "the next job has a parent", r.span("next").Parent().IsValid(), false)
	})
}

func TestBackgroundWorkOutlivesItsRequestInTheSameTrace(t *testing.T) {
	r := newRig(t)
	e := newPool(t, r.layer())
	release := occupy(t, e)
	ctx, request := r.request()
	ctx, cancel := context.WithCancel(ctx)
	must(t, e.Execute(ctx, context.Context.Err, executor.Named("background")))
	request.End()
	cancel()
	release()
	must(t, e.Close())

	span := r.span("background")
	equal(t, "outcome", text(span.Attributes())["penstock.job.outcome"], "succeeded")
	equal(t, "is the request's child", span.Parent().Equal(request.SpanContext()), true)
}

func TestPrioritiesHoldWithTracingAndABreaker(t *testing.T) {
	r := newRig(t)
	e := newPool(t, r.layer(), executor.WithMiddleware(touchyBreaker()))
	release := occupy(t, e)
	var order []string
	for _, name := range []string{"0a", "2a", "1a", "2b", "0b", "1b"} {
		must(t, e.Execute(t.Context(), func(context.Context) error { order = append(order, name); return nil },
			executor.Named(name), executor.Priority(int(name[0]-'0'))))
	}
	release()
	must(t, e.Close())
	equal(t, "order", strings.Join(order, " "), "2a 2b 1a 1b 0a 0b")
	equal(t, "priority on the span", text(r.span("2b").Attributes())["penstock.job.priority"], "2")
}

func TestInnerLayersCannotLeakASpan(t *testing.T) {
	r := newRig(t)
	e := newPool(t, r.layer(), executor.WithMiddleware(executor.Middleware{
		Admit: func(ctx context.Context, job executor.Job) (context.Context, error) {
			switch job.Name {
			case "refused":
				return nil, errBroken
			case "panics in Admit":
				panic("boom")
			}
			ctx, span := r.tracers.Tracer("inner").Start(ctx, "inner")
			span.End()
			return ctx, nil
		},
		Done: func(context.Context, executor.Job, executor.Result) { panic("boom") },
	}))
	for name, want := range map[string]string{"refused": "rejected", "panics in Admit": "rejected", "panics in Done": "succeeded"} {
		_ = e.Do(t.Context(), succeed, executor.Named(name))
		equal(t, name, text(r.span(name).Attributes())["penstock.job.outcome"], want)
	}
	equal(t, "spans ended", len(r.spans.Ended()), len(r.spans.Started()))
}
