package otelsetup

import (
	"context"
	"log/slog"
	"regexp"
	"strconv"
	"sync"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// The OTLP exporters give these answers of a collector only as the text of an error.
var (
	partialSuccess = regexp.MustCompile(`(?s)OTLP partial success: .* \((\d+) [a-z ]+ rejected\)$`)
	tooLarge       = regexp.MustCompile(`(?i): 413 |too large|larger than max`)
	notFound       = regexp.MustCompile(`: 404 `)
)

// rejected returns how many items a collector turned down, if it accepted the request. With none,
// its answer is only a warning.
func rejected(err error) (items int, accepted bool) {
	match := partialSuccess.FindStringSubmatch(err.Error())
	if match == nil {
		return 0, false
	}
	items, err = strconv.Atoi(match[1])
	return items, err == nil
}

// lenientMetrics logs one line, instead of failing every export, when a collector only warns or,
// like Jaeger, takes no metrics.
type lenientMetrics struct {
	sdkmetric.Exporter
	optional bool // metrics were not asked for by name, only through the shared endpoint
	notice   sync.Once
}

func (l *lenientMetrics) Export(ctx context.Context, data *metricdata.ResourceMetrics) error {
	err := l.Exporter.Export(ctx, data)
	if err == nil {
		return nil
	}
	switch items, accepted := rejected(err); {
	case accepted && items == 0:
		l.notice.Do(func() { warn("the collector warns: %w", err) })
	case l.optional && (status.Code(err) == codes.Unimplemented || notFound.MatchString(err.Error())):
		l.notice.Do(func() {
			slog.Info("otelsetup: the collector takes no metrics; OTEL_METRICS_EXPORTER=none stops offering them")
		})
	default:
		return err
	}
	return nil
}
