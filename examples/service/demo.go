package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec/otelsetup"
)

// A demo is the service with an audience: it plays the customers, and prints what happens.
type demo struct {
	path      string // of the settings
	listener  net.Listener
	transport *http.Transport // the customers'

	*service // set by open

	mu  sync.Mutex
	out io.Writer
}

func (d *demo) url() string { return "http://" + d.listener.Addr().String() }

func (d *demo) printf(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fmt.Fprintf(d.out, format, args...)
}

// open sets up the service, calls use, and returns once the telemetry has been sent.
func (d *demo) open(ctx context.Context, use func() error, opts ...otelsetup.Option) error {
	telemetry, err := startTelemetry(ctx, opts)
	if err != nil {
		return err
	}
	if d.service, err = newService(d.path, telemetry.metrics); err != nil {
		return errors.Join(err, telemetry.Close())
	}
	defer d.pool.Observe(executor.Observer{Event: d.printEvent})()

	err = use()
	s := d.pool.Stats()
	d.printf("\nIt stopped gracefully after %d jobs: %d succeeded, %d failed, %d rejected, %d shed, %d canceled.\n",
		s.Submitted, s.Succeeded, s.Failed+s.Panicked, s.Rejected, s.Dropped, s.Canceled)
	if lost := telemetry.Close(); lost != nil {
		log.Print(lost) // worth knowing, but the shop has done its job
	}
	return err
}

func (d *demo) greet() {
	d.printf("The shop is open at %[1]s\n  live page  %[1]s/debug/executors/\n  metrics    %[1]s/metrics\n", d.url())
}

func (d *demo) printEvent(event executor.Event) {
	d.printf("   > %s: %s\n", strings.TrimSpace(event.Name+" "+event.Key), event.Text)
}
