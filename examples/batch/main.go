// Batch prints the SHA-256 of every file in a directory tree, in the format of sha256sum.
//
//	go run ./examples/batch [-workers n] [path ...]
//
// The files are hashed in parallel but printed in order, in the same memory however many there are.
// Progress goes to standard error. Ctrl-C stops it at once, even within a large file, and every line
// printed until then is whole and right.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/penstock-go/penstock/executor"
)

func main() {
	workers := flag.Int("workers", runtime.GOMAXPROCS(0), "how many files to hash at once")
	flag.Parse()
	paths := flag.Args()
	if len(paths) == 0 {
		paths = []string{"."}
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills the process

	if err := run(ctx, paths, *workers, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "batch:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, paths []string, workers int, stdout, stderr io.Writer) error {
	pool, err := executor.New(executor.WithName("hash"), executor.Fixed(workers))
	if err != nil {
		return err
	}
	defer pool.Close()

	progress := showProgress(stderr, pool)
	defer progress.finish()

	hash := func(ctx context.Context, f file) (string, error) { return f.checksumLine(ctx, progress) }
	unreadable := 0
	for line, err := range executor.Map(ctx, pool, walk(ctx, paths), hash) {
		if ctx.Err() != nil {
			break // Map cancels the jobs in flight, and waits for them
		}
		if err != nil {
			unreadable++
			fmt.Fprintln(stderr, err)
			continue
		}
		if _, err := fmt.Fprintln(stdout, line); err != nil {
			return err
		}
		progress.files.Add(1)
	}

	if ctx.Err() != nil {
		return fmt.Errorf("stopped early: %w", context.Cause(ctx))
	}
	if unreadable > 0 {
		return fmt.Errorf("could not read %d of the paths", unreadable)
	}
	return nil
}
