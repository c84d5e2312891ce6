package otelsetup

import (
	"context"
	"slices"
	"strings"

	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// addExporters adds what the environment asks for, and returns the queues of the span exporters.
func (s *settings) addExporters(ctx context.Context) (queues []*spanQueue) {
	for _, exporter := range exporters(ctx, traces, autoexport.NewSpanExporter, newOTLPSpanExporter) {
		queue := newSpanQueue(exporter, numberOr("OTEL_BSP_MAX_QUEUE_SIZE", defaultQueueSize))
		queues, s.processors = append(queues, queue), append(s.processors, queue)
	}
	s.readers = append(s.readers, exporters(ctx, metrics, autoexport.NewMetricReader, newOTLPReader)...)
	return queues
}

// exporters builds a signal's exporters, and warns of those that it cannot. OTLP is not left to
// autoexport, which knows no http/json, and hides the metric exporter that lenientMetrics wraps.
func exporters[E, Option any](ctx context.Context, s signal,
	auto func(context.Context, ...Option) (E, error), otlp func(context.Context, endpoint) (E, error),
) (all []E) {
	build := func(name string) (exporter E, err error) {
		if name != "otlp" {
			defer override(s.exporterVariable(), name)() // autoexport takes one name, not a list
			return auto(ctx)
		}
		to, err := s.endpoint()
		if err != nil {
			return exporter, err
		}
		defer override(to.variable, to.url)()
		return otlp(ctx, to)
	}
	for _, name := range s.exporterNames() {
		if exporter, err := build(name); err != nil {
			warn("skipping %q of %s: %w", name, s.exporterVariable(), err)
		} else {
			all = append(all, exporter)
		}
	}
	return all
}

// exporterNames puts OTLP last, so that a dead collector does not use up the others' time to flush.
func (s signal) exporterNames() []string {
	named := strings.Split(env(s.exporterVariable()), ",")
	names := slices.DeleteFunc(slices.Clone(named), func(name string) bool { return name == "" || name == "none" || name == "otlp" })
	endpoint, _ := s.variable("ENDPOINT")
	if slices.Contains(named, "otlp") || env(s.exporterVariable()) == "" && env(endpoint) != "" {
		names = append(names, "otlp")
	}
	return names
}

func newOTLPSpanExporter(ctx context.Context, to endpoint) (sdktrace.SpanExporter, error) {
	if to.grpc {
		return otlptracegrpc.New(ctx)
	}
	return otlptracehttp.New(ctx)
}

func newOTLPReader(ctx context.Context, to endpoint) (_ sdkmetric.Reader, err error) {
	_, own := metrics.variable("ENDPOINT")
	exporter := &lenientMetrics{optional: !own && env(metrics.exporterVariable()) == ""}
	if to.grpc {
		exporter.Exporter, err = otlpmetricgrpc.New(ctx)
	} else {
		exporter.Exporter, err = otlpmetrichttp.New(ctx)
	}
	if err != nil {
		return nil, err
	}
	return newGuardedReader(exporter), nil
}
