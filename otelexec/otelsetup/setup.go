// Package otelsetup sets up the OpenTelemetry SDK and OTLP export in one call, from the standard
// OTEL_* environment variables.
//
// Nothing is sent until they name a collector: set OTEL_EXPORTER_OTLP_ENDPOINT, and for gRPC
// OTEL_EXPORTER_OTLP_PROTOCOL. A slow or dead collector never holds up a job. Spans that cannot be
// delivered are counted, and reported to OpenTelemetry's error handler, which logs by default.
package otelsetup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
)

const (
	flushTimeout    = 5 * time.Second
	shutdownTimeout = 2 * time.Second
)

// An Option is a setting for [Start].
type Option func(*settings)

type settings struct {
	processors []sdktrace.SpanProcessor
	readers    []sdkmetric.Reader
}

// WithSpanProcessor also gives every span to p. [Telemetry.Close] shuts p down. Repeats append.
func WithSpanProcessor(p sdktrace.SpanProcessor) Option {
	return func(s *settings) { s.processors = append(s.processors, p) }
}

// WithMetricReader also lets r, such as the Prometheus exporter, read the metrics.
// [Telemetry.Close] shuts r down. Repeats append.
func WithMetricReader(r sdkmetric.Reader) Option {
	return func(s *settings) { s.readers = append(s.readers, r) }
}

// Telemetry is a running SDK.
type Telemetry struct {
	// The providers that Start made global. One whose output nothing would read is a no-op.
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider

	close func() error
}

// Start sets up tracing and metrics for the named service, and makes them OpenTelemetry's globals,
// with W3C trace context and baggage as the propagators. OTEL_SERVICE_NAME overrides the name.
//
// Start does not wait for the collector, and ctx limits only the call itself. A variable that
// makes no sense is an error that names it.
func Start(ctx context.Context, service string, opts ...Option) (*Telemetry, error) {
	t, err := start(ctx, service, opts)
	if err != nil {
		return nil, fmt.Errorf("otelsetup: %w", err)
	}
	otel.SetTracerProvider(t.TracerProvider)
	otel.SetMeterProvider(t.MeterProvider)
	otel.SetTextMapPropagator(propagatorFromEnv())
	return t, nil
}

// Close sends what is left and shuts the SDK down. Call it after the executors have terminated. It
// takes no context, since the one at hand when a program exits is often cancelled already, and
// gives up on a collector after five seconds. Its error says how many spans were lost since Start.
func (t *Telemetry) Close() error { return t.close() }

func start(ctx context.Context, service string, opts []Option) (*Telemetry, error) {
	s, err := newSettings(service, opts)
	if err != nil {
		return nil, err
	}
	// The service's attributes have no schema, so that they merge with those of any SDK version.
	res, err := resource.New(ctx,
		resource.WithAttributes(semconv.ServiceName(service), semconv.ServiceInstanceID(rand.Text())),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("describing the service (see OTEL_RESOURCE_ATTRIBUTES): %w", err)
	}
	disabled := isTrue("OTEL_SDK_DISABLED")
	var spans *spanQueue
	if !disabled {
		if spans, err = s.addExporters(ctx); err != nil {
			return nil, err
		}
	}

	tracers, meters := s.newTracerProvider(res), s.newMeterProvider(res)
	t := &Telemetry{
		TracerProvider: tracenoop.NewTracerProvider(),
		MeterProvider:  metricnoop.NewMeterProvider(),
		close:          sync.OnceValue(func() error { return shutDown(tracers, meters, spans) }),
	}
	if !disabled && len(s.processors) > 0 {
		t.TracerProvider = tracers
	}
	if !disabled && len(s.readers) > 0 {
		t.MeterProvider = meters
	}
	if spans != nil {
		if err := spans.losses.publish(t.MeterProvider); err != nil {
			return nil, errors.Join(err, t.close())
		}
	}
	return t, nil
}

func newSettings(service string, opts []Option) (*settings, error) {
	if service == "" {
		return nil, errors.New("the service's name is empty")
	}
	var s settings
	for i, opt := range opts {
		if opt == nil {
			return nil, fmt.Errorf("option %d is nil", i+1)
		}
		opt(&s)
	}
	switch {
	case slices.Contains(s.processors, nil):
		return nil, errors.New("the processor of WithSpanProcessor is nil")
	case slices.Contains(s.readers, nil):
		return nil, errors.New("the reader of WithMetricReader is nil")
	}
	return &s, nil
}

func (s *settings) newTracerProvider(res *resource.Resource) *sdktrace.TracerProvider {
	opts := []sdktrace.TracerProviderOption{sdktrace.WithResource(res)}
	for _, p := range s.processors {
		opts = append(opts, sdktrace.WithSpanProcessor(p))
	}
	return sdktrace.NewTracerProvider(opts...)
}

func (s *settings) newMeterProvider(res *resource.Resource) *sdkmetric.MeterProvider {
	opts := []sdkmetric.Option{sdkmetric.WithResource(res)}
	for _, r := range s.readers {
		opts = append(opts, sdkmetric.WithReader(r))
	}
	return sdkmetric.NewMeterProvider(opts...)
}

func shutDown(tracers *sdktrace.TracerProvider, meters *sdkmetric.MeterProvider, spans *spanQueue) error {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	metricsErr := make(chan error, 1)
	go func() { metricsErr <- meters.Shutdown(ctx) }() // exports once more, and returns that error

	if spans != nil {
		spans.guard.reset() // this is their last chance
		context.AfterFunc(ctx, spans.giveUp)
	}
	// The provider skips all work once a context has ended, so Shutdown gets a fresh one.
	flushErr := tracers.ForceFlush(ctx)
	fresh, cancelFresh := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancelFresh()
	shutdownErr := tracers.Shutdown(fresh)
	if errors.Is(flushErr, errSpansLost) {
		flushErr = nil // the total below includes them
	}
	err := errors.Join(flushErr, shutdownErr, <-metricsErr)
	if spans != nil {
		err = errors.Join(spans.settle(), err)
	}
	if err != nil {
		return fmt.Errorf("otelsetup: %w", err)
	}
	return nil
}
