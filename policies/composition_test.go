package policies_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec"
	"github.com/penstock-go/penstock/policies"
)

var recommended = []string{"tracing", "rate", "retry", "breaker", "timeout"}

// stack builds the named layers: 3 jobs an hour, 3 attempts, open at 2 failures, 1 s a run.
func stack(order []string) (layers []executor.Middleware, spans *tracetest.SpanRecorder) {
	provider, spans := newTracing()
	byName := map[string]executor.Middleware{
		"tracing": otelexec.New(otelexec.WithTracerProvider(provider)),
		"rate":    policies.RateLimit(rate.NewLimiter(rate.Every(20*time.Minute), 3)),
		"retry":   policies.Retry(3, atOnce),
		"breaker": policies.CircuitBreaker(tripsAt(2)),
		"timeout": policies.Timeout(time.Second),
	}
	for _, name := range order {
		layers = append(layers, byName[name])
	}
	return layers, spans
}

// An ending is what became of one job.
type ending struct {
	runs   int
	errors string // the policies' errors that it matches
	events string // on its span
}

// hang runs four jobs whose dependency never answers.
func hang(t *testing.T, order ...string) (endings []ending) {
	layers, spans := stack(order)
	r := with(t, layers...)
	for range 4 {
		var e ending
		spans.Reset()
		err := r.Do(t.Context(), counting(&e.runs, working(time.Hour)))
		for _, known := range []error{policies.ErrTimeout, policies.ErrCircuitOpen, policies.ErrRateLimited} {
			if errors.Is(err, known) {
				e.errors = strings.TrimSpace(e.errors + " " + known.(interface{ ErrorType() string }).ErrorType())
			}
		}
		wantEqual(t, "not started", executor.NotStarted(err), e.runs == 0)
		for _, span := range spans.Ended() {
			e.events += strings.Join(eventNames(span), " ")
		}
		endings = append(endings, e)
	}
	return endings
}

func TestRecommendedOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wantSlice(t, "endings", hang(t, recommended...),
			ending{2, "timeout circuit_open", "timeout retry timeout breaker.state_change retry breaker.refused retry.gave_up"},
			ending{0, "circuit_open", "breaker.refused"},
			ending{0, "circuit_open", "breaker.refused"},
			ending{0, "rate_limited", "rate_limit.refused"})
	})
}

func TestEachPairReversed(t *testing.T) {
	timedOut, exhausted := ending{1, "timeout", ""}, ending{3, "timeout", ""}
	open, limited := ending{0, "circuit_open", ""}, ending{0, "rate_limited", ""}
	for _, c := range []struct {
		outer, inner     string
		inOrder, swapped []ending
	}{
		// A token pays for a job, or inside Retry for an attempt.
		{"rate", "retry", []ending{exhausted, exhausted, exhausted, limited}, []ending{exhausted, limited, limited, limited}},
		// Jobs that the breaker refuses use up tokens, unless it is outside.
		{"rate", "breaker", []ending{timedOut, timedOut, open, limited}, []ending{timedOut, timedOut, open, open}},
		{"rate", "timeout", []ending{timedOut, timedOut, timedOut, limited}, []ending{timedOut, timedOut, timedOut, limited}},
		// Outside, the breaker counts jobs and cannot stop their retries.
		{"retry", "breaker", []ending{{2, "timeout circuit_open", ""}, open, open, open}, []ending{exhausted, exhausted, open, open}},
		// Outside, the timeout is for all attempts together.
		{"retry", "timeout", []ending{exhausted, exhausted, exhausted, exhausted}, []ending{timedOut, timedOut, timedOut, timedOut}},
		{"breaker", "timeout", []ending{timedOut, timedOut, open, open}, []ending{timedOut, timedOut, open, open}},
	} {
		t.Run(c.inner+" outside "+c.outer, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var rest []string
				if c.inner != "timeout" {
					rest = []string{"timeout"}
				}
				wantSlice(t, "in order", hang(t, append([]string{c.outer, c.inner}, rest...)...), c.inOrder...)
				wantSlice(t, "swapped", hang(t, append([]string{c.inner, c.outer}, rest...)...), c.swapped...)
			})
		})
	}
}

