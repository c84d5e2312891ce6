package otelexec_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/trace"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec"
)

// A point is one series. A histogram's value is its count.
type point struct {
	name, unit string
	attrs      map[string]string
	value      float64
	histogram  metricdata.HistogramDataPoint[float64]
}

type points []point

func (r *rig) collect() points {
	r.Helper()
	var data metricdata.ResourceMetrics
	must(r.T, r.reader.Collect(context.Background(), &data))
	return flatten(&data)
}

func flatten(data *metricdata.ResourceMetrics) (all points) {
	for _, scope := range data.ScopeMetrics {
		for _, m := range scope.Metrics {
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					all = append(all, point{name: m.Name, attrs: text(p.Attributes.ToSlice()), value: float64(p.Value)})
				}
			case metricdata.Gauge[float64]:
				for _, p := range data.DataPoints {
					all = append(all, point{name: m.Name, attrs: text(p.Attributes.ToSlice()), value: p.Value})
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					all = append(all, point{m.Name, m.Unit, text(p.Attributes.ToSlice()), float64(p.Count), p})
				}
			}
		}
	}
	return all
}

// find returns the series of a metric that have the attributes, given as keys and values in turn.
func (all points) find(name string, attrs ...string) points {
	return slices.DeleteFunc(slices.Clone(all), func(p point) bool {
		for pair := range slices.Chunk(attrs, 2) {
			if p.attrs[pair[0]] != pair[1] {
				return true
			}
		}
		return p.name != name
	})
}

func (all points) sum(name string, attrs ...string) (total float64) {
	for _, p := range all.find(name, attrs...) {
		total += p.value
	}
	return total
}

func TestDurationsAreInSecondsWithTheJobsSpanAsExemplar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		e := newPool(t, r.layer())
		time.AfterFunc(2*time.Millisecond, occupy(t, e))
		must(t, e.Do(t.Context(), func(context.Context) error { time.Sleep(40 * time.Millisecond); return nil }, executor.Named("work")))

		for name, want := range map[string]struct{ seconds, bucket float64 }{
			"penstock.job.wait.duration": {0.002, 0.0025},
			"penstock.job.run.duration":  {0.04, 0.05},
		} {
			p := r.collect().find(name, "penstock.job.name", "work", "penstock.job.outcome", "succeeded")[0]
			equal(t, name+": unit", p.unit, "s")
			equal(t, name+": sum", p.histogram.Sum, want.seconds)
			equal(t, name+": bucket", p.histogram.Bounds[slices.Index(p.histogram.BucketCounts, 1)], want.bucket)
			equal(t, name+": exemplar", trace.SpanID(p.histogram.Exemplars[0].SpanID), r.span("work").SpanContext().SpanID())
		}
	})
}

func TestARefusalIsCountedWithItsReasonAndIsNoDuration(t *testing.T) {
	r := newRig(t)
	e := newPool(t, r.layer(), executor.WithQueueCapacity(0))
	occupy(t, e)
	wantError(t, e.Do(t.Context(), succeed, executor.Named("work")), executor.ErrSaturated)

	got := r.collect()
	equal(t, "errors", got.sum("penstock.job.errors",
		"penstock.job.name", "work", "penstock.job.outcome", "rejected", "error.type", "saturated"), 1)
	equal(t, "durations", got.sum("penstock.job.wait.duration")+got.sum("penstock.job.run.duration"), 0)
}

func TestOnlyARefusalForAQuotaIsMarkedAsOne(t *testing.T) {
	r := newRig(t)
	e := newPool(t, r.layer(), executor.WithMiddleware(executor.Middleware{
		Admit: func(ctx context.Context, job executor.Job) (context.Context, error) { return ctx, job.Payload.(error) },
	}))
	for _, err := range []error{executor.ErrOverQuota, executor.ErrSaturated} {
		wantError(t, e.Do(t.Context(), succeed, executor.Payload(err)), err)
	}
	equal(t, "over quota", r.collect().sum("penstock.job.errors", "penstock.job.over_quota", "true"), 1)
}

func TestLimitsAndStateFollowTheExecutor(t *testing.T) {
	r := newRig(t)
	e := newPool(t, r.layer())
	occupy(t, e)
	e.Pause()
	must(t, e.SetLimits(executor.Limits{Core: 3, Max: 3, Queue: executor.Unbounded, KeepAlive: time.Minute}))
	got := r.collect()
	equal(t, "max", got.sum("penstock.worker.limit"), 3)
	equal(t, "series for an unbounded queue's limit", len(got.find("penstock.queue.limit")), 0)
	equal(t, "paused", got.sum("penstock.executor.paused"), 1)
	equal(t, "running", got.sum("penstock.executor.status", "penstock.executor.state", "running"), 1)

	expired, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, e.Shutdown(expired), context.Canceled)
	got = r.collect()
	equal(t, "shutting down", got.sum("penstock.executor.status", "penstock.executor.state", "shutting_down"), 1)
	equal(t, "states", got.sum("penstock.executor.status"), 1)
}

