package otelsetup_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec"
	"github.com/penstock-go/penstock/policies"
)

func TestRetriedJobsWithHugeErrorsFitInOneBatch(t *testing.T) {
	c := startCollector(t, "grpc", true)
	telemetry := start(t, c.env("BSP_SCHEDULE_DELAY=600000"))
	e, err := executor.New(executor.WithMiddleware(otelexec.New(),
		policies.Retry(3, policies.WithBackoff(time.Nanosecond, time.Nanosecond), policies.WithoutBudget())))
	must(t, err)
	huge := errors.New(strings.Repeat("x", 50_000))
	for range 50 {
		wantErrorWith(t, e.Do(t.Context(), func(context.Context) error { return huge }), "xxx")
	}
	must(t, e.Close())
	must(t, telemetry.Close())
	if spans, _ := c.received(); spans < 50 || c.largestBatch != spans {
		t.Errorf("%d spans arrived, in batches of up to %d", spans, c.largestBatch)
	}
}
