package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec/otelsetup"
)

const (
	capacity    = int(workers * time.Second / serviceTime) // requests a second
	phaseLength = 2 * time.Second
)

// tour starts the service, plays its customers through four phases, stops it and shows one trace.
func tour(ctx context.Context, listener net.Listener, transport http.RoundTripper, out io.Writer) error {
	spans := tracetest.NewSpanRecorder()
	s, err := start(ctx, listener, out, otelsetup.WithSpanProcessor(spans))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "It has %d Workers and a request takes %s, so it can serve %d a second.\n", workers, millis(serviceTime), capacity)

	client := &http.Client{Transport: transport}
	for i, phase := range []struct {
		title, expect string
		rate          int
		paymentsDown  bool
	}{
		{"Normal load", "There is room for everyone.", capacity / 2, false},
		{"Overload", "Orders go first. The excess is shed, so those who are served barely wait.", capacity * 3, false},
		{"Payments are down", "The breaker for orders opens, and spares the dependency. Browsing goes on.", capacity / 2, true},
		{"Recovery", "A trial order succeeds, and the breaker closes.", capacity / 2, false},
	} {
		fmt.Fprintf(out, "\n%d. %s: %d requests a second\n   %s\n\n", i+1, phase.title, phase.rate, phase.expect)
		s.shop.paymentsDown.Store(phase.paymentsDown)
		var products, orders tally
		if err = sendCustomers(ctx, client, s.url, phase.rate, &products, &orders); err != nil {
			break
		}
		fmt.Fprintf(out, "   products  %s\n   orders    %s\n", &products, &orders)
		fmt.Fprintf(out, "   breaker   %s\n", breakerState(s.api, "POST /orders"))
		if ctx.Err() != nil {
			break
		}
	}
	client.CloseIdleConnections()

	fmt.Fprint(out, "\nA graceful stop\n\n")
	err = errors.Join(err, s.stop())
	printWaterfall(out, spans.Ended())
	return err
}

func breakerState(e *executor.Executor, route string) string {
	for _, gauge := range e.Gauges() {
		if gauge.Name == "breaker.state" && gauge.Key == route {
			return gauge.Text
		}
	}
	return "unused"
}

func millis(d time.Duration) string {
	return fmt.Sprintf("%d ms", d.Round(time.Millisecond).Milliseconds())
}
