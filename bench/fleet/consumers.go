package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
)

const (
	byHand   = "hand-written"
	penstock = "natsexec"
)

// serve is a consumer process. It says that it is ready, starts when it reads a line, stops at the
// end of its input, and prints how many jobs it ran and how many allocations it made.
func serve(consumer, url string, w workload) error {
	js, err := connect(url)
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	fmt.Println("ready")
	if _, err := fmt.Scanln(new(string)); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()

	var ran atomic.Int64
	job := func([]byte) {
		time.Sleep(w.sleep)
		ran.Add(1)
	}
	consume := consumeWithNatsexec
	if consumer == byHand {
		consume = consumeByHand
	}
	if err := consume(ctx, js, w.workers, job); err != nil {
		return err
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	fmt.Println(ran.Load(), memory.Mallocs)
	return nil
}

func consumeWithNatsexec(ctx context.Context, js jetstream.JetStream, workers int, job func([]byte)) error {
	q, err := natsexec.Open(ctx, js, queueName)
	if err != nil {
		return err
	}
	var size []executor.Option
	if workers != noSize {
		size = append(size, executor.Fixed(workers))
	}
	e, err := executor.New(size...)
	if err != nil {
		return err
	}
	defer e.Close()
	return q.Consume(ctx, e, natsexec.Handlers{jobName: func(_ context.Context, m natsexec.Message) error {
		job(m.Data)
		return nil
	}})
}

// consumeByHand is the client's own continuous pull, with its prefetch of 500, feeding fixed
// goroutines. It does nothing else: no keep-alive, tracing or failure handling.
func consumeByHand(ctx context.Context, js jetstream.JetStream, workers int, job func([]byte)) error {
	source, err := js.CreateOrUpdateConsumer(ctx, streamName, jetstream.ConsumerConfig{
		Durable: "by-hand", AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: -1,
	})
	if err != nil {
		return err
	}
	messages := make(chan jetstream.Msg, 256)
	var pool sync.WaitGroup
	for range cmp.Or(workers, runtime.GOMAXPROCS(0)) {
		pool.Go(func() {
			for msg := range messages {
				job(msg.Data())
				_ = msg.Ack() // one that is lost shows as a job run twice
			}
		})
	}
	defer pool.Wait()
	defer close(messages)
	pulling, err := source.Consume(func(msg jetstream.Msg) { messages <- msg })
	if err != nil {
		return err
	}
	<-ctx.Done()
	pulling.Drain()
	<-pulling.Closed()
	return nil
}
