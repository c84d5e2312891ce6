// Command overload puts Penstock and its peers in front of healthy and overloaded services, and prints
// Markdown tables.
//
//	go run ./overload                 # seeded kinds of load, in virtual time
//	go run ./overload -cache peers.json -chart ../docs/images/overload.svg
//	go run ./overload processors      # handlers that compute, on real sockets
//	go run ./overload postgres        # a real PostgreSQL behind a database/sql pool
//	go run ./overload wrk             # healthy handlers under wrk
//
// Each takes -only and -who, which are regular expressions for the loads and the contenders, and -h.
// Those in real time need a quiet machine. All their load goes to servers that they start on loopback.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
)

// A selection is which loads and contenders to run.
type selection struct{ only, who regexp.Regexp }

func main() {
	log.SetFlags(0)
	command, args := "virtual", os.Args[1:]
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		command, args = args[0], args[1:]
	}
	chosen, everything := new(selection), regexp.MustCompile("")
	flag.TextVar(&chosen.only, "only", everything, "a regular expression for the loads to run")
	flag.TextVar(&chosen.who, "who", everything, "a regular expression for the contenders to run")

	var run func(context.Context, *selection) error
	switch command {
	case "virtual":
		run = virtualCommand()
	case "processors":
		run = interruptible(processorsCommand())
	case "postgres":
		run = interruptible(postgresCommand())
	case "wrk":
		run = interruptible(wrkCommand())
	case "serve":
		run = serveCommand()
	default:
		log.Fatalf("the command is %q; it must be virtual, processors, postgres or wrk", command)
	}
	if err := flag.CommandLine.Parse(args); err != nil || flag.NArg() > 0 {
		log.Fatalf("cannot read %q; the command comes before the flags", flag.Args())
	}
	if err := run(context.Background(), chosen); err != nil {
		log.Fatal(err)
	}
}

// interruptible lets a command stop the servers that it has started.
func interruptible(run func(context.Context, *selection) error) func(context.Context, *selection) error {
	return func(ctx context.Context, chosen *selection) error {
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		return run(ctx, chosen)
	}
}

// must is for settings that are written in this program.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
