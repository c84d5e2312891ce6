package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"golang.org/x/sync/errgroup"

	"github.com/penstock-go/penstock/otelexec/otelsetup"
)

// tour starts the service, plays each scene, stops it and shows one trace.
func (d *demo) tour(ctx context.Context) error {
	spans := tracetest.NewSpanRecorder()
	err := d.open(ctx, func() error {
		d.greet()
		d.printf("Its database can answer %d queries a second. The pool has not been told so.\n", capacity)

		serving, stop := context.WithCancel(context.WithoutCancel(ctx))
		var g errgroup.Group
		g.Go(func() error { return d.serve(serving, d.listener) })
		g.Go(func() error {
			defer stop()
			defer d.transport.CloseIdleConnections()
			return d.playAll(ctx)
		})
		return g.Wait()
	}, otelsetup.WithSpanProcessor(spans))
	printWaterfall(d.out, spans.Ended())
	return err
}

func (d *demo) playAll(ctx context.Context) error {
	for i, s := range []scene{hang, overload, calm} {
		d.printf("\n%d. %s: %d requests a second\n   %s\n\n", i+1, s.title, s.rate, s.expect)
		seen, err := d.play(ctx, s)
		if err != nil || ctx.Err() != nil {
			return err
		}
		d.printf("%s   limits    %s\n", seen, d.limits())
	}
	return nil
}

func (d *demo) limits() string {
	var each []string
	for _, limit := range d.pool.ConcurrencyLimits() {
		each = append(each, fmt.Sprintf("%s: %d at a time (%s)", cmp.Or(limit.Job, "all jobs"), limit.Value, limit.Reason))
	}
	return cmp.Or(strings.Join(each, "; "), "none")
}

func millis(d time.Duration) string {
	return fmt.Sprintf("%d ms", d.Round(time.Millisecond).Milliseconds())
}
