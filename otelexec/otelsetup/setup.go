// Package otelsetup sets up the OpenTelemetry SDK and its exporters in one call, from the standard
// OTEL_* environment variables.
//
// Nothing is sent until they name a collector, in OTEL_EXPORTER_OTLP_ENDPOINT, or an exporter. A
// slow or dead collector never holds up a job. Spans that cannot be delivered are counted, and
// reported to OpenTelemetry's error handler, which logs by default, every five seconds at most.
//
// # Variables
//
// The specification's variables for traces and metrics apply, with these differences:
//   - OTEL_TRACES_EXPORTER and OTEL_METRICS_EXPORTER are lists of otlp, console, none, prometheus
//     for metrics, and any lower-case name registered with contrib's autoexport. They default to
//     otlp only if an endpoint is set. With no endpoint, otlp means localhost without TLS.
//   - OTEL_EXPORTER_OTLP_PROTOCOL defaults to grpc for port 4317. With http/json, metrics still
//     go as protobuf.
//   - An endpoint without a scheme gets TLS, unless it is loopback or OTEL_EXPORTER_OTLP_INSECURE
//     is true.
//   - A collector that takes no metrics, such as Jaeger, costs one line in the log. It is an error
//     only if metrics were asked for by OTEL_METRICS_EXPORTER or an endpoint of their own.
//   - OTEL_BSP_MAX_QUEUE_SIZE defaults to 32,768. A batch that a collector finds too large is sent
//     again in halves.
//   - OTEL_SDK_DISABLED turns off everything but propagation.
//   - Logs, Zipkin, remote samplers and OTEL_CONFIG_FILE are not supported.
//
// # A dead collector
//
// After a flush has stalled, those of the next 30 seconds are skipped, and [Telemetry.Close] tries
// for five seconds more. So the exit takes about ten seconds, however many executors there are.
package otelsetup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/contrib/propagators/autoprop"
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
// with the propagators of OTEL_PROPAGATORS. OTEL_SERVICE_NAME overrides the name.
//
// Start does not wait for the collector, and ctx limits only the call itself. The environment never
// makes it fail: a value that cannot be read, or an exporter that cannot start, is a warning to
// OpenTelemetry's error handler that names the variable.
//
// While it runs, Start may rewrite OTEL_* variables in the form that the SDK reads. It restores them.
func Start(ctx context.Context, service string, opts ...Option) (*Telemetry, error) {
	defer tidyEnv()()
	setLogLevel()
	t, err := start(ctx, service, opts)
	if err != nil {
		return nil, fmt.Errorf("otelsetup: %w", err)
	}
	otel.SetTracerProvider(t.TracerProvider)
	otel.SetMeterProvider(t.MeterProvider)
	otel.SetTextMapPropagator(autoprop.NewTextMapPropagator())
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
	res := describe(ctx, service)
	disabled := env("OTEL_SDK_DISABLED") == "true"
	var queues []*spanQueue
	if !disabled {
		queues = s.addExporters(ctx)
	}

	tracers, meters := s.newTracerProvider(res), s.newMeterProvider(res)
	t := &Telemetry{
		TracerProvider: tracenoop.NewTracerProvider(),
		MeterProvider:  metricnoop.NewMeterProvider(),
		close:          sync.OnceValue(func() error { return shutDown(tracers, meters, queues...) }),
	}
	if !disabled && len(s.processors) > 0 {
		t.TracerProvider = tracers
	}
	if !disabled && len(s.readers) > 0 {
		t.MeterProvider = meters
	}
	if len(queues) > 0 {
		if err := publishLosses(t.MeterProvider, queues...); err != nil {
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

// setLogLevel applies OTEL_LOG_LEVEL to the SDK's own log, which by default has only errors.
func setLogLevel() {
	verbosity := map[string]slog.Level{"warn": 1, "info": 4, "debug": 8}
	if v, ok := verbosity[env("OTEL_LOG_LEVEL")]; ok {
		otel.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: -v})))
	}
}

func describe(ctx context.Context, service string) *resource.Resource {
	// The service's attributes have no schema, so that they merge with those of any SDK version.
	res, err := resource.New(ctx,
		resource.WithAttributes(semconv.ServiceName(service), semconv.ServiceInstanceID(rand.Text())),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil { // res has all that could be read
		warn("describing the service (see OTEL_RESOURCE_ATTRIBUTES): %w", err)
	}
	return res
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

func shutDown(tracers *sdktrace.TracerProvider, meters *sdkmetric.MeterProvider, queues ...*spanQueue) error {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	metricsErr := make(chan error, 1)
	go func() { metricsErr <- meters.Shutdown(ctx) }() // exports once more, and returns that error

	for _, q := range queues {
		q.guard.reset() // this is their last chance
		context.AfterFunc(ctx, q.giveUp)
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
	for _, q := range queues {
		err = errors.Join(q.settle(), err)
	}
	if err != nil {
		return fmt.Errorf("otelsetup: %w", err)
	}
	return nil
}
