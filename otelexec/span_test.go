package otelexec_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec"
)

func TestEveryEndingHasOneSpanUnderTheSubmitter(t *testing.T) {
	r := newRig(t)
	e := newPool(t, r.layer(), executor.WithQueueCapacity(1))
	ctx, request := r.request()
	endEveryWay(t, ctx, e)
	request.End()
	must(t, e.Close())

	equal(t, "spans ended", len(r.spans.Ended()), len(r.spans.Started()))
	for name, want := range map[string]struct {
		outcome, errorType, blamed string
		status                     codes.Code
	}{
		"succeeds":    {"succeeded", "", "", codes.Unset},
		"fails":       {"failed", "_OTHER", "dependency", codes.Error},
		"panics":      {"panicked", "panic", "dependency", codes.Error},
		"exits":       {"panicked", "panic", "dependency", codes.Error},
		"is refused":  {"rejected", "saturated", "nobody", codes.Error},
		"is shed":     {"dropped", "shed", "nobody", codes.Error},
		"is canceled": {"canceled", "canceled", "caller", codes.Unset},
	} {
		span := r.span(name)
		attrs := map[string]string{"penstock.executor.name": "pool", "penstock.job.name": name, "penstock.job.outcome": want.outcome}
		if want.errorType != "" {
			attrs["error.type"], attrs["penstock.job.blamed"] = want.errorType, want.blamed
		}
		if got := text(span.Attributes()); !maps.Equal(got, attrs) {
			t.Errorf("%s: got %v, want %v", name, got, attrs)
		}
		equal(t, name+": status", span.Status().Code, want.status)
		equal(t, name+": parent", span.Parent().SpanID(), request.SpanContext().SpanID())
		equal(t, name+": scope", span.InstrumentationScope().Name, otelexec.ScopeName)
	}
	equal(t, "message", r.span("fails").Status().Description, "broken")
}

func TestTheWaitIsAChildSpanOnlyIfTheJobWaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		e := newPool(t, r.layer())
		sleep := func(d time.Duration) executor.Task {
			return func(context.Context) error { time.Sleep(d); return nil }
		}
		start := time.Now()
		must(t, e.Execute(t.Context(), sleep(3*time.Second), executor.Named("first")))
		must(t, e.Do(t.Context(), sleep(2*time.Second), executor.Named("second")))

		job, queued := r.span("second"), r.span("queued")
		equal(t, "parent", queued.Parent().SpanID(), job.SpanContext().SpanID())
		equal(t, "job's start", job.StartTime().Sub(start), 0)
		equal(t, "wait's start", queued.StartTime().Sub(start), 0)
		equal(t, "wait's end", queued.EndTime().Sub(start), 3*time.Second)
		equal(t, "job's end", job.EndTime().Sub(start), 5*time.Second)
	})
}

func TestAPanicCarriesItsStack(t *testing.T) {
	r := newRig(t)
	_ = newPool(t, r.layer()).Do(t.Context(), explode)

	events := r.span("pool").Events()
	if len(events) != 1 || events[0].Name != "exception" {
		t.Fatalf("got events %v, want one exception", events)
	}
	attrs := text(events[0].Attributes)
	equal(t, "type", attrs["exception.type"], "string")
	equal(t, "message", attrs["exception.message"], "boom")
	equal(t, "stack names the task", strings.Contains(attrs["exception.stacktrace"], "otelexec_test.explode"), true)
}

type codedError string

func (c codedError) Error() string     { return "coded" }
func (c codedError) ErrorType() string { return string(c) }

func TestErrorTypeLooksThroughWrappers(t *testing.T) {
	for want, err := range map[string]error{
		"out_of_stock":             fmt.Errorf("reserving: %w", codedError("out_of_stock")),
		"saturated":                executor.ErrSaturated,
		"deadline_exceeded":        fmt.Errorf("calling: %w", context.DeadlineExceeded),
		"canceled":                 errors.Join(errBroken, context.Canceled),
		"*fs.PathError":            executor.Permanent(fmt.Errorf("loading: %w", &fs.PathError{Err: errBroken})),
		"otelexec_test.codedError": codedError(""),
		"_OTHER":                   executor.RetryLater(errBroken, time.Second),
	} {
		r := newRig(t)
		wantError(t, newPool(t, r.layer()).Do(t.Context(), func(context.Context) error { return err }), err)
		equal(t, err.Error(), text(r.span("pool").Attributes())["error.type"], want)
	}
}

func TestTextIsClippedAndValid(t *testing.T) {
	r := newRig(t)
	long := "\xff" + strings.Repeat("é", 2000)
	var recurse func(int) error
	recurse = func(depth int) error {
		if depth == 0 {
			panic(long)
		}
		return recurse(depth - 1)
	}
	_ = newPool(t, r.layer()).Do(t.Context(), func(context.Context) error { return recurse(80) },
		executor.Named(long), executor.Tenant(long))

	span := r.spans.Ended()[0]
	attrs, event := text(span.Attributes()), text(span.Events()[0].Attributes)
	for _, c := range []struct {
		text  string
		limit int
	}{
		{span.Name(), 256}, {attrs["penstock.job.name"], 256}, {attrs["penstock.job.tenant"], 256},
		{span.Status().Description, 1024}, {event["exception.message"], 1024}, {event["exception.stacktrace"], 4096},
	} {
		if len(c.text) != c.limit || !utf8.ValidString(c.text) {
			t.Errorf("%.20q has %d bytes, want %d of valid UTF-8", c.text, len(c.text), c.limit)
		}
	}
}

func TestAnUnsampledJobIsStillMeteredAndPropagated(t *testing.T) {
	r := newRig(t, sdktrace.WithSampler(sdktrace.NeverSample()))
	e := newPool(t, r.layer())
	ctx, request := r.request()
	must(t, e.Do(ctx, func(ctx context.Context) error {
		equal(t, "trace", trace.SpanContextFromContext(ctx).TraceID(), request.SpanContext().TraceID())
		return nil
	}))
	equal(t, "spans", len(r.spans.Started()), 0)
	equal(t, "runs", r.collect().sum("penstock.job.run.duration"), 1)
}

func TestWithTracingOffTheSubmittersSpanIsLeftAlone(t *testing.T) {
	r := newRig(t)
	e := newPool(t, r.layer(otelexec.WithTracerProvider(noop.NewTracerProvider())))
	ctx, request := r.request()
	wantError(t, e.Do(ctx, fail), errBroken)
	equal(t, "the request's span goes on", request.IsRecording(), true)
	equal(t, "its attributes", len(r.spans.Started()[0].Attributes()), 0)
	equal(t, "errors", r.collect().sum("penstock.job.errors"), 1)
}
