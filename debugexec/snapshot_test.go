package debugexec_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/debugexec"
	"github.com/penstock-go/penstock/executor"
)

func TestTheSnapshotHasEverythingButPayloads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExecutor(t, executor.WithName("api"), executor.WithWorkers(1, 2), executor.WithQueueCapacity(1),
			withGauges(func() []executor.Gauge {
				return []executor.Gauge{{Name: "breaker.state", Key: "pay", Value: 2, Text: "open"}}
			}))
		debugexec.Handler(e)
		_ = e.Do(t.Context(), func(context.Context) error { return errors.New("secret") })
		for range 2 {
			_ = e.Do(t.Context(), func(context.Context) error { return nil })
		}
		hold(t, e, 1, executor.Named("pay"), executor.Tenant("acme"), executor.SerialKey("k"), executor.Priority(7), executor.Payload("secret"))
		sleep(3 * time.Second)
		hold(t, e, 2)
		sleep(2 * time.Second)
		for range 3 {
			_ = e.Do(t.Context(), func(context.Context) error { return nil })
		}

		want := `{"name":"api","state":"running","paused":false,` +
			`"limits":{"core":1,"max":2,"queue":1,"keep_alive_seconds":60,"core_timeout":false},` +
			`"workers":2,"active":2,"parked":0,"queued":1,"blocked":0,"largest_workers":2,"submitted":9,` +
			`"outcomes":{"succeeded":2,"failed":1,"panicked":0,"rejected":3,"dropped":0,"canceled":0},` +
			`"jobs":[{"id":4,"name":"pay","tenant":"acme","serial_key":"k","priority":7,"worker":1,"elapsed_seconds":5},` +
			`{"id":6,"name":"","tenant":"","serial_key":"","priority":0,"worker":2,"elapsed_seconds":2}],"jobs_omitted":0,` +
			`"gauges":[{"layer":"layer","name":"breaker.state","key":"pay","value":2,"text":"open"}],"gauges_omitted":0,"sized":true,`
		if _, got := snapshotOf(t, e); !strings.HasPrefix(got, want) || strings.Contains(got, "secret") {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

func TestTheSnapshotFollowsTheExecutorsState(t *testing.T) {
	e := newExecutor(t, executor.WithQueueCapacity(executor.Unbounded))
	e.Pause()
	if v, text := snapshotOf(t, e); !v.Paused || v.Limits.Queue != nil || v.Jobs == nil || v.Gauges == nil {
		t.Errorf("want paused, a null queue limit and empty lists; got %s", text)
	}
	if err := e.Close(); err != nil {
		t.Fatal(err)
	}
	if v, _ := snapshotOf(t, e); v.State != "terminated" {
		t.Errorf("state = %s", v.State)
	}
}

func TestOnlyTheLongestRunningJobsAreListedWithTheirNamesCut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExecutor(t, executor.Fixed(1000))
		hold(t, e, 1, executor.Named("oldest"))
		sleep(time.Second)
		long := strings.Repeat("語", executor.MaxLabelLength/3)
		hold(t, e, 999, executor.Named(long), executor.Tenant(long))
		sleep(time.Second)

		v, _ := snapshotOf(t, e)
		if len(v.Jobs) != 20 || v.JobsOmitted != 980 || v.Jobs[0].Name != "oldest" {
			t.Fatalf("%d jobs and %d omitted, the first %q", len(v.Jobs), v.JobsOmitted, v.Jobs[0].Name)
		}
		if want := strings.Repeat("語", 66) + "…"; v.Jobs[1].Name != want || v.Jobs[1].Tenant != want {
			t.Errorf("got %+v, want both cut between characters", v.Jobs[1])
		}
	})
}

func TestOnlyTheHighestGaugesOfEachNameAreListed(t *testing.T) {
	for _, c := range []struct{ names, listed int }{{1, 50}, {2, 100}, {10_000, 250}} {
		gauges := make([]executor.Gauge, 10_000)
		for i := range gauges {
			gauges[i] = executor.Gauge{Name: fmt.Sprint(i % c.names), Key: fmt.Sprint(i)}
		}
		gauges = append(gauges, executor.Gauge{Name: "0", Key: "the open one", Value: 2})

		v, _ := snapshotOf(t, newExecutor(t, withGauges(func() []executor.Gauge { return gauges })))
		if len(v.Gauges) != c.listed || v.GaugesOmitted != len(gauges)-c.listed || v.Gauges[0].Key != "the open one" {
			t.Errorf("%d names: %d listed and %d omitted, the first %q", c.names, len(v.Gauges), v.GaugesOmitted, v.Gauges[0].Key)
		}
	}
}

func TestReadingsThatJSONLacksAreNull(t *testing.T) {
	v, text := snapshotOf(t, newExecutor(t, withGauges(func() []executor.Gauge {
		return []executor.Gauge{{Value: math.NaN()}, {Value: math.Inf(1)}}
	})))
	if len(v.Gauges) != 2 || v.Gauges[0].Value != nil || v.Gauges[1].Value != nil {
		t.Errorf("got %s", text)
	}
}

func TestMarkupInNamesIsEscaped(t *testing.T) {
	if _, text := snapshotOf(t, newExecutor(t, executor.WithName(hostile))); strings.ContainsAny(text, "<>") {
		t.Errorf("got %s", text)
	}
}
