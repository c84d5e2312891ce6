package natsexec

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/penstock-go/penstock/internal/delay"
)

// An Option is a setting for [Open]. Give every consumer of a queue the same ones.
type Option func(*settings)

const (
	minAckWait = time.Second
	// maxDelay bounds every wait, so that a job comes back long before its record expires.
	maxDelay = 24 * time.Hour
)

type settings struct {
	maxFailures    int
	delays         delay.Backoff
	ackWait        time.Duration
	replicas       int
	logger         *slog.Logger
	tracerProvider trace.TracerProvider
	meterProvider  metric.MeterProvider
}

// WithMaxFailures sets how often a job may fail before it is dead. The default is 10.
func WithMaxFailures(n int) Option {
	return func(s *settings) { s.maxFailures = n }
}

// WithBackoff sets the wait before a failed or refused job is redelivered. It doubles from first to
// longest. Jitter moves each wait by up to half, but never above longest. The defaults are a second and
// a minute.
func WithBackoff(first, longest time.Duration) Option {
	return func(s *settings) { s.delays = delay.Backoff{First: first, Longest: longest} }
}

// WithAckWait sets how long a process may be silent before its jobs go to another. It does not
// limit how long a job may run. The default is 30 s, and the least is a second.
func WithAckWait(d time.Duration) Option {
	return func(s *settings) { s.ackWait = d }
}

// WithReplicas sets how many servers of a cluster keep the queue, if it has to be created. The
// default is 1.
func WithReplicas(n int) Option {
	return func(s *settings) { s.replicas = n }
}

// WithLogger sets where failed jobs, dead jobs and trouble with the server are logged. The default
// is [slog.Default].
func WithLogger(l *slog.Logger) Option {
	return func(s *settings) { s.logger = l }
}

// WithTracerProvider sets where the spans come from. The default is the global provider.
func WithTracerProvider(p trace.TracerProvider) Option {
	return func(s *settings) { s.tracerProvider = p }
}

// WithMeterProvider sets where the queue's gauges go. The default is the global provider.
func WithMeterProvider(p metric.MeterProvider) Option {
	return func(s *settings) { s.meterProvider = p }
}

func newSettings(opts []Option) (settings, error) {
	s := settings{
		maxFailures: 10, delays: delay.Backoff{First: time.Second, Longest: time.Minute}, ackWait: 30 * time.Second,
		replicas: 1, logger: slog.Default(), tracerProvider: otel.GetTracerProvider(), meterProvider: otel.GetMeterProvider(),
	}
	for i, opt := range opts {
		if opt == nil {
			return s, fmt.Errorf("option %d is nil", i+1)
		}
		opt(&s)
	}
	switch {
	case s.maxFailures < 1:
		return s, fmt.Errorf("max failures is %d; it must be at least 1", s.maxFailures)
	case s.delays.First <= 0 || s.delays.Longest < s.delays.First || s.delays.Longest > maxDelay:
		return s, fmt.Errorf("the backoff is %v to %v; it must be positive, in order and at most %v", s.delays.First, s.delays.Longest, maxDelay)
	case s.ackWait < minAckWait:
		return s, fmt.Errorf("the ack wait is %v; it must be at least %v", s.ackWait, minAckWait)
	case s.replicas < 1:
		return s, fmt.Errorf("replicas is %d; it must be at least 1", s.replicas)
	case s.logger == nil:
		return s, errors.New("the logger is nil")
	case s.tracerProvider == nil:
		return s, errors.New("the tracer provider is nil")
	case s.meterProvider == nil:
		return s, errors.New("the meter provider is nil")
	}
	return s, nil
}
