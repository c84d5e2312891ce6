package otelexec

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/penstock-go/penstock/executor"
)

// An Option is a setting for [New]. A nil argument is reported by [executor.New].
type Option func(*settings)

type settings struct {
	// The providers are functions because the globals may be set after New.
	tracerProvider func() trace.TracerProvider
	meterProvider  func() metric.MeterProvider

	filter         func(executor.Job) bool
	spanName       func(executor.Job) string
	attributes     []attribute.KeyValue
	spanAttributes func(context.Context, executor.Job) []attribute.KeyValue
	linkedRoots    bool
	tenants        int // how many have counters of their own
	err            error
}

func newSettings(opts []Option) settings {
	s := settings{tracerProvider: otel.GetTracerProvider, meterProvider: otel.GetMeterProvider}
	for i, opt := range opts {
		if s.require(opt != nil, fmt.Sprint("option ", i+1)) {
			opt(&s)
		}
	}
	return s
}

func (s *settings) require(given bool, what string) bool {
	if !given {
		s.err = errors.Join(s.err, fmt.Errorf("%s is nil", what))
	}
	return given
}

// WithTracerProvider sends spans to p instead of the global provider.
func WithTracerProvider(p trace.TracerProvider) Option {
	return func(s *settings) {
		if s.require(p != nil, "the provider of WithTracerProvider") {
			s.tracerProvider = func() trace.TracerProvider { return p }
		}
	}
}

// WithMeterProvider sends metrics to p instead of the global provider.
func WithMeterProvider(p metric.MeterProvider) Option {
	return func(s *settings) {
		if s.require(p != nil, "the provider of WithMeterProvider") {
			s.meterProvider = func() metric.MeterProvider { return p }
		}
	}
}

// WithFilter leaves out the jobs for which keep returns false: they have no span, and no part in
// the metrics by job name. The executor's totals still count them.
func WithFilter(keep func(executor.Job) bool) Option {
	return func(s *settings) {
		s.require(keep != nil, "the function of WithFilter")
		s.filter = keep
	}
}

// WithSpanName names each job's span. By default, or if name returns "", a span has its job's
// name, or else its executor's.
func WithSpanName(name func(executor.Job) string) Option {
	return func(s *settings) {
		s.require(name != nil, "the function of WithSpanName")
		s.spanName = name
	}
}

// WithAttributes adds fixed attributes to every job's span and to every metric. Repeats append.
func WithAttributes(attrs ...attribute.KeyValue) Option {
	return func(s *settings) { s.attributes = append(s.attributes, attrs...) }
}

// WithSpanAttributes adds attributes of a job's own to its span. They never reach the metrics, so
// they may take any number of values. The function is called as the job ends, and only if its span
// is recorded.
func WithSpanAttributes(attrs func(context.Context, executor.Job) []attribute.KeyValue) Option {
	return func(s *settings) {
		s.require(attrs != nil, "the function of WithSpanAttributes")
		s.spanAttributes = attrs
	}
}

// WithLinkedRoots starts a new trace for each job that nobody waits for, with a link to its
// submitter's span. By default only the runs of a repeating schedule do, and the jobs of
// [executor.Executor.Execute] and After stay in their submitter's trace however late they run.
func WithLinkedRoots() Option {
	return func(s *settings) { s.linkedRoots = true }
}

// WithTenantCounters counts each tenant's jobs by outcome, in penstock.tenant.jobs. The first limit
// tenants of each executor, from 1 to 300, have series of their own. Later ones share "_OTHER".
func WithTenantCounters(limit int) Option {
	return func(s *settings) {
		if limit < 1 || limit > maxTenants {
			s.err = errors.Join(s.err, fmt.Errorf("the limit of WithTenantCounters is %d: want 1 to %d", limit, maxTenants))
		}
		s.tenants = limit
	}
}
