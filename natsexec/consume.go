package natsexec

import (
	"cmp"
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
	// pollInterval is how soon Resume, a reconnection, or room left by others' jobs is noticed.
	pollInterval = 10 * time.Millisecond
	// errorWait is the pause after a failed pull, and the most that the last flush may take.
	errorWait = time.Second
)

// Consume runs the queue's jobs on e, each with its [Message] as the Payload. It fetches only what e
// can start soon, and nothing while e is paused. On a pool with no size the jobs run GOMAXPROCS at a
// time. It outlasts a server restart for as long as the connection keeps reconnecting.
//
// When ctx ends, Consume hands back the jobs that have not started, waits for those that have, and
// returns nil. They get ctx's values but not its cancellation: [executor.Executor.Stop] cuts them
// short. Consume stops in the same way, but with an error, if e shuts down
// ([executor.ErrShutdown]), the connection is closed, a permission is missing
// ([nats.ErrPermissionViolation]), or one of the queue's streams or its bucket is deleted.
func (q *Queue) Consume(ctx context.Context, e *executor.Executor, handlers Handlers) error {
	running, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	c, err := q.newConsumer(running, abort, e, handlers)
	if err == nil {
		err = c.run(running)
	}
	if err != nil && ctx.Err() == nil {
		return q.wrap(err)
	}
	return nil
}

// A consumer is one call of Consume.
type consumer struct {
	*Queue
	e            *executor.Executor
	base         context.Context // what jobs start from; never cancelled
	abort        context.CancelCauseFunc
	routes       map[string]*route // by subject
	unrouted     *route
	source       atomic.Pointer[jetstream.ConsumerConfig] // as the last audit found it
	ledger       *ledger
	hand         *hand
	quarantine   *quarantine
	troubled     chan struct{} // asks for an audit
	errorAtStart error         // the connection's; see denial
}

// A route is what the jobs of one name have in common. Only names that have a handler get one, so
// a producer cannot invent span names, metric series or breakers.
type route struct {
	handler Handler
	named   executor.TaskOption
	span    processSpan
}

func (q *Queue) newConsumer(ctx context.Context, abort context.CancelCauseFunc, e *executor.Executor, handlers Handlers) (_ *consumer, err error) {
	if e == nil {
		return nil, errors.New("the executor is nil")
	}
	c := &consumer{
		Queue: q, e: e, abort: abort,
		base:       trace.ContextWithSpanContext(context.WithoutCancel(ctx), trace.SpanContext{}),
		unrouted:   &route{span: newProcessSpan(q.anyDestination())},
		quarantine: quarantineOf(q.js.Conn()), troubled: make(chan struct{}, 1), errorAtStart: q.js.Conn().LastError(),
	}
	c.hand = newHand(c)
	if c.routes, err = q.routesTo(handlers); err != nil {
		return nil, err
	}
	if c.ledger, err = q.openLedger(ctx); err != nil {
		return nil, err
	}
	if err := q.tryDeadLetter(ctx); err != nil {
		return nil, err
	}
	return c, c.openSource(ctx, true)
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
	var background sync.WaitGroup
	settled := make(chan struct{})
	background.Go(func() { c.hand.tend(settled) })
	background.Go(func() { c.audit(ctx) })

	err := c.fetch(ctx)
	c.abort(err)
	c.hand.withdrawAll()
	c.hand.running.Wait()
	close(settled)
	background.Wait()
	// The process may be about to exit. An answer that does not get out only costs a redelivery.
	_ = c.js.Conn().FlushTimeout(errorWait)
	return err
}

// fetch pulls whenever there is room, and returns why it stopped.
func (c *consumer) fetch(ctx context.Context) error {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for p := c.newPuller(); ; {
		if err := c.stopped(ctx); err != nil {
			return err
		}
		room := c.hand.makeRoom()
		if room == 0 || c.quarantine.alone.Load() || !c.js.Conn().IsConnected() {
			select {
			case <-c.hand.freed:
			case <-poll.C:
			}
		} else if err := p.pull(ctx, room); err != nil && c.stopped(ctx) == nil {
			c.warn(ctx, "fetching jobs", err)
			sleep(ctx, errorWait)
		}
	}
}

func (c *consumer) stopped(ctx context.Context) error {
	switch {
	case c.e.State() != executor.Running:
		return fmt.Errorf("executor %q: %w", c.e.Name(), executor.ErrShutdown)
	case c.js.Conn().IsClosed():
		return withLastError(c.js.Conn(), nats.ErrConnectionClosed)
	}
	return cmp.Or(context.Cause(ctx), c.denied())
}

func (c *consumer) handBack(msg *nats.Msg, delay time.Duration) {
	c.warn(c.base, "handing a job back", msg.NakWithDelay(delay))
}
