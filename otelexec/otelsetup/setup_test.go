package otelsetup_test

import (
	"context"
	"strings"
	"testing"

	"go.opentelemetry.io/otel"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/jaegertest"
	"github.com/penstock-go/penstock/otelexec"
	"github.com/penstock-go/penstock/otelexec/otelsetup"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErrorWith(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

// start leaves the given variables, each "NAME=value" after OTEL_, as the only ones, and starts.
func start(t *testing.T, env []string, opts ...otelsetup.Option) *otelsetup.Telemetry {
	t.Helper()
	otelsetup.SetEnv(t, env...)
	telemetry, err := otelsetup.Start(t.Context(), "shop", opts...)
	must(t, err)
	t.Cleanup(func() { _ = telemetry.Close() })
	return telemetry
}

// runJobs runs n jobs on an executor that uses the globals, and returns the error of closing it.
func runJobs(t *testing.T, n int) error {
	e, err := executor.New(executor.WithMiddleware(otelexec.New()))
	must(t, err)
	for range n {
		must(t, e.Do(t.Context(), func(context.Context) error { return nil }))
	}
	return e.Close()
}

func eachProtocol(t *testing.T, test func(t *testing.T, protocol string)) {
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) { test(t, protocol) })
	}
}

func TestSpansAndMetricsReachTheCollector(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		for _, scheme := range []string{"http://", ""} {
			c := startCollector(t, protocol, true)
			telemetry := start(t, []string{"EXPORTER_OTLP_PROTOCOL=" + protocol, "EXPORTER_OTLP_ENDPOINT=" + scheme + c.address})
			must(t, runJobs(t, 3))
			must(t, telemetry.Close())

			spans, metrics := c.received()
			if spans != 3 {
				t.Errorf("with the scheme %q, %d spans arrived, want 3", scheme, spans)
			}
			for _, want := range []string{"penstock.job.ended", "penstock.job.run.duration", "penstock.span.lost", "shop"} {
				if !strings.Contains(metrics, want) {
					t.Errorf("with the scheme %q, the metrics lack %s", scheme, want)
				}
			}
		}
	})
}

func TestCloseSendsWhatIsLeftAfterTheContextHasEnded(t *testing.T) {
	c := startCollector(t, "http/protobuf", true)
	otelsetup.SetEnv(t, "EXPORTER_OTLP_ENDPOINT=http://"+c.address)
	ctx, cancel := context.WithCancel(t.Context())
	telemetry, err := otelsetup.Start(ctx, "shop")
	must(t, err)
	cancel()
	_, span := otel.Tracer("test").Start(ctx, "last")
	span.End()
	must(t, telemetry.Close())
	must(t, telemetry.Close())
	if spans, _ := c.received(); spans != 1 {
		t.Errorf("%d spans arrived, want 1", spans)
	}
}

func TestACollectorWithoutMetricsIsAnErrorOnlyIfTheyWereAskedFor(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		env := []string{"EXPORTER_OTLP_PROTOCOL=" + protocol, "EXPORTER_OTLP_ENDPOINT=http://" + startCollector(t, protocol, false).address}
		telemetry := start(t, env)
		must(t, runJobs(t, 1))
		must(t, telemetry.Close())

		start(t, append(env, "METRICS_EXPORTER=otlp"))
		wantErrorWith(t, runJobs(t, 1), "flushing metrics")
	})
}

func TestACollectorThatNeverAnswersCostsOnlyItsSpans(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		telemetry := start(t, []string{
			"EXPORTER_OTLP_PROTOCOL=" + protocol, "EXPORTER_OTLP_ENDPOINT=http://" + listen(t).Addr().String(),
			"EXPORTER_OTLP_TIMEOUT=50", "BSP_MAX_QUEUE_SIZE=100", "METRICS_EXPORTER=none",
		})
		_ = runJobs(t, 1000) // whether the flush sees a loss depends on when the export fails
		wantErrorWith(t, telemetry.Close(), "otelsetup: 1000 spans lost")
	})
}

func TestWithNoEndpointTheProvidersAreNoOps(t *testing.T) {
	telemetry := start(t, nil)
	_, noTraces := otel.GetTracerProvider().(tracenoop.TracerProvider)
	_, noMetrics := otel.GetMeterProvider().(metricnoop.MeterProvider)
	if !noTraces || !noMetrics {
		t.Errorf("the providers are %T and %T", otel.GetTracerProvider(), otel.GetMeterProvider())
	}
	must(t, runJobs(t, 1))
	must(t, telemetry.Close())
}

func TestAddedProcessorsAndReadersSeeEverythingUnlessTheSDKIsDisabled(t *testing.T) {
	c := startCollector(t, "http/protobuf", true)
	for want, env := range [][]string{0: {"SDK_DISABLED=TRUE", "EXPORTER_OTLP_ENDPOINT=http://" + c.address}, 1: nil} {
		recorder, reader := tracetest.NewSpanRecorder(), sdkmetric.NewManualReader()
		telemetry := start(t, env, otelsetup.WithSpanProcessor(recorder), otelsetup.WithMetricReader(reader))
		must(t, runJobs(t, 1))
		var data metricdata.ResourceMetrics
		must(t, reader.Collect(t.Context(), &data))
		if len(recorder.Ended()) != want || len(data.ScopeMetrics) != want {
			t.Errorf("%v: got %d spans and %d scopes of metrics, want %d", env, len(recorder.Ended()), len(data.ScopeMetrics), want)
		}
		must(t, telemetry.Close())
		wantErrorWith(t, reader.Collect(t.Context(), &data), "shutdown")
	}
	if spans, metrics := c.received(); spans > 0 || metrics != "" {
		t.Errorf("a disabled SDK sent %d spans and the metrics %q", spans, metrics)
	}
}

func TestTheEnvironmentDescribesTheServiceAndChoosesTheSampler(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	start(t, []string{"SERVICE_NAME=till", "RESOURCE_ATTRIBUTES=zone=north"}, otelsetup.WithSpanProcessor(recorder))
	must(t, runJobs(t, 1))
	described := recorder.Ended()[0].Resource().String()
	for _, want := range []string{"service.name=till", "zone=north", "service.instance.id=", "telemetry.sdk.language=go"} {
		if !strings.Contains(described, want) {
			t.Errorf("the resource %s lacks %s", described, want)
		}
	}

	recorder.Reset()
	start(t, []string{"TRACES_SAMPLER=always_off"}, otelsetup.WithSpanProcessor(recorder))
	must(t, runJobs(t, 1))
	if n := len(recorder.Ended()); n > 0 {
		t.Errorf("always_off left %d spans", n)
	}
}

func TestABadArgumentIsAnErrorThatNamesIt(t *testing.T) {
	jaegertest.ClearEnv(t)
	_, err := otelsetup.Start(t.Context(), "")
	wantErrorWith(t, err, "name is empty")
	for want, opt := range map[string]otelsetup.Option{
		"option 1": nil, "WithSpanProcessor": otelsetup.WithSpanProcessor(nil), "WithMetricReader": otelsetup.WithMetricReader(nil),
	} {
		_, err := otelsetup.Start(t.Context(), "shop", opt)
		wantErrorWith(t, err, want+" is nil")
	}
}
