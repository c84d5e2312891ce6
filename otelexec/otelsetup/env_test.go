package otelsetup_test

import (
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/penstock-go/penstock/otelexec/otelsetup"
)

// catchWarnings returns a function that gives what OpenTelemetry's error handler has been told.
func catchWarnings(t *testing.T) func() string {
	var mu sync.Mutex
	var all strings.Builder
	t.Cleanup(func() { otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Print(err) })) })
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		mu.Lock()
		defer mu.Unlock()
		all.WriteString(err.Error() + "\n")
	}))
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return all.String()
	}
}

func wantText(t *testing.T, what, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("%s lacks %q: %.500s", what, part, got)
	}
}

func TestPropagators(t *testing.T) {
	for list, want := range map[string]string{
		"":                          "traceparent",
		"none":                      "",
		"b3":                        "b3",
		"b3multi":                   "x-b3-sampled x-b3-spanid x-b3-traceid",
		"TraceContext, b3,,unknown": "b3 traceparent",
		"jaeger,xray":               "X-Amzn-Trace-Id uber-trace-id",
		"unknown":                   "traceparent",
	} {
		telemetry := start(t, []string{"PROPAGATORS=" + list}, otelsetup.WithSpanProcessor(tracetest.NewSpanRecorder()))
		ctx, _ := telemetry.TracerProvider.Tracer("test").Start(t.Context(), "request")
		headers := propagation.MapCarrier{}
		otel.GetTextMapPropagator().Inject(ctx, headers)
		if got := strings.Join(slices.Sorted(slices.Values(headers.Keys())), " "); got != want {
			t.Errorf("%q: got the headers %q, want %q", list, got, want)
		}
	}
}

// The console exporters hold the standard output that they found at start-up, so this test reads
// that of a second run of itself.
func TestEveryExporterInAListGetsTheData(t *testing.T) {
	const inChild = "PENSTOCK_TEST_CHILD"
	if os.Getenv(inChild) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1")
		out, err := child.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		wantText(t, "the console", string(out), `"SpanContext"`)
		wantText(t, "the console", string(out), `"penstock.job.ended"`)
		return
	}
	c := startCollector(t, "grpc", true)
	telemetry := start(t, c.env("TRACES_EXPORTER=otlp,console", "METRICS_EXPORTER= Console, OTLP ,otlp,"))
	must(t, runJobs(t, 3))
	must(t, telemetry.Close())
	spans, metrics := c.received()
	wantText(t, "the collector", metrics, "penstock.job.ended")
	if spans != 3 {
		t.Errorf("%d spans arrived, want 3", spans)
	}
}

func TestPrometheusCanScrapeTheProgramUntilClose(t *testing.T) {
	taken, warnings := listen(t), catchWarnings(t)
	host, port, err := net.SplitHostPort(taken.Addr().String())
	must(t, err)
	env := []string{"METRICS_EXPORTER=prometheus", "EXPORTER_PROMETHEUS_HOST=" + host, "EXPORTER_PROMETHEUS_PORT=" + port}
	start(t, env)
	wantText(t, "the warning about a port in use", warnings(), `skipping "prometheus" of OTEL_METRICS_EXPORTER: binding address`)

	must(t, taken.Close())
	telemetry := start(t, env)
	must(t, runJobs(t, 1))
	resp, err := http.Get("http://" + taken.Addr().String() + "/metrics")
	must(t, err)
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	must(t, err)
	wantText(t, "the page", string(page), "penstock_job_run_duration_seconds_count")

	must(t, telemetry.Close())
	again, err := net.Listen("tcp", taken.Addr().String())
	must(t, err)
	must(t, again.Close())
}

func TestABatchMayBeLargerThanTheSDKsQueue(t *testing.T) {
	c := startCollector(t, "grpc", true)
	telemetry := start(t, c.env("BSP_MAX_EXPORT_BATCH_SIZE=4096", "BSP_SCHEDULE_DELAY=600000"))
	must(t, runJobs(t, 5000))
	must(t, telemetry.Close())
	if spans, _ := c.received(); spans != 5000 || c.largestBatch != 4096 {
		t.Errorf("%d spans arrived, in batches of up to %d", spans, c.largestBatch)
	}
}

