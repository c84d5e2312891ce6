package natsexec

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Publish returns once the server has stored m, along with the trace context and baggage of ctx. A
// duplicate is not an error. A message that is too large is refused with an error that names the
// limit and matches [nats.ErrMaxPayload].
//
// After a timeout or a lost connection the job may or may not be stored. One with an ID is safe to
// publish again.
func (q *Queue) Publish(ctx context.Context, m Message) error {
	if err := errors.Join(checkName(m.Name), checkID(m.ID)); err != nil {
		return q.wrap(err)
	}
	msg := &nats.Msg{Subject: q.jobPrefix + m.Name, Data: m.Data, Header: nats.Header{versionHeader: {version}}}
	if m.ID != "" {
		msg.Header.Set(jetstream.MsgIDHeader, m.ID)
	}
	ctx, span := q.startSend(ctx, msg)
	err := q.send(ctx, msg)
	endSpan(span, m, err)
	if err != nil {
		return q.wrap(fmt.Errorf("publishing %s: %w", m.Name, err))
	}
	return nil
}

func (q *Queue) send(ctx context.Context, msg *nats.Msg) error {
	if size, limit := sizeOf(msg), q.sizeLimit(q.jobs); size > limit {
		return fmt.Errorf("%w: the payload and headers have %d bytes; the limit is %d", nats.ErrMaxPayload, size, limit)
	}
	_, err := q.js.PublishMsg(ctx, msg)
	return err
}
