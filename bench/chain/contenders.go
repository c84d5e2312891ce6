//nolint:bodyclose // the responses here are type arguments
package main

import (
	"context"
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/priority"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	"github.com/penstock-go/penstock/policies"
)

// A contender wraps one service's handler and its client, until ctx ends. Only the first service is
// told which requests are urgent.
type contender struct {
	name   string
	server func(ctx context.Context, h http.Handler, first bool) http.Handler
	client func(ctx context.Context, base http.RoundTripper) http.RoundTripper
}

var contenders = []contender{
	{"Penstock", penstockServer, penstockClient},
	{"failsafe-go, defaults", failsafeServer(limiter), failsafeClient},
	{"failsafe-go, quick windows", failsafeServer(quickLimiter), failsafeClient},
	{"bare, with no retries",
		func(_ context.Context, h http.Handler, _ bool) http.Handler { return h },
		func(_ context.Context, base http.RoundTripper) http.RoundTripper { return base }},
}

func pool(ctx context.Context, layers ...executor.Middleware) *executor.Executor {
	e := must(executor.New(executor.WithMiddleware(layers...)))
	context.AfterFunc(ctx, func() { _ = e.Close() })
	return e
}

func penstockServer(ctx context.Context, h http.Handler, first bool) http.Handler {
	if !first {
		return httpexec.Middleware(pool(ctx), httpexec.WithPropagation())(h)
	}
	return httpexec.Middleware(pool(ctx), httpexec.WithPriority(func(r *http.Request) int {
		if isUrgent(r) {
			return 1
		}
		return 0
	}))(h)
}

func penstockClient(ctx context.Context, base http.RoundTripper) http.RoundTripper {
	return httpexec.Transport(pool(ctx, policies.Retry(3)), base, httpexec.WithPropagation())
}

type limiterBuilder = adaptivelimiter.Builder[*http.Response]

func limiter() limiterBuilder {
	return adaptivelimiter.NewBuilder[*http.Response]().WithQueueing(2, 3)
}

func quickLimiter() limiterBuilder {
	return limiter().WithRecentWindow(100*time.Millisecond, time.Second, 10).WithRecentQuantile(0.5).WithBaselineWindow(50)
}

func failsafeServer(builder func() limiterBuilder) func(context.Context, http.Handler, bool) http.Handler {
	return func(ctx context.Context, h http.Handler, first bool) http.Handler {
		prioritizer := adaptivelimiter.NewPrioritizer()
		prioritizer.ScheduleCalibrations(ctx, 100*time.Millisecond)
		limited := failsafe.With[*http.Response](builder().BuildPrioritized(prioritizer))
		return failsafehttp.NewHandlerWithLevel(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if first {
				level := priority.Low
				if isUrgent(r) {
					level = priority.High
				}
				r = r.WithContext(priority.ContextWithLevel(r.Context(), level.RandomLevel()))
			}
			// Its limiter sees the level only in its executor's context.
			failsafehttp.NewHandlerWithExecutor(h, limited.WithContext(r.Context())).ServeHTTP(w, r)
		}), true)
	}
}

func failsafeClient(_ context.Context, base http.RoundTripper) http.RoundTripper {
	retry := failsafehttp.NewRetryPolicyBuilder().WithMaxAttempts(3).WithBudget(budget.New()).
		WithBackoff(100*time.Millisecond, 10*time.Second).WithJitterFactor(0.5).ReturnLastFailure().Build()
	return failsafehttp.NewRoundTripper(failsafehttp.NewRoundTripperWithLevel(base), retry)
}