func TestAValueThatCannotBeReadIsAWarningAndCountsAsUnset(t *testing.T) {
	for _, variable := range []string{
		"SDK_DISABLED=yes", "LOG_LEVEL=loud", "CONFIG_FILE=otel.yaml", "RESOURCE_ATTRIBUTES=zone=north,", "RESOURCE_ATTRIBUTES=zone",
		"TRACES_EXPORTER=zipkin,otlp", "METRICS_EXPORTER=otlp,statsd", "TRACES_SAMPLER=jaeger_remote", "METRICS_EXEMPLAR_FILTER=some",
		"BSP_MAX_QUEUE_SIZE=lots", "BSP_MAX_QUEUE_SIZE=0", "BSP_MAX_QUEUE_SIZE=99999999999", "BSP_MAX_EXPORT_BATCH_SIZE=-1",
		"BSP_SCHEDULE_DELAY=0", "BSP_EXPORT_TIMEOUT=5s", "METRIC_EXPORT_INTERVAL=1m", "SPAN_EVENT_COUNT_LIMIT=many",
		"EXPORTER_OTLP_PROTOCOL=thrift", "EXPORTER_OTLP_METRICS_PROTOCOL=udp", "EXPORTER_OTLP_COMPRESSION=zstd",
		"EXPORTER_OTLP_INSECURE=1", "EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE=both", "EXPORTER_PROMETHEUS_PORT=http",
	} {
		t.Run(variable, func(t *testing.T) {
			c, warnings := startCollector(t, "http/protobuf", true), catchWarnings(t)
			telemetry := start(t, c.env(variable))
			name, value, _ := strings.Cut("OTEL_"+variable, "=")
			wantText(t, "the warning", warnings(), name)
			if got := os.Getenv(name); got != value {
				t.Errorf("Start left the variable as %q", got)
			}
			must(t, runJobs(t, 1))
			must(t, telemetry.Close())
			if spans, metrics := c.received(); spans != 1 || !strings.Contains(metrics, "shop") {
				t.Errorf("got %d spans and the metrics %.200q", spans, metrics)
			}
		})
	}
}

func TestABadEndpointIsAWarningAndNothingGoesElsewhere(t *testing.T) {
	for _, bad := range []string{"http://", "localhost:port", "ftp://collector.test", "http://user:secret@[::1"} {
		c, warnings := startCollector(t, "http/protobuf", true), catchWarnings(t)
		telemetry := start(t, c.env("EXPORTER_OTLP_TRACES_ENDPOINT="+bad))
		must(t, runJobs(t, 1))
		must(t, telemetry.Close())
		wantText(t, "the warning", warnings(), "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
		if spans, metrics := c.received(); spans > 0 || metrics == "" || strings.Contains(warnings(), "secret") {
			t.Errorf("%s: got %d spans, the metrics %.50q and the warnings %q", bad, spans, metrics, warnings())
		}
	}
}

func TestTheReadableResourceAttributesAreKept(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		c := startCollector(t, protocol, true)
		telemetry := start(t, c.env("RESOURCE_ATTRIBUTES=zone=north,rack,odd=%ff,"))
		must(t, runJobs(t, 1))
		must(t, telemetry.Close())
		_, metrics := c.received()
		wantText(t, "the metrics", metrics, "north")
	})
	start(t, []string{"SDK_DISABLED=true", "RESOURCE_ATTRIBUTES=zone=north,"})
}

func TestTheLogLevelIsTheSDKs(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	must(t, err)
	defer file.Close()
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	defer otel.SetLogger(logr.Discard())
	os.Stderr = file
	start(t, []string{"LOG_LEVEL=INFO"})
	logged, err := os.ReadFile(file.Name())
	must(t, err)
	wantText(t, "the log", string(logged), "TracerProvider created")
}