func TestALayerOutsideTracingKeepsItsResultButLosesEvents(t *testing.T) {
	for outer, lost := range map[string][]string{"rate": {"rate_limit.refused"}, "retry": nil, "breaker": {"breaker.refused"}, "timeout": nil} {
		t.Run(outer, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				order := slices.Compact([]string{outer, "timeout"})
				want := hang(t, append([]string{"tracing"}, order...)...)
				for i := range want {
					if slices.Contains(lost, want[i].events) {
						want[i].events = ""
					}
				}
				wantSlice(t, "endings", hang(t, slices.Insert(order, 1, "tracing")...), want...)
			})
		})
	}
}

func TestARateLimitsWaitIsNoPartOfTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Timeout(time.Millisecond), policies.RateLimit(rate.NewLimiter(1, 1), policies.WithMaxWait(time.Minute)))
		_, _ = r.expect(nil, succeed), r.expect(nil, succeed)
	})
}

func TestABreakerInsideTimeoutSeesOnlyTheTasksOwnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := tripsAt(1)
		s.IsExcluded = func(err error) bool { return errors.Is(err, policies.ErrTimeout) }
		for state, r := range map[string]rig{
			"closed": with(t, policies.CircuitBreaker(s), policies.Timeout(time.Second)),
			"open":   with(t, policies.Timeout(time.Second), policies.CircuitBreaker(s)),
		} {
			_ = r.expect(policies.ErrTimeout, working(time.Hour))
			r.wantState(state)
		}
	})
}

func TestACallerRunJobPassesThroughTheWholeStackWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		layers, spans := stack(recommended)
		r := saturated(t, 0, policies.CallerRuns(), layers...)
		bag, _ := baggage.Parse("plan=gold")
		runs := 0
		wantIs(t, r.Execute(baggage.ContextWithBaggage(t.Context(), bag), func(ctx context.Context) error {
			wantEqual(t, "baggage", baggage.FromContext(ctx).String(), "plan=gold")
			wantEqual(t, "has a span", trace.SpanFromContext(ctx).IsRecording(), true)
			if runs++; runs == 2 {
				panic(errBoom)
			}
			return errBoom
		}), nil)
		wantEqual(t, "panics", r.Stats().Panicked, 1)
		wantSlice(t, "events", eventNames(spans.Ended()[0]), "retry", "breaker.state_change")
		_ = r.expect(policies.ErrCircuitOpen, succeed) // no way around an open breaker
	})
}

func TestPrioritiesSurviveTracingAndABreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		layers, _ := stack([]string{"tracing", "breaker"})
		r := newRig(t, executor.Single(), executor.WithMiddleware(layers...))
		r.Pause()
		var order []int
		for i, priority := range []int{0, 5, 0, 5, 9} {
			wantIs(t, r.Execute(t.Context(), func(context.Context) error { order = append(order, i); return nil }, executor.Priority(priority)), nil)
		}
		wantIs(t, r.Close(), nil)
		wantSlice(t, "order", order, 4, 1, 3, 0, 2)
	})
}

func TestNestingCannotDeadlockUnderAnyLayer(t *testing.T) { // guarantee 9
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, executor.Single(), executor.WithQueueCapacity(1), executor.WithMiddleware(
			policies.RateLimit(rate.NewLimiter(1, 1), policies.WithMaxWait(time.Minute)), policies.Bulkhead(1),
			policies.Retry(2), policies.CircuitBreaker(tripsAt(1)), policies.AdaptiveLimit(1, 1), policies.Timeout(time.Hour)))
		var descend func(ctx context.Context, depth int) (int, error)
		descend = func(ctx context.Context, depth int) (int, error) {
			deeper := func(ctx context.Context) (int, error) { return descend(ctx, depth+1) }
			name := executor.Named([]string{"a", "b", "b"}[depth%3])
			switch {
			case depth == 8:
				return depth, nil
			case depth%2 == 0:
				return executor.Call(ctx, r.Executor, deeper, name)
			}
			future, err := executor.Submit(ctx, r.Executor, deeper, name)
			if err != nil {
				return 0, err
			}
			return future.Wait(ctx)
		}
		depth, err := descend(t.Context(), 0)
		wantIs(t, err, nil)
		wantEqual(t, "depth", depth, 8)
	})
}
