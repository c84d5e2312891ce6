package otelexec

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/telemetry"
)

// Limits for each executor. Past its own limit, the SDK drops all of a new series' attributes, the
// executor's name among them.
const (
	maxJobNames  = 200
	maxFailures  = 500
	maxGauges    = 100
	maxGaugeKeys = 500 // of each gauge, so that one keyed by tenant cannot crowd out the breakers
)

const outcomes = executor.Canceled + 1

// series holds one executor's attribute sets. Each is built once, and their number is bounded.
type series struct {
	base     []attribute.KeyValue
	jobs     *cache[string, *endings]
	otherJob *endings
	failures *cache[failure, *ending]
	gauges   *cache[gaugeID, *gaugeKeys]
}

// An ending is one way in which jobs of one name end, in the forms that the API takes.
type ending struct {
	attributes []attribute.KeyValue  // of the span
	durations  []metric.RecordOption // without error.type, which would multiply the buckets
	errors     []metric.AddOption    // nil if there was no error
}

// endings has an ending for each outcome, with an error of unknown type for all but Succeeded.
type endings [outcomes]*ending

type failure struct {
	untyped   *ending
	errorType string
}

type gaugeID struct{ layer, name string }

type gaugeKeys = cache[string, metric.MeasurementOption]

func newSeries(executorName string, extra []attribute.KeyValue) *series {
	s := &series{base: slices.Concat(extra, []attribute.KeyValue{executorKey.String(telemetry.Label(executorName))})}
	s.jobs = newCache(maxJobNames, s.newEndings)
	s.otherJob = s.newEndings(telemetry.Other)
	s.failures = newCache(maxFailures, newFailure)
	s.gauges = newCache(maxGauges, s.newGaugeKeys)
	return s
}

// option returns the executor's attributes and the given ones, for a measurement.
func (s *series) option(attrs ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(slices.Concat(s.base, attrs)...)
}

func (s *series) newEndings(name string) *endings {
	var all endings
	for outcome := range outcomes {
		attrs := []attribute.KeyValue{outcomeKey.String(outcome.String())}
		if name != "" {
			attrs = append(attrs, jobKey.String(name))
		}
		e := &ending{attributes: slices.Concat(s.base, attrs), durations: []metric.RecordOption{s.option(attrs...)}}
		if outcome != executor.Succeeded {
			e = e.withError(e.attributes, telemetry.Other)
		}
		all[outcome] = e
	}
	return &all
}

func newFailure(f failure) *ending {
	attrs := f.untyped.attributes
	return f.untyped.withError(attrs[:len(attrs)-1], f.errorType)
}

// withError returns a copy of e whose attributes are attrs and then error.type.
func (e *ending) withError(attrs []attribute.KeyValue, errorType string) *ending {
	attrs = append(slices.Clip(attrs), semconv.ErrorTypeKey.String(errorType))
	return &ending{attrs, e.durations, []metric.AddOption{metric.WithAttributes(attrs...)}}
}

func (s *series) ending(job executor.Job, result executor.Result) *ending {
	all, ok := s.jobs.get(telemetry.Label(job.Name))
	if !ok {
		all = s.otherJob
	}
	e := all[result.Outcome]
	if result.Outcome == executor.Succeeded {
		return e
	}
	if typed, ok := s.failures.get(failure{e, telemetry.ErrorType(result.Err)}); ok {
		return typed
	}
	return e
}

func (s *series) newGaugeKeys(id gaugeID) *gaugeKeys {
	return newCache(maxGaugeKeys, func(key string) metric.MeasurementOption {
		return s.option(middlewareKey.String(id.layer), gaugeNameKey.String(id.name), gaugeKeyKey.String(key))
	})
}

// gauge returns the attributes of a reading, unless it is one too many.
func (s *series) gauge(g executor.Gauge) (metric.MeasurementOption, bool) {
	keys, ok := s.gauges.get(gaugeID{telemetry.Label(g.Layer), telemetry.Label(g.Name)})
	if !ok {
		return nil, false
	}
	return keys.get(telemetry.Label(g.Key))
}
