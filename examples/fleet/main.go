// Fleet spreads background jobs over three consumers through NATS JetStream. One job fails twice,
// one can never succeed, one is published twice, and one consumer is stopped in mid-job.
//
// It builds and starts a server, or uses the one at NATS_URL, where it makes a queue of its own and
// deletes it afterwards. Set OTEL_EXPORTER_OTLP_ENDPOINT to see the traces.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/internal/natsserver"
	"github.com/penstock-go/penstock/otelexec/otelsetup"
)

func main() {
	if err := run(os.Stdout, os.Getenv("NATS_URL"), 15*time.Second); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, url string, limit time.Duration) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	telemetry, err := otelsetup.Start(ctx, "fleet")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, telemetry.Close()) }()

	if url == "" {
		dir, err := os.MkdirTemp("", "fleet")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		server, err := natsserver.Start(dir, "")
		if err != nil {
			return err
		}
		defer server.Stop()
		url = server.URL()
	}
	nc, err := nats.Connect(url, nats.MaxReconnects(-1))
	if err != nil {
		return fmt.Errorf("connecting to NATS_URL: %w", err)
	}
	defer nc.Close()
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "server:", nc.ConnectedUrlRedacted())

	ctx, cancel := context.WithTimeout(ctx, limit) // only now: the server's first build takes a while
	defer cancel()
	queue := "fleet-" + rand.Text()[:8]
	defer deleteQueue(js, queue)
	return tour(ctx, out, js, queue)
}

// deleteQueue ignores errors: after a failed start, some of the parts were never made.
func deleteQueue(js jetstream.JetStream, queue string) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = js.DeleteStream(ctx, "penstock-jobs-"+queue)
	_ = js.DeleteStream(ctx, "penstock-dead-"+queue)
	_ = js.DeleteKeyValue(ctx, "penstock-failures-"+queue)
}
