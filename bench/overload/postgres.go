package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/penstock-go/penstock/bench/overload/service"
)

func postgresCommand() func(context.Context, *selection) error {
	pace := pacingFlags()
	return func(ctx context.Context, chosen *selection) error {
		return withPostgres(ctx, func(database string) error {
			const connections = 10
			w := workload{service.Spec{Database: database, Connections: connections, Query: "SELECT pg_sleep(0.02)"}, connections + 2}
			var unloaded measurement
			if err := bareServer.withClient(ctx, w, func(c client) { unloaded = c.closedLoop(ctx, connections/2) }); err != nil {
				return err
			}
			return trial{
				title: "PostgreSQL: queries of 20 ms on 10 connections, with refusals due within 0.6 s", workload: w, clients: 2 * connections,
				settle: 5 * time.Second, goodput: 0.93, p99: 3 * unloaded.p99, refusal: 600 * time.Millisecond,
			}.run(ctx, pace, chosen)
		})
	}
}

// withPostgres runs a new database server for as long as use takes. It listens only on a socket in
// its own temporary folder.
func withPostgres(ctx context.Context, use func(database string) error) (err error) {
	programs, err := output(ctx, "pg_config", "--bindir")
	if err != nil {
		return fmt.Errorf("this needs PostgreSQL, such as Debian's package postgresql: %w", err)
	}
	var owner []string
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		owner = []string{"runuser", "-u", "postgres", "--"}
	}
	folder := filepath.Join(os.TempDir(), "overload-"+rand.Text())
	defer os.RemoveAll(folder)
	run := func(ctx context.Context, program string, args ...string) error {
		_, err := output(ctx, slices.Concat(owner, []string{filepath.Join(programs, program), "--pgdata", folder}, args)...)
		return err
	}
	if err := run(ctx, "initdb", "--username", "bench", "--auth", "trust", "--no-sync"); err != nil {
		return err
	}
	// Neither step is cut short, which would leave the server running.
	steady := context.WithoutCancel(ctx)
	if err := run(steady, "pg_ctl", "start", "--log", filepath.Join(folder, "log"), "-o", "-c listen_addresses= -p 5432 -k "+folder); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, run(steady, "pg_ctl", "stop", "--mode", "immediate")) }()
	return use("user=bench dbname=postgres sslmode=disable port=5432 host=" + folder)
}
