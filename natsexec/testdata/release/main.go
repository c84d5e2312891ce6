// Release is built in a copy of the last release, and leaves its kinds of stored state on a server.
package main

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
)

func main() {
	ctx := context.Background()
	js := must(jetstream.New(must(nats.Connect(os.Args[1], nats.Timeout(time.Minute))), jetstream.WithDefaultTimeout(time.Minute)))
	q := must(natsexec.Open(ctx, js, "test", natsexec.WithBackoff(time.Millisecond, time.Millisecond),
		natsexec.WithAckWait(5*time.Second), natsexec.WithLogger(slog.New(slog.DiscardHandler))))
	publish := func(id string, data []byte) { check(q.Publish(ctx, natsexec.Message{Name: "job", ID: id, Data: data})) }
	// run publishes a job, and stops consuming when it has failed so many times.
	run := func(id string, data []byte, times int, err error) {
		publish(id, data)
		e := must(executor.New(executor.Single()))
		defer e.Close()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		check(q.Consume(ctx, e, natsexec.Handlers{"job": func(_ context.Context, m natsexec.Message) error {
			if m.ID == id && m.Failures == times-1 {
				stop()
			}
			return err
		}}))
	}

	run("permanent", []byte("a"), 1, executor.Permanent(errors.New("no such user")))
	run("exhausted", []byte("b"), 10, errors.New("timed out"))
	run("oversized", bytes.Repeat([]byte("c"), 1<<20-100), 1, executor.Permanent(errors.New("too large")))

	// The verdict on this one is only in the bucket.
	dead := must(js.Stream(ctx, "penstock-dead-test")).CachedInfo().Config
	full := dead
	full.MaxMsgs = 4
	must(js.UpdateStream(ctx, full))
	run("unburied", []byte("d"), 1, executor.Permanent(errors.New("no room")))
	run("failing", []byte("e"), 3, errors.New("not yet"))
	must(js.UpdateStream(ctx, dead))
	publish("waiting", []byte("f"))
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
