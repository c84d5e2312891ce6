package natsexec

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"
)

// An Option is a setting for [Open]. Give every consumer of a queue the same ones.
type Option func(*settings)

type settings struct {
	maxFailures           int
	firstDelay, lastDelay time.Duration
	ackWait               time.Duration
	replicas              int
	logger                *slog.Logger
	tracerProvider        trace.TracerProvider
}

// WithMaxFailures sets how often a job may fail before it is dead. The default is 10.
func WithMaxFailures(n int) Option {
	return func(s *settings) { s.maxFailures = n }
}

// WithBackoff sets the wait before a failed or refused job is redelivered. It doubles from first to
// longest, and up to half of each wait is taken off at random. The defaults are a second and a minute.
func WithBackoff(first, longest time.Duration) Option {
	return func(s *settings) { s.firstDelay, s.lastDelay = first, longest }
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

func newSettings(opts []Option) (settings, error) {
	s := settings{
		maxFailures: 10, firstDelay: time.Second, lastDelay: time.Minute, ackWait: 30 * time.Second,
		replicas: 1, logger: slog.Default(), tracerProvider: otel.GetTracerProvider(),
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
	case s.firstDelay <= 0 || s.lastDelay < s.firstDelay || s.lastDelay > maxDelay:
		return s, fmt.Errorf("the backoff is %v to %v; it must be positive, in order and at most %v", s.firstDelay, s.lastDelay, maxDelay)
	case s.ackWait < time.Second:
		return s, fmt.Errorf("the ack wait is %v; it must be at least 1s", s.ackWait)
	case s.replicas < 1:
		return s, fmt.Errorf("replicas is %d; it must be at least 1", s.replicas)
	case s.logger == nil:
		return s, errors.New("the logger is nil")
	case s.tracerProvider == nil:
		return s, errors.New("the tracer provider is nil")
	}
	return s, nil
}
