package otelexec_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

func TestAConcurrencyLimitIsAGaugeAndAnEventWithItsReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		e, err := executor.New(executor.WithMiddleware(r.layer()))
		must(t, err)
		connections := make(chan struct{}, 4)
		query := func(context.Context) error {
			connections <- struct{}{}
			time.Sleep(20 * time.Millisecond)
			<-connections
			return nil
		}
		var callers sync.WaitGroup
		for range 5000 { // 500 a second, where 200 can be served
			callers.Go(func() { _ = e.Do(t.Context(), query, executor.Named("query"), executor.Sheddable()) })
			time.Sleep(2 * time.Millisecond)
		}
		synctest.Wait()
		limits, got := e.ConcurrencyLimits(), r.collect()
		callers.Wait()
		must(t, e.Close())

		if len(limits) != 1 {
			t.Fatalf("got the limits %v, want one", limits)
		}
		equal(t, "gauge", got.sum("penstock.middleware.gauge", "penstock.gauge.name", "concurrency_limit",
			"penstock.gauge.key", "query", "penstock.limit.reason", "congested"), float64(limits[0].Value))
		spans := r.named("query")
		events := spans[len(spans)-1].Events()
		if len(events) != 1 || events[0].Name != "concurrency_limit" || text(events[0].Attributes)["reason"] != "congested" {
			t.Errorf("the last job has the events %v", events)
		}
		equal(t, "events of the first job", len(spans[0].Events()), 0)
	})
}
