package natsexec

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/executor"
)

const (
	// pullWait is short because a pull is always left to end by itself. Abandoning one would strand
	// the messages on their way until their ack wait had passed.
	pullWait = 250 * time.Millisecond
	// clientPatience is how much longer the client waits for a pull that the server never ends.
	clientPatience = time.Second
	maxPull        = 2 * maxAhead
	maxPullBytes   = 12 << 20
)

var errNoAnswer = errors.New("the server did not answer a request for jobs")

// A puller asks the server for messages, one request at a time.
type puller struct {
	*consumer
	// largest is the size of the last pull's largest message. It is 0 after an empty pull, when the
	// queue is idle or its next job is too large for the limit on bytes.
	largest  int
	answered bool // the server has answered a pull
	mayAck   bool // the permission to acknowledge has been tried
}

// pull asks for up to n messages, and starts each as it arrives.
func (p *puller) pull(ctx context.Context, n int) error {
	source := *p.source.Load()
	limits := &source.CachedInfo().Config
	wait := within(pullWait, limits.MaxRequestExpires)
	opts := []jetstream.FetchOpt{jetstream.FetchMaxWait(wait)}
	n, bytes := p.size(n, limits)
	if n > 1 { // one message may have any size
		opts = append(opts, jetstream.FetchMaxBytes(bytes))
	}
	began := time.Now()
	batch, err := source.Fetch(n, opts...)
	if err != nil {
		return err
	}
	if p.largest = p.receive(ctx, batch); p.largest == 0 && time.Since(began) >= wait+clientPatience {
		return p.explainSilence()
	}
	p.answered = true
	return batch.Error()
}

// explainSilence stops the consumer if the server has never let it subscribe to its pulls.
func (p *puller) explainSilence() error {
	nc := p.js.Conn()
	if last := nc.LastError(); !p.answered && (errors.Is(last, nats.ErrMaxSubscriptionsExceeded) || denial(nc, nil, inboxes(nc)) != nil) {
		p.abort(fmt.Errorf("fetching jobs: %w", last))
	}
	return withLastError(nc, errNoAnswer)
}

// size returns the next pull's limits. That on bytes keeps the server from dropping the connection,
// as it does when more than max_pending is unread. The count is expected to take only a third of it,
// since server 2.9 puts off, for a whole ack wait, a redelivery that does not fit.
func (p *puller) size(room int, limits *jetstream.ConsumerConfig) (messages, bytes int) {
	if p.largest == 0 {
		return 1, 0
	}
	bytes = within(min(int(p.js.Conn().MaxPayload())*3/2, maxPullBytes), limits.MaxRequestMaxBytes)
	return within(max(min(room, maxPull, bytes/3/p.largest), 1), limits.MaxRequestBatch), bytes
}

// receive takes in a pull's messages, and returns the size of the one with the largest body.
func (p *puller) receive(ctx context.Context, batch jetstream.MessageBatch) (size int) {
	var unwanted []jetstream.Msg
	body := -1
	for msg := range batch.Messages() {
		if len(msg.Data()) > body {
			body = len(msg.Data())
			size = (&nats.Msg{Subject: msg.Subject(), Reply: msg.Reply(), Header: msg.Headers(), Data: msg.Data()}).Size()
		}
		if !p.mayAck {
			p.tryAck(msg)
		}
		if ctx.Err() != nil || p.e.State() != executor.Running || p.e.Paused() {
			unwanted = append(unwanted, msg)
			continue
		}
		p.hand.add(msg)
	}
	for _, msg := range unwanted { // only now, or this same pull would bring them back
		p.handBack(msg, 0)
	}
	return size
}

// tryAck stops the consumer before its first job, if it could not acknowledge it. Only a real
// message tells which subjects the server uses for that.
func (p *puller) tryAck(msg jetstream.Msg) {
	p.mayAck = true
	_ = msg.InProgress()
	_ = p.js.Conn().FlushTimeout(errorWait) // a later denial is noticed too
	if err := p.denied(); err != nil {
		p.abort(err)
	}
}

// within applies a server's limit, of which zero means none.
func within[T int | int64 | time.Duration](value, limit T) T {
	if limit > 0 {
		return min(value, limit)
	}
	return value
}
