package otelexec

import (
	"context"
	"errors"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/telemetry"
)

// Limits for each executor. Past its own limit, 2,000 series of a metric, the SDK drops all of a new
// series' attributes, the executor's name among them.
const (
	maxJobNames  = 200
	maxDetails   = 500
	maxTenants   = 300
	maxGauges    = 100
	maxGaugeKeys = 500 // of each gauge, so that one keyed by tenant cannot crowd out the breakers
)

const outcomes = executor.Canceled + 1

// series holds one executor's attribute sets. Each is built once, and their number is bounded.
type series struct {
	spanBase, metricBase []attribute.KeyValue

	jobs    *labelCache[*[outcomes]*ending]
	details *cache[detail, *ending]
	tenants *labelCache[*[outcomes][]metric.AddOption] // nil unless they are counted
	gauges  *cache[gaugeID, *gaugeKeys]
}

// An ending is one way in which jobs of one name end, in the forms that the API takes.
type ending struct {
	job        []attribute.KeyValue  // the name and outcome
	attributes []attribute.KeyValue  // of the span
	durations  []metric.RecordOption // without the detail, which would multiply the buckets
	count      []metric.AddOption    // of the error or the answer
}

// A detail says why a job did not succeed, or who answered it.
type detail struct {
	plain      *ending
	errorType  string
	blamed     executor.Party
	overQuota  bool
	answeredBy string
}

type (
	gaugeID   struct{ layer, name string }
	gaugeKey  struct{ key, reason string }
	gaugeKeys = cache[gaugeKey, metric.MeasurementOption]
)

func newSeries(nameOnSpans, nameInMetrics string, from settings) *series {
	s := &series{
		spanBase:   append(slices.Clip(from.attributes), executorKey.String(nameOnSpans)),
		metricBase: append(slices.Clip(from.attributes), executorKey.String(nameInMetrics)),
	}
	s.jobs = newLabelCache(maxJobNames, s.newEndings)
	s.details = newCache(maxDetails, s.newDetailed)
	s.gauges = newCache(maxGauges, s.newGaugeKeys)
	if from.tenants > 0 {
		s.tenants = newLabelCache(from.tenants, s.newTenant)
	}
	return s
}

// option returns the executor's attributes and the given ones, for a measurement.
func (s *series) option(attrs ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(slices.Concat(s.metricBase, attrs)...)
}

func (s *series) ending(name string, result executor.Result) *ending {
	d := detail{plain: s.jobs.get(name)[result.Outcome]}
	switch {
	case result.Outcome != executor.Succeeded:
		d.errorType, d.blamed = telemetry.ErrorType(result.Err), result.Blamed
		if result.Abandoned { // many clients report that with an error of their own
			d.errorType = telemetry.ErrorType(context.Canceled)
		}
		d.overQuota = errors.Is(result.Err, executor.ErrOverQuota)
	case result.AnsweredBy != "":
		d.answeredBy = telemetry.Label(result.AnsweredBy)
	default:
		return d.plain
	}
	if detailed, ok := s.details.get(d); ok {
		return detailed
	}
	return d.plain
}

// newEndings returns a name's plain endings, in which any error is of an unknown type.
func (s *series) newEndings(name string) *[outcomes]*ending {
	var all [outcomes]*ending
	for outcome := range outcomes {
		job := []attribute.KeyValue{outcomeKey.String(outcome.String())}
		if name != "" {
			job = append(job, jobKey.String(name))
		}
		if outcome == executor.Succeeded {
			all[outcome] = s.newEnding(job)
		} else {
			all[outcome] = s.newEnding(job, semconv.ErrorTypeKey.String(telemetry.Other))
		}
	}
	return &all
}

func (s *series) newDetailed(d detail) *ending {
	if d.answeredBy != "" {
		return s.newEnding(d.plain.job, answeredByKey.String(d.answeredBy))
	}
	attrs := []attribute.KeyValue{semconv.ErrorTypeKey.String(d.errorType), blamedKey.String(d.blamed.String())}
	if d.overQuota {
		attrs = append(attrs, overQuotaKey.Bool(true))
	}
	return s.newEnding(d.plain.job, attrs...)
}

func (s *series) newEnding(job []attribute.KeyValue, detail ...attribute.KeyValue) *ending {
	return &ending{
		job:        job,
		attributes: slices.Concat(s.spanBase, job, detail),
		durations:  []metric.RecordOption{s.option(job...)},
		count:      []metric.AddOption{s.option(slices.Concat(job, detail)...)},
	}
}

func (s *series) newTenant(tenant string) *[outcomes][]metric.AddOption {
	var all [outcomes][]metric.AddOption
	for outcome := range outcomes {
		all[outcome] = []metric.AddOption{s.option(tenantKey.String(tenant), outcomeKey.String(outcome.String()))}
	}
	return &all
}

func (s *series) newGaugeKeys(id gaugeID) *gaugeKeys {
	return newCache(maxGaugeKeys, func(k gaugeKey) metric.MeasurementOption {
		attrs := []attribute.KeyValue{middlewareKey.String(id.layer), gaugeNameKey.String(id.name), gaugeKeyKey.String(k.key)}
		if k.reason != "" {
			attrs = append(attrs, reasonKey.String(k.reason))
		}
		return s.option(attrs...)
	})
}

// gauge returns the attributes of a reading, unless it is one too many.
func (s *series) gauge(g executor.Gauge) (metric.MeasurementOption, bool) {
	keys, ok := s.gauges.get(gaugeID{telemetry.Label(g.Layer), telemetry.Label(g.Name)})
	if !ok {
		return nil, false
	}
	k := gaugeKey{key: telemetry.Label(g.Key)}
	// Another gauge's text only spells its value, and would start a new series at each change.
	if g.Name == "concurrency_limit" {
		k.reason = telemetry.Label(g.Text)
	}
	return keys.get(k)
}
