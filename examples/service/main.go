// Service is a small web shop that runs its handlers on Penstock.
//
//	go run ./examples/service          take the shop through good times and bad, then stop
//	go run ./examples/service -serve   only serve, until Ctrl-C or SIGTERM
//
// It needs nothing else running, and sends nothing anywhere. To see its traces in Jaeger, set
// OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318.
//
// Start reading at service.go, which is all that a real service would need.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:0", "`host:port` to listen on; port 0 picks a free one")
	serveOnly := flag.Bool("serve", false, "skip the tour, and serve until Ctrl-C or SIGTERM")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: the flags are -serve and -addr", flag.Arg(0))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills the process

	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	if *serveOnly {
		err = serve(ctx, listener)
	} else {
		err = tour(ctx, listener, &http.Transport{MaxIdleConnsPerHost: 256}, os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, listener net.Listener) error {
	s, err := start(ctx, listener, os.Stdout)
	if err != nil {
		return err
	}
	fmt.Printf("\nTry\n  curl %[1]s/products/7\n  curl %[1]s/orders -d product=7\n\n", s.url)
	select {
	case <-ctx.Done():
	case err = <-s.serveErr:
	}
	return errors.Join(err, s.stop())
}
