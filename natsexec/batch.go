package natsexec

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A burst is the messages that are sent without waiting for the server.
const (
	maxBurst      = 2048
	maxBurstBytes = 4 << 20
)

// tooManyRequests is the server's answer when its max_buffered_msgs or max_buffered_size is reached.
const tooManyRequests jetstream.ErrorCode = 10167

// PublishBatch is [Queue.Publish] for many jobs, without a round trip for each. If any is invalid or
// too large, none is sent.
//
// A batch is not atomic. After an error the jobs before batch[stored] are stored, and the others may
// or may not be. Those with an ID are safe to publish again.
func (q *Queue) PublishBatch(ctx context.Context, batch []Message) (stored int, err error) {
	if len(batch) == 0 {
		return 0, nil
	}
	ctx, span := q.startBatch(ctx, len(batch))
	defer func() { endSpan(span, err) }()

	common := commonHeaders(ctx)
	msgs := make([]*nats.Msg, len(batch))
	for i, m := range batch {
		if msgs[i], err = q.compose(m, common); err != nil {
			return 0, q.wrap(fmt.Errorf("publishing batch[%d]: %w", i, err))
		}
	}
	stored, err = request(ctx, q.js.Conn(), q.jobPrefix, func(ctx context.Context) (int, error) { return q.putAll(ctx, msgs) })
	if err != nil {
		return stored, q.wrap(fmt.Errorf("publishing batch[%d]: %w", stored, err))
	}
	return stored, nil
}

func (q *Queue) putAll(ctx context.Context, msgs []*nats.Msg) (stored int, err error) {
	var opts []jetstream.JetStreamOpt
	if _, ok := ctx.Deadline(); !ok {
		opts = append(opts, jetstream.WithPublishAsyncTimeout(q.js.Options().DefaultTimeout))
	}
	// The caller's own publisher would keep the messages that are never answered.
	publisher, err := jetstream.New(q.js.Conn(), opts...)
	if err != nil {
		return 0, err
	}
	defer publisher.CleanupPublisher()
	for stored < len(msgs) && err == nil {
		var n int
		n, err = q.putBurst(ctx, publisher, firstBurst(msgs[stored:]))
		stored += n
	}
	return stored, err
}

func firstBurst(msgs []*nats.Msg) []*nats.Msg {
	n := 0
	for bytes := 0; n < min(len(msgs), maxBurst) && bytes < maxBurstBytes; n++ {
		bytes += len(msgs[n].Data)
	}
	return msgs[:n]
}

// putBurst returns how many of the first messages are stored.
func (q *Queue) putBurst(ctx context.Context, publisher jetstream.Publisher, burst []*nats.Msg) (_ int, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	answers := make([]jetstream.PubAckFuture, len(burst))
	for i, msg := range burst {
		if answers[i], err = publisher.PublishMsgAsync(msg); err != nil {
			return 0, err
		}
	}
	errs := make([]error, len(burst))
	for i, answer := range answers {
		select {
		case ack := <-answer.Ok():
			errs[i] = checkAck(ack)
		case errs[i] = <-answer.Err():
		case <-ctx.Done():
			errs[i] = ctx.Err()
		}
	}
	for i, err := range errs {
		if errors.Is(err, &jetstream.APIError{ErrorCode: tooManyRequests}) { // the server has caught up by now
			_, err = q.put(ctx, burst[i])
		}
		if err != nil {
			return i, err
		}
	}
	return len(burst), nil
}
