package natsexec

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// auditInterval is how soon a change on the server is noticed, if it causes no error.
const auditInterval = 10 * time.Second

// audit follows what an operator does to the queue on the server, until ctx ends.
func (c *consumer) audit(ctx context.Context) {
	tick := time.NewTicker(auditInterval)
	defer tick.Stop()
	for wasMissing := false; ; sleep(ctx, errorWait) {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-c.troubled:
		}
		if !c.js.Conn().IsConnected() {
			continue
		}
		err := c.inspect(ctx)
		missing := errors.Is(err, jetstream.ErrStreamNotFound)
		if missing && wasMissing { // one answer may come from a server that is shutting down
			c.abort(err)
		} else if ctx.Err() == nil {
			c.warn(ctx, "checking the queue", err)
		}
		wasMissing = missing
	}
}

func (c *consumer) inspect(ctx context.Context) error {
	if err := c.openSource(ctx, false); err != nil {
		return err
	}
	if _, err := c.findStream(ctx, c.dead.Name); err != nil {
		return err
	}
	return c.ledger.find(ctx)
}

// tryDeadLetter fails if a dead letter would be denied. The server refuses what it sends.
func (q *Queue) tryDeadLetter(ctx context.Context) error {
	if _, err := q.put(ctx, nats.NewMsg(q.subject("dead")), jetstream.WithExpectStream("none")); isDenial(err) {
		return fmt.Errorf("storing dead letters: %w", err)
	}
	return nil
}

// denied returns the server's refusal of a pull or an acknowledgement, neither of which is a request.
func (c *consumer) denied() error {
	if err := denial(c.js.Conn(), c.errorAtStart, c.consumerPath()); err != nil {
		return fmt.Errorf("fetching and acknowledging jobs: %w", err)
	}
	return nil
}

// warn reports trouble with the server. None of it loses a job: what is not acknowledged comes again.
func (c *consumer) warn(ctx context.Context, doing string, err error) {
	if err != nil {
		c.throttle.log(ctx, c.logger, slog.LevelWarn, doing+" failed", "error", err)
		c.lookInto(doing, err)
	}
}

// lookInto stops the consumer if err is a denial, and otherwise brings the next audit forward.
func (c *consumer) lookInto(doing string, err error) {
	if isDenial(err) {
		c.abort(fmt.Errorf("%s: %w", doing, err))
	}
	signal(c.troubled)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
