package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
	"github.com/penstock-go/penstock/otelexec"
)

const (
	photos       = 300
	flakyPhoto   = "photo-7"
	corruptPhoto = "photo-13"
	halfway      = "photo-150"
)

func tour(ctx context.Context, out io.Writer, js jetstream.JetStream, queue string) error {
	q, err := natsexec.Open(ctx, js, queue,
		natsexec.WithBackoff(100*time.Millisecond, time.Second), natsexec.WithLogger(slog.New(slog.NewTextHandler(out, nil))))
	if err != nil {
		return err
	}
	var batch []natsexec.Message
	for i := range photos + 1 {
		photo := fmt.Sprint("photo-", i%photos) // the first one twice
		batch = append(batch, natsexec.Message{Name: "resize", Data: []byte(photo), ID: photo})
	}
	if _, err := q.PublishBatch(ctx, batch); err != nil {
		return err
	}
	fmt.Fprintf(out, "published %d jobs, one of them a duplicate\n", photos+1)

	// In production each executor is in a process of its own.
	var fleet []*executor.Executor
	for _, name := range []string{"north", "east", "west"} {
		e, err := executor.New(executor.WithName(name), executor.Fixed(4), executor.WithMiddleware(otelexec.New()))
		if err != nil {
			return err
		}
		defer e.Close()
		fleet = append(fleet, e)
	}
	stopWest := sync.OnceFunc(func() {
		fmt.Fprintln(out, "stopping west in mid-job")
		fleet[2].ShutdownNow()
	})
	handlers := natsexec.Handlers{"resize": func(ctx context.Context, m natsexec.Message) error {
		if string(m.Data) == halfway {
			stopWest()
		}
		return resize(ctx, m)
	}}
	if err := drain(ctx, q, fleet, handlers); err != nil {
		return err
	}

	var total uint64
	for _, e := range fleet {
		fmt.Fprintf(out, "%-5s resized %d\n", e.Name(), e.Stats().Succeeded)
		total += e.Stats().Succeeded
	}
	fmt.Fprintf(out, "total resized %d\n", total)
	return printDeadLetters(ctx, out, q)
}

func resize(ctx context.Context, m natsexec.Message) error {
	switch photo := string(m.Data); {
	case photo == corruptPhoto:
		return executor.Permanent(errors.New("not an image"))
	case photo == flakyPhoto && m.Failures < 2:
		return errors.New("storage timed out")
	}
	select {
	case <-time.After(40 * time.Millisecond):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// drain consumes on every executor until the queue is empty. A service would go on until its signal.
func drain(ctx context.Context, q *natsexec.Queue, fleet []*executor.Executor, handlers natsexec.Handlers) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	for _, e := range fleet {
		group.Go(func() error {
			if err := q.Consume(ctx, e, handlers); !errors.Is(err, executor.ErrShutdown) {
				return err
			}
			return nil
		})
	}
	group.Go(func() error {
		for tick := time.Tick(50 * time.Millisecond); ; <-tick {
			stats, err := q.Stats(ctx)
			if err != nil {
				return fmt.Errorf("waiting for the queue to empty: %w", err)
			}
			if stats.Backlog == 0 {
				stop()
				return nil
			}
		}
	})
	return group.Wait()
}

func printDeadLetters(ctx context.Context, out io.Writer, q *natsexec.Queue) error {
	for letter, err := range q.DeadLetters(ctx) {
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "dead letter: %s (%s: %s)\n", letter.Data, letter.Reason, letter.Error)
	}
	return nil
}
