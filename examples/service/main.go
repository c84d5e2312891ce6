// Service is a small web shop that runs on one Penstock pool, set up by a file.
//
//	go run ./examples/service          take the shop through good times and bad, then stop
//	go run ./examples/service -serve   serve until Ctrl-C or SIGTERM; SIGHUP reloads the settings
//
// It needs nothing else running, and sends nothing anywhere. To see its traces in Jaeger, set
// OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318.
//
// Start reading at settings.yaml and service.go, which are all that a real service would need.
package main

import (
	"context"
	_ "embed"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

//go:embed settings.yaml
var builtInSettings []byte

func main() {
	addr := flag.String("addr", "127.0.0.1:0", "`host:port` to listen on; port 0 picks a free one")
	path := flag.String("settings", "", "the settings `file`; by default, a temporary copy of settings.yaml")
	serveOnly := flag.Bool("serve", false, "skip the tour, and serve until Ctrl-C or SIGTERM")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: the flags are -serve, -addr and -settings", flag.Arg(0))
	}
	if err := run(*addr, *path, *serveOnly); err != nil {
		log.Fatal(err)
	}
}

func run(addr, path string, serveOnly bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills the process

	if path == "" {
		folder, err := os.MkdirTemp("", "shop")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		path = filepath.Join(folder, "settings.yaml")
		if err := os.WriteFile(path, builtInSettings, 0o600); err != nil {
			return err
		}
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	d := &demo{path: path, listener: listener, transport: &http.Transport{MaxIdleConnsPerHost: 1024}, out: os.Stdout}
	if serveOnly {
		return d.host(ctx)
	}
	return d.tour(ctx)
}
