package natsexec

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/internal/adapter"
)

// Publish returns once the server has stored m, along with the trace context and baggage of ctx. A
// duplicate is not an error. A message that is too large is refused with an error that names the
// limit and matches [nats.ErrMaxPayload].
//
// After a timeout or a lost connection the job may or may not be stored. One with an ID is safe to
// publish again.
func (q *Queue) Publish(ctx context.Context, m Message) error {
	if err := checkName(m.Name); err != nil { // before it names a span
		return q.wrap(err)
	}
	ctx, span := q.startSend(ctx, m.Name)
	msg, err := q.compose(m, commonHeaders(ctx))
	if err == nil {
		_, err = q.put(ctx, msg)
	}
	describe(span, m)
	endSpan(span, err)
	if err != nil {
		return q.wrap(fmt.Errorf("publishing %s: %w", m.Name, err))
	}
	return nil
}

// commonHeaders are those of every job that is published with ctx.
func commonHeaders(ctx context.Context) nats.Header {
	header := nats.Header{versionHeader: {version}}
	injectTrace(ctx, header)
	adapter.Propagate(ctx, func(name string, values ...string) {
		if len(values) > 0 {
			header[name] = values
		}
	})
	return header
}

// compose checks m, and makes the message that carries it. It does not change common.
func (q *Queue) compose(m Message, common nats.Header) (*nats.Msg, error) {
	if err := errors.Join(checkName(m.Name), checkID(m.ID), checkTenant(m.Tenant)); err != nil {
		return nil, err
	}
	msg := &nats.Msg{Subject: q.jobPrefix + m.Name, Data: m.Data, Header: common}
	if m.ID != "" || m.Priority != 0 || m.Tenant != "" {
		msg.Header = maps.Clone(common)
	}
	if m.ID != "" {
		msg.Header.Set(jetstream.MsgIDHeader, m.ID)
	}
	if m.Priority != 0 {
		msg.Header.Set(adapter.PriorityHeader, strconv.Itoa(m.Priority))
	}
	if m.Tenant != "" {
		msg.Header.Set(adapter.TenantHeader, url.PathEscape(m.Tenant))
	}
	if size, limit := sizeOf(msg), q.sizeLimit(q.jobs); size > limit {
		return nil, fmt.Errorf("%w: the payload and headers have %d bytes; the limit is %d", nats.ErrMaxPayload, size, limit)
	}
	return msg, nil
}
