package otelexec_test

import (
	"context"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec"
)

func TestAFilteredJobCountsOnlyInTheTotals(t *testing.T) {
	r := newRig(t)
	e := newPool(t, r.layer(otelexec.WithFilter(func(job executor.Job) bool { return job.Name != "probe" })))
	ctx, request := r.request()
	must(t, e.Do(ctx, succeed, executor.Named("probe")))
	must(t, e.Do(ctx, succeed, executor.Named("work")))

	equal(t, "the request's span goes on", request.IsRecording(), true)
	equal(t, "spans of the probe", len(r.named("probe")), 0)
	equal(t, "spans of the work", len(r.named("work")), 1)
	got := r.collect()
	equal(t, "runs", got.sum("penstock.job.run.duration"), 1)
	equal(t, "ended", got.sum("penstock.job.ended"), 2)
}

func TestSpansAreNamedByTheOptionThenTheJobThenTheExecutor(t *testing.T) {
	r := newRig(t)
	e := newPool(t, r.layer(otelexec.WithSpanName(func(job executor.Job) string { return job.Tenant })))
	must(t, e.Do(t.Context(), succeed, executor.Named("job"), executor.Tenant("option")))
	must(t, e.Do(t.Context(), succeed, executor.Named("job")))
	must(t, e.Do(t.Context(), succeed))
	for i, want := range []string{"option", "job", "pool"} {
		equal(t, "name", r.spans.Ended()[i].Name(), want)
	}
}

func TestFixedAttributesGoEverywhereAndAJobsOwnOnlyOnItsSpan(t *testing.T) {
	r := newRig(t)
	e := newPool(t, r.layer(
		otelexec.WithAttributes(attribute.String("zone", "north")),
		otelexec.WithSpanAttributes(func(_ context.Context, job executor.Job) []attribute.KeyValue {
			return []attribute.KeyValue{attribute.Int("order", job.Payload.(int))}
		})))
	wantError(t, e.Do(t.Context(), fail, executor.Payload(7), executor.Tenant("acme"), executor.Priority(-2)), errBroken)

	attrs := text(r.span("pool").Attributes())
	for key, want := range map[string]string{"zone": "north", "order": "7", "penstock.job.tenant": "acme", "penstock.job.priority": "-2"} {
		equal(t, key, attrs[key], want)
	}
	for _, p := range r.collect() {
		if p.attrs["zone"] != "north" || p.attrs["order"] != "" || p.attrs["penstock.job.tenant"] != "" {
			t.Errorf("%s has the attributes %v", p.name, p.attrs)
		}
	}
}

func TestAPanickingOptionStillEndsTheSpan(t *testing.T) {
	r := newRig(t)
	var reported error
	e := newPool(t,
		r.layer(otelexec.WithSpanAttributes(func(context.Context, executor.Job) []attribute.KeyValue { panic("oops") })),
		executor.WithErrorHandler(func(_ context.Context, _ executor.Job, err error) { reported = err }))
	must(t, e.Do(t.Context(), succeed))
	equal(t, "outcome", text(r.span("pool").Attributes())["penstock.job.outcome"], "succeeded")
	equal(t, "reported", reported != nil, true)
}

func TestLinkedRootsAreForJobsThatNobodyWaitsFor(t *testing.T) {
	r := newRig(t)
	e := newPool(t, r.layer(otelexec.WithLinkedRoots()))
	ctx, request := r.request()
	must(t, e.Execute(ctx, succeed, executor.Named("background")))
	must(t, e.Execute(t.Context(), succeed, executor.Named("untraced")))
	must(t, e.Do(ctx, succeed, executor.Named("awaited")))
	schedule, err := e.After(ctx, 0, succeed, executor.Named("scheduled"))
	must(t, err)
	<-schedule.Done()
	must(t, e.Close())

	for _, name := range []string{"background", "scheduled"} {
		span := r.span(name)
		equal(t, name+" has a parent", span.Parent().IsValid(), false)
		if links := span.Links(); len(links) != 1 || !links[0].SpanContext.Equal(request.SpanContext()) {
			t.Errorf("%s has the links %v, want one to the request", name, links)
		}
	}
	equal(t, "links without a submitter's span", len(r.span("untraced").Links()), 0)
	equal(t, "parent of the awaited job", r.span("awaited").Parent().SpanID(), request.SpanContext().SpanID())
}

func TestANilSettingIsAnErrorThatNamesIt(t *testing.T) {
	for want, opt := range map[string]otelexec.Option{
		"option 1":           nil,
		"WithTracerProvider": otelexec.WithTracerProvider(nil),
		"WithMeterProvider":  otelexec.WithMeterProvider(nil),
		"WithFilter":         otelexec.WithFilter(nil),
		"WithSpanName":       otelexec.WithSpanName(nil),
		"WithSpanAttributes": otelexec.WithSpanAttributes(nil),
	} {
		_, err := executor.New(executor.WithMiddleware(otelexec.New(opt)))
		if err == nil || !strings.Contains(err.Error(), want+" is nil") {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}