func TestSeriesAreBoundedAndLoseNoJob(t *testing.T) {
	const submitters, each = 4, 800
	r := newRig(t)
	e := newPool(t, r.layer(), executor.Fixed(submitters))
	var wg sync.WaitGroup
	for s := range submitters {
		wg.Go(func() {
			for i := range each {
				_ = e.Do(t.Context(), func(context.Context) error { return codedError(fmt.Sprint(s, i)) }, executor.Named(strconv.Itoa(i)))
			}
		})
	}
	wg.Wait()

	got := r.collect()
	equal(t, "series of runs", len(got.find("penstock.job.run.duration")), 200+1)
	equal(t, "runs beyond the names", got.sum("penstock.job.run.duration", "penstock.job.name", "_OTHER"), submitters*(each-200))
	equal(t, "errors", got.sum("penstock.job.errors", "penstock.executor.name", "pool"), submitters*each)
	if n := len(got.find("penstock.job.errors")); n > 500+201 {
		t.Errorf("errors have %d series", n)
	}
	equal(t, "spans that keep a late name", len(r.named(strconv.Itoa(each-1))), submitters)
}

func TestEveryLayersGaugesArePublishedUpToALimit(t *testing.T) {
	var warnings []error
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { warnings = append(warnings, err) }))
	t.Cleanup(func() { otel.SetErrorHandler(otel.ErrorHandlerFunc(func(error) {})) })
	r := newRig(t)
	newPool(t, r.layer(), executor.WithMiddleware(executor.Middleware{Name: "tank", Gauges: func() (gauges []executor.Gauge) {
		for i := range 600 {
			gauges = append(gauges, executor.Gauge{Name: "level", Key: strconv.Itoa(i), Value: float64(i)})
		}
		return append(gauges, executor.Gauge{Name: "pressure", Value: 3})
	}}))

	r.collect()
	got := r.collect()
	equal(t, "reading", got.sum("penstock.middleware.gauge",
		"penstock.middleware.name", "tank", "penstock.gauge.name", "level", "penstock.gauge.key", "42"), 42)
	equal(t, "keys", len(got.find("penstock.middleware.gauge", "penstock.gauge.name", "level")), 500)
	equal(t, "a later gauge", got.sum("penstock.middleware.gauge", "penstock.gauge.name", "pressure"), 3)
	equal(t, "warnings", len(warnings), 1)
}

func TestExecutorsWithOneNameAreToldApart(t *testing.T) {
	r := newRig(t)
	unnamed := func(workers int) *executor.Executor {
		return newPool(t, r.layer(), executor.WithName("default"), executor.Fixed(workers))
	}
	limitOf := func(name string) float64 {
		return r.collect().sum("penstock.worker.limit", "penstock.executor.name", name)
	}
	first, second := unnamed(3), unnamed(5)
	must(t, second.Do(t.Context(), succeed))
	equal(t, "the first", limitOf("default"), 3)
	equal(t, "the second", limitOf("default#2"), 5)
	equal(t, "its runs", r.collect().sum("penstock.job.run.duration", "penstock.executor.name", "default#2"), 1)

	elsewhere := newRig(t)
	newPool(t, elsewhere.layer(), executor.WithName("default"))
	equal(t, "on another provider", elsewhere.collect().sum("penstock.worker.limit", "penstock.executor.name", "default"), 1)

	must(t, first.Close())
	unnamed(7)
	equal(t, "a successor of the first", limitOf("default"), 7)
}

func TestTenantCountersAreBoundedAndLoseNoJob(t *testing.T) {
	r := newRig(t)
	e := newPool(t, r.layer(otelexec.WithTenantCounters(3)))
	must(t, e.Do(t.Context(), succeed))
	for i := range 50 {
		must(t, e.Do(t.Context(), succeed, executor.Tenant(strconv.Itoa(i))))
	}
	wantError(t, e.Do(t.Context(), fail, executor.Tenant("1")), errBroken)

	got := r.collect()
	equal(t, "series", len(got.find("penstock.tenant.jobs")), 3+1+1)
	equal(t, "beyond the limit", got.sum("penstock.tenant.jobs", "penstock.job.tenant", "_OTHER"), 47)
	equal(t, "failures", got.sum("penstock.tenant.jobs", "penstock.job.tenant", "1", "penstock.job.outcome", "failed"), 1)

	for _, limit := range []int{0, 301} {
		_, err := executor.New(executor.WithMiddleware(r.layer(otelexec.WithTenantCounters(limit))))
		equal(t, "the error names the range", strings.Contains(fmt.Sprint(err), "want 1 to 300"), true)
	}
}
