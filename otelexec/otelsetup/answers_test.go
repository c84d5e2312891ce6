package otelsetup_test

import (
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

func TestACollectorsWarningLosesNothingAndIsLoggedOnce(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		c, warnings := startCollector(t, protocol, true), catchWarnings(t)
		c.answerWith("upgrade soon (7 spans rejected)", 0)
		telemetry := start(t, c.env())
		must(t, runJobs(t, 10))
		must(t, runJobs(t, 10))
		must(t, telemetry.Close())
		if got := warnings(); strings.Count(got, "upgrade soon") != 2 || strings.Contains(got, "lost") {
			t.Errorf("want one warning for each signal, got:\n%s", got)
		}
	})
}

func TestOnlyTheSpansThatACollectorRejectsAreLost(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		c := startCollector(t, protocol, true)
		c.answerWith("too old", 3)
		telemetry := start(t, c.env("BSP_SCHEDULE_DELAY=600000"))
		wantErrorWith(t, runJobs(t, 10), "3 spans lost")
		wantErrorWith(t, telemetry.Close(), "otelsetup: 3 spans lost")
	})
}

func TestOfABatchThatIsTooLargeOnlyASpanTooLargeItselfIsLost(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		c := startCollector(t, protocol, true)
		telemetry := start(t, c.env())
		for _, size := range []int{3 << 20, 2 << 20, 1, 5 << 20, 1, 1} {
			text := attribute.String("text", strings.Repeat("x", size))
			_, span := telemetry.TracerProvider.Tracer("test").Start(t.Context(), "span", trace.WithAttributes(text))
			span.End()
		}
		wantErrorWith(t, telemetry.Close(), "otelsetup: 1 spans lost")
		if spans, _ := c.received(); spans != 5 {
			t.Errorf("%d spans arrived, want 5", spans)
		}
	})
}
