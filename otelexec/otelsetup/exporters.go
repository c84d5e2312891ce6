package otelsetup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// addExporters adds what the environment asks for. The queue is nil if spans are not exported.
func (s *settings) addExporters(ctx context.Context) (*spanQueue, error) {
	tracesTo, tracesErr := traces.destination()
	metricsTo, metricsErr := metrics.destination()
	queueSize, sizeErr := queueSizeFromEnv()
	if err := cmp.Or(tracesErr, metricsErr, sizeErr); err != nil {
		return nil, err
	}
	var queue *spanQueue
	if tracesTo != nil {
		exporter, err := newSpanExporter(ctx, tracesTo)
		if err != nil {
			return nil, fmt.Errorf("exporting spans: %w", err)
		}
		queue = newSpanQueue(exporter, queueSize)
		s.processors = append(s.processors, queue)
	}
	if metricsTo != nil {
		exporter, err := newMetricExporter(ctx, metricsTo)
		if err != nil {
			if queue != nil {
				err = errors.Join(err, queue.Shutdown(ctx))
			}
			return nil, fmt.Errorf("exporting metrics: %w", err)
		}
		if !metricsTo.explicit {
			exporter = &optionalMetrics{Exporter: exporter}
		}
		s.readers = append(s.readers, newGuardedReader(exporter))
	}
	return queue, nil
}

func newSpanExporter(ctx context.Context, d *destination) (sdktrace.SpanExporter, error) {
	if d.grpc {
		return otlptracegrpc.New(ctx, endpointOptions(d, otlptracegrpc.WithEndpointURL)...)
	}
	return otlptracehttp.New(ctx, endpointOptions(d, otlptracehttp.WithEndpointURL)...)
}

func newMetricExporter(ctx context.Context, d *destination) (sdkmetric.Exporter, error) {
	if d.grpc {
		return otlpmetricgrpc.New(ctx, endpointOptions(d, otlpmetricgrpc.WithEndpointURL)...)
	}
	return otlpmetrichttp.New(ctx, endpointOptions(d, otlpmetrichttp.WithEndpointURL)...)
}

func endpointOptions[Option any](d *destination, withURL func(string) Option) []Option {
	if d.url == "" {
		return nil
	}
	return []Option{withURL(d.url)}
}

// optionalMetrics is for a shared endpoint, which may be Jaeger or another collector that takes
// only traces. That is worth one line in the log, not an error at every export.
type optionalMetrics struct {
	sdkmetric.Exporter
	notice sync.Once
}

func (o *optionalMetrics) Export(ctx context.Context, data *metricdata.ResourceMetrics) error {
	err := o.Exporter.Export(ctx, data)
	// The HTTP exporter has the status only in its error's text.
	if status.Code(err) == codes.Unimplemented || err != nil && strings.Contains(err.Error(), ": 404 ") {
		o.notice.Do(func() {
			slog.Info("otelsetup: the collector takes no metrics; OTEL_METRICS_EXPORTER=none stops offering them")
		})
		return nil
	}
	return err
}
