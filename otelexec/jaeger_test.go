//go:build jaeger

package otelexec_test

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/jaegertest"
	"github.com/penstock-go/penstock/otelexec"
	"github.com/penstock-go/penstock/otelexec/otelsetup"
	"github.com/penstock-go/penstock/policies"
)

type jaegerCase struct {
	name    string
	opts    []executor.Option
	request func(*testing.T, context.Context, *executor.Executor)
	want    string // the outline below the request's span
	check   func(t *testing.T, job *jaegertest.Span)
}

func jaegerCases() []jaegerCase {
	work := executor.Named("work")
	const heldFor = 20 * time.Millisecond
	return []jaegerCase{{
		name: "success",
		request: func(t *testing.T, ctx context.Context, e *executor.Executor) {
			must(t, e.Do(ctx, func(ctx context.Context) error { return e.Do(ctx, succeed, executor.Named("step")) }, work))
		},
		opts:  []executor.Option{executor.Fixed(2)},
		want:  "  shop: work [pool] [succeeded]\n    shop: step [pool] [succeeded]\n",
		check: func(t *testing.T, job *jaegertest.Span) { equal(t, "failed", job.Failed, false) },
	}, {
		name: "queued",
		request: func(t *testing.T, ctx context.Context, e *executor.Executor) {
			release := occupy(t, e)
			go func() {
				for e.Stats().Queued == 0 {
					runtime.Gosched()
				}
				time.AfterFunc(heldFor, release)
			}()
			must(t, e.Do(ctx, succeed, work))
		},
		want: "  shop: work [pool] [succeeded]\n    shop: queued\n",
		check: func(t *testing.T, job *jaegertest.Span) {
			bar := job.Find("queued")
			equal(t, "the bar covers the wait", bar.End.Sub(bar.Start) >= heldFor, true)
		},
	}, {
		name: "refusal",
		opts: []executor.Option{executor.WithQueueCapacity(0)},
		request: func(t *testing.T, ctx context.Context, e *executor.Executor) {
			defer occupy(t, e)()
			wantError(t, e.Do(ctx, succeed, work), executor.ErrSaturated)
		},
		want:  "  shop: work [pool] [rejected] [saturated]\n",
		check: func(t *testing.T, job *jaegertest.Span) { equal(t, "failed", job.Failed, true) },
	}, {
		name: "open breaker",
		opts: []executor.Option{executor.WithMiddleware(touchyBreaker())},
		request: func(t *testing.T, ctx context.Context, e *executor.Executor) {
			wantError(t, e.Do(ctx, fail, work), errBroken)
			wantError(t, e.Do(ctx, succeed, work), policies.ErrCircuitOpen)
		},
		want:  "  shop: work [pool] [failed] [_OTHER]\n  shop: work [pool] [rejected] [circuit_open]\n",
		check: func(t *testing.T, job *jaegertest.Span) { equal(t, "message", job.Message, "broken") },
	}, {
		name:    "panic",
		request: func(_ *testing.T, ctx context.Context, e *executor.Executor) { _ = e.Do(ctx, explode, work) },
		want:    "  shop: work [pool] [panicked] [panic]\n",
		check: func(t *testing.T, job *jaegertest.Span) {
			stack := job.Events["exception"]["exception.stacktrace"]
			equal(t, "the stack names the task", strings.Contains(stack, "otelexec_test.explode"), true)
		},
	}}
}

func TestJaegerHasTheRightTreeOnceTheExecutorHasTerminated(t *testing.T) {
	jaeger := jaegertest.Start(t)
	for _, protocol := range []jaegertest.Protocol{jaegertest.HTTP, jaegertest.GRPC} {
		for _, c := range jaegerCases() {
			t.Run(string(protocol)+"/"+c.name, func(t *testing.T) {
				jaeger.SetEnv(t, protocol)
				telemetry, err := otelsetup.Start(t.Context(), "shop")
				must(t, err)
				defer func() { must(t, telemetry.Close()) }()
				e := newPool(t, otelexec.New(), c.opts...)

				ctx, request := telemetry.TracerProvider.Tracer("test").Start(t.Context(), "request")
				c.request(t, ctx, e)
				request.End()
				must(t, e.Close())

				root := jaeger.Trace(t, request.SpanContext().TraceID().String())
				equal(t, "tree", root.Outline("penstock.executor.name", "penstock.job.outcome", "error.type"), "shop: request\n"+c.want)
				if !t.Failed() {
					c.check(t, root.Find("work"))
				}
			})
		}
	}
}
