package natsexec

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/penstock-go/penstock/executor"
)

// A Handler does one job. Mark an error with [executor.Permanent] to give the job up at once, or
// with [executor.RetryLater] to have it wait longer than the backoff, up to a day.
type Handler func(context.Context, Message) error

// Handlers maps job names to their handlers. A job of any other name fails without reaching the
// executor, and is redelivered in case another process knows it.
type Handlers map[string]Handler

const (
	consumerName = "penstock"
	// pullWait is short because a pull is always left to end by itself. Abandoning one would strand
	// the messages on their way until their ack wait had passed.
	pullWait = 250 * time.Millisecond
	// pollInterval is how soon Resume, a reconnection, or room left by others' jobs is noticed.
	pollInterval = 10 * time.Millisecond
	// errorWait is the pause after a failed pull, and the most that the last flush may take.
	errorWait = time.Second
)

// Consume runs the queue's jobs on e, each by [executor.Executor.Do] with its [Message] as the
// Payload. It fetches only what e can start soon, and nothing while e is paused. It outlasts a
// server restart for as long as the connection keeps reconnecting.
//
// When ctx ends, Consume hands back the jobs that have not started, waits for those that have, and
// returns nil. They get ctx's values but not its cancellation: [executor.Executor.Stop] cuts them
// short. Consume stops in the same way, but with an error, if e shuts down
// ([executor.ErrShutdown]), the connection is closed or the queue is deleted.
func (q *Queue) Consume(ctx context.Context, e *executor.Executor, handlers Handlers) error {
	c, err := q.newConsumer(ctx, e, handlers)
	if err == nil {
		err = c.run(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return q.wrap(err)
	}
	return nil
}

// A consumer is one call of Consume.
type consumer struct {
	*Queue
	e        *executor.Executor
	base     context.Context   // what jobs start from; never cancelled
	routes   map[string]*route // by subject
	unrouted *route
	source   jetstream.Consumer
	ledger   ledger
	hand     *hand

	runningSuspect atomic.Bool // see runner.attempt
}

// A route is what the jobs of one name have in common. Only names that have a handler get one, so
// a producer cannot invent span names, metric series or breakers.
type route struct {
	handler Handler
	named   executor.TaskOption
	span    processSpan
}

func (q *Queue) newConsumer(ctx context.Context, e *executor.Executor, handlers Handlers) (_ *consumer, err error) {
	if e == nil {
		return nil, errors.New("the executor is nil")
	}
	c := &consumer{
		Queue: q, e: e,
		base:     trace.ContextWithSpanContext(context.WithoutCancel(ctx), trace.SpanContext{}),
		unrouted: &route{span: newProcessSpan(semconv.MessagingDestinationTemplate(q.jobPrefix + "{name}"))},
	}
	c.hand = newHand(c)
	if c.routes, err = q.routesTo(handlers); err != nil {
		return nil, err
	}
	if c.ledger, err = q.openLedger(ctx); err != nil {
		return nil, err
	}
	c.source, err = q.js.CreateOrUpdateConsumer(ctx, q.jobs.Name, jetstream.ConsumerConfig{
		Durable: consumerName, AckPolicy: jetstream.AckExplicitPolicy, AckWait: q.ackWait,
		MaxDeliver:    -1, // a limit would strand a job that was only handed back
		MaxAckPending: -1, // jobs that wait out their backoff would use it up
	})
	if err != nil {
		return nil, fmt.Errorf("opening JetStream consumer %s: %w", consumerName, err)
	}
	return c, nil
}

func (q *Queue) routesTo(handlers Handlers) (map[string]*route, error) {
	if len(handlers) == 0 {
		return nil, errors.New("there are no handlers")
	}
	routes := make(map[string]*route, len(handlers))
	for name, handler := range handlers {
		if err := checkName(name); err != nil {
			return nil, err
		}
		if handler == nil {
			return nil, fmt.Errorf("the handler of %s is nil", name)
		}
		subject := q.jobPrefix + name
		routes[subject] = &route{handler, executor.Named(name), newProcessSpan(semconv.MessagingDestinationName(subject))}
	}
	return routes, nil
}

func (c *consumer) run(ctx context.Context) error {
	var tending sync.WaitGroup
	settled := make(chan struct{})
	tending.Go(func() { c.hand.tend(settled) })

	err := c.fetch(ctx)
	c.hand.withdrawAll()
	c.hand.running.Wait()
	close(settled)
	tending.Wait()
	// The process may be about to exit. An answer that does not get out only costs a redelivery.
	_ = c.js.Conn().FlushTimeout(errorWait)
	return err
}

// fetch pulls whenever there is room, and returns why it stopped.
func (c *consumer) fetch(ctx context.Context) error {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		if err := c.stopped(ctx); err != nil {
			return err
		}
		room := c.hand.makeRoom()
		if room == 0 || !c.js.Conn().IsConnected() {
			select {
			case <-c.hand.freed:
			case <-poll.C:
			}
		} else if err := c.pull(ctx, room); err != nil {
			if err := c.recoverFrom(ctx, err); err != nil {
				return err
			}
		}
	}
}

func (c *consumer) stopped(ctx context.Context) error {
	switch {
	case c.e.State() != executor.Running:
		return fmt.Errorf("executor %q: %w", c.e.Name(), executor.ErrShutdown)
	case c.js.Conn().IsClosed():
		return nats.ErrConnectionClosed
	}
	return ctx.Err()
}

// pull asks for up to n messages, and starts each as it arrives.
func (c *consumer) pull(ctx context.Context, n int) error {
	batch, err := c.source.Fetch(n, jetstream.FetchMaxWait(pullWait))
	if err != nil {
		return err
	}
	var unwanted []jetstream.Msg
	for msg := range batch.Messages() {
		if ctx.Err() != nil || c.e.State() != executor.Running || c.e.Paused() {
			unwanted = append(unwanted, msg)
			continue
		}
		c.hand.add(msg)
	}
	for _, msg := range unwanted { // only now, or this same pull would bring them back
		c.handBack(msg, 0)
	}
	return batch.Error()
}

// recoverFrom waits out a failed pull, unless there is nothing left to pull from.
func (c *consumer) recoverFrom(ctx context.Context, failure error) error {
	c.warn(ctx, "fetching jobs", failure)
	ctx, cancel := context.WithTimeout(ctx, errorWait)
	defer cancel()
	if _, err := c.source.Info(ctx); errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	<-ctx.Done()
	return nil
}

func (c *consumer) handBack(msg jetstream.Msg, delay time.Duration) {
	c.warn(c.base, "handing a job back", msg.NakWithDelay(delay))
}

// warn logs trouble with the server. None of it loses a job: what is not acknowledged comes again.
func (c *consumer) warn(ctx context.Context, doing string, err error) {
	if err != nil {
		c.logger.WarnContext(ctx, "natsexec: "+doing+" failed", "error", err)
	}
}
