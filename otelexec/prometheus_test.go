package otelexec_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	otelprom "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec"
)

const awkwardName = "a \"quoted\"\nname\\ \xff"

// scrapeBusyPool returns what Prometheus would read from an executor that has seen every outcome,
// and now has one job running and one queued.
func scrapeBusyPool(t *testing.T) (map[string]*dto.MetricFamily, *executor.Executor) {
	r := newRig(t)
	registry := prometheus.NewPedanticRegistry()
	exporter, err := otelprom.New(otelprom.WithRegisterer(registry))
	must(t, err)
	r.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter))
	e := newPool(t, r.layer(otelexec.WithTenantCounters(1)), executor.WithQueueCapacity(1), executor.WithMiddleware(executor.Middleware{
		Gauges: func() []executor.Gauge {
			return []executor.Gauge{{Name: "concurrency_limit", Key: awkwardName, Text: "congested"}}
		},
	}))
	endEveryWay(t, t.Context(), e)
	must(t, e.Do(t.Context(), succeed, executor.Named(awkwardName), executor.Tenant(awkwardName)))
	must(t, e.Do(t.Context(), succeed))
	occupy(t, e)
	must(t, e.Execute(t.Context(), succeed))

	server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	defer server.Close()
	resp, err := http.Get(server.URL)
	must(t, err)
	defer resp.Body.Close()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(resp.Body)
	must(t, err)
	return families, e
}

func TestPrometheusParsesTheMetricsAndAgreesWithStats(t *testing.T) {
	families, e := scrapeBusyPool(t)
	var got points
	for name, family := range families {
		for _, m := range family.GetMetric() {
			p := point{name: name, attrs: map[string]string{}}
			p.value = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
			for _, label := range m.GetLabel() {
				p.attrs[label.GetName()] = label.GetValue()
			}
			got = append(got, p)
		}
	}

	stats, limits := e.Stats(), e.Limits()
	for name, want := range map[string]int{
		"penstock_job_submitted_total":      int(stats.Submitted),
		"penstock_job_active":               stats.Active,
		"penstock_job_parked":               stats.Parked,
		"penstock_job_queued":               stats.Queued,
		"penstock_job_blocked":              stats.Blocked,
		"penstock_worker_count":             stats.Workers,
		"penstock_worker_largest":           stats.LargestWorkers,
		"penstock_worker_core":              limits.Core,
		"penstock_worker_limit":             limits.Max,
		"penstock_queue_limit":              limits.Queue,
		"penstock_job_run_duration_seconds": int(stats.Succeeded + stats.Failed + stats.Panicked),
		"penstock_job_errors_total":         int(stats.Failed + stats.Panicked + stats.Rejected + stats.Dropped + stats.Canceled),
	} {
		equal(t, name+" is there", families[name] != nil, true)
		equal(t, name, got.sum(name, "penstock_executor_name", "pool"), float64(want))
	}
	for outcome, want := range map[string]uint64{
		"succeeded": stats.Succeeded, "failed": stats.Failed, "panicked": stats.Panicked,
		"rejected": stats.Rejected, "dropped": stats.Dropped, "canceled": stats.Canceled,
	} {
		equal(t, outcome+" happened", want > 0, true)
		equal(t, outcome, got.sum("penstock_job_ended_total", "penstock_job_outcome", outcome), float64(want))
	}
	equal(t, "runs under an awkward name", got.sum("penstock_job_run_duration_seconds",
		"penstock_job_name", strings.ToValidUTF8(awkwardName, "?")), 1)
}

func TestTheManualUsesTheNamesThatPrometheusSees(t *testing.T) {
	families, _ := scrapeBusyPool(t)
	manual, err := os.ReadFile("../docs/telemetry.md")
	must(t, err)
	known := map[string]bool{"penstock_span_lost_total": true} // otelsetup's
	known["penstock_job_park_duration_seconds"], known["penstock_job_answered_total"] = true, true
	for name, family := range families {
		if strings.HasPrefix(name, "penstock_") && !strings.Contains(string(manual), name) {
			t.Errorf("the manual leaves out %s", name)
		}
		known[name] = true
		for _, m := range family.GetMetric() {
			known[name+"_bucket"] = m.Histogram != nil
			for _, label := range m.GetLabel() {
				known[label.GetName()] = true
			}
		}
	}
	for _, name := range regexp.MustCompile(`penstock_\w+`).FindAllString(string(manual), -1) {
		if !known[name] {
			t.Errorf("the manual has %s, which Prometheus never sees", name)
		}
	}
}
