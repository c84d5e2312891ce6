package otelsetup

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/otel/metric"
)

const (
	scopeName = "github.com/penstock-go/penstock/otelexec/otelsetup"

	// reportDelay gathers a flood of losses into one report.
	reportDelay = 5 * time.Second
)

var errSpansLost = errors.New("spans lost")

// losses counts the spans that did not reach the collector.
type losses struct {
	mu              sync.Mutex
	total, reported int64
	cause           error       // the latest
	timer           *time.Timer // set while there is something to report
}

func (l *losses) add(spans int64, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total += spans
	l.cause = cause
	if l.timer == nil {
		l.timer = time.AfterFunc(reportDelay, l.report)
	}
}

func (l *losses) count() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.total
}

// since describes the losses after an earlier count. It is nil if there were none.
func (l *losses) since(count int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sinceLocked(count)
}

func (l *losses) sinceLocked(count int64) error {
	if l.total == count {
		return nil
	}
	return fmt.Errorf("%d %w: %w", l.total-count, errSpansLost, l.cause)
}

// report tells the error handler of the losses that it has not heard of.
func (l *losses) report() {
	l.mu.Lock()
	err := l.sinceLocked(l.reported)
	if err != nil {
		l.timer.Stop()
		l.reported, l.timer = l.total, nil
	}
	l.mu.Unlock()
	if err != nil {
		warn("%w", err)
	}
}

func publishLosses(provider metric.MeterProvider, queues ...*spanQueue) error {
	_, err := provider.Meter(scopeName).Int64ObservableCounter("penstock.span.lost",
		metric.WithUnit("{span}"),
		metric.WithDescription("Sampled spans that did not reach the collector."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			var lost int64
			for _, q := range queues {
				lost += q.losses.count()
			}
			o.Observe(lost)
			return nil
		}))
	return err
}
