package main

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"

	"github.com/penstock-go/penstock/otelexec/otelsetup"
)

// A telemetry sends traces wherever the OTEL_* variables say, and keeps metrics for Prometheus.
type telemetry struct {
	*otelsetup.Telemetry
	metrics http.Handler
}

func startTelemetry(ctx context.Context, opts []otelsetup.Option) (*telemetry, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := otelprometheus.New(otelprometheus.WithRegisterer(registry))
	if err != nil {
		return nil, err
	}
	sdk, err := otelsetup.Start(ctx, "shop", append(opts, otelsetup.WithMetricReader(reader))...)
	if err != nil {
		return nil, err
	}
	return &telemetry{sdk, promhttp.HandlerFor(registry, promhttp.HandlerOpts{EnableOpenMetrics: true})}, nil
}
