// Command grpc follows one order through two services and prints its trace: an HTTP front calls a
// gRPC back end, which answers and leaves two jobs to a background Worker. The order's priority
// goes with it all the way.
//
// With OTEL_EXPORTER_OTLP_ENDPOINT set, the trace also goes to that collector.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/penstock-go/penstock/otelexec/otelsetup"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	spans := tracetest.NewSpanRecorder()
	err := placeOneOrder(ctx, out, otelsetup.WithSpanProcessor(spans))
	printTrace(out, spans.Ended())
	return err
}

// placeOneOrder returns when both services have stopped, and so after the background jobs.
func placeOneOrder(ctx context.Context, out io.Writer, record otelsetup.Option) (err error) {
	warehouse, err := newService(ctx, "warehouse", record)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, warehouse.close()) }()
	if err := serveWarehouse(warehouse); err != nil {
		return err
	}

	storefront, err := newService(ctx, "storefront", record)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, storefront.close()) }()
	if err := serveStorefront(storefront, warehouse.listener.Addr().String()); err != nil {
		return err
	}

	resp, err := http.Post("http://"+storefront.listener.Addr().String()+"/orders/teapot", "", nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	fmt.Fprintf(out, "POST /orders/teapot: %s: ", resp.Status)
	_, err = io.Copy(out, resp.Body)
	return err
}
