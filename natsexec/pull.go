package natsexec

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/executor"
)

const (
	// pullWait is short because a pull is always left to end by itself. Abandoning one would strand
	// the messages on their way until their ack wait had passed.
	pullWait = 250 * time.Millisecond
	// pullPatience is how much longer to wait for a pull that the server never ends.
	pullPatience = time.Second
	maxPull      = 2 * maxAhead
	maxPullBytes = 12 << 20
)

var errNoAnswer = errors.New("the server did not answer a request for jobs")

// A pullRequest is JetStream's request for messages.
type pullRequest struct {
	Batch    int           `json:"batch"`
	MaxBytes int           `json:"max_bytes,omitempty"`
	Expires  time.Duration `json:"expires"`
}

// A puller asks the server for messages, one request at a time. It cannot use the client's Fetch: in
// a cluster, the notice that ends a pull with a limit on bytes overtakes the messages, and Fetch
// drops them.
type puller struct {
	*consumer
	subject string
	// largest is the size of the last pull's largest message. It is 0 after an empty pull, when the
	// queue is idle or its next job is too large for the limit on bytes.
	largest  int
	unwanted []*nats.Msg
	answered bool // the server has answered a pull
	mayAck   bool // the permission to acknowledge has been tried
}

func (c *consumer) newPuller() *puller {
	api := cmp.Or(c.js.Options().APIPrefix, jetstream.DefaultAPIPrefix)
	if domain := c.js.Options().Domain; domain != "" {
		api = "$JS." + domain + ".API"
	}
	return &puller{consumer: c, subject: strings.TrimSuffix(api, ".") + ".CONSUMER.MSG.NEXT." + c.consumerPath()}
}

// pull asks for up to room messages, and starts each as it arrives.
func (p *puller) pull(ctx context.Context, room int) error {
	nc, request := p.js.Conn(), p.plan(room)
	arrivals := make(chan *nats.Msg, request.Batch+1) // and a notice
	inbox, err := nc.ChanSubscribe(nc.NewInbox(), arrivals)
	if err != nil {
		return err
	}
	body, _ := json.Marshal(request) // numbers cannot fail
	if err = nc.PublishRequest(p.subject, inbox.Subject, body); err == nil {
		err = p.receive(ctx, request, arrivals)
	}
	_ = inbox.Unsubscribe()          // fails only if the connection is closed
	for _, msg := range p.unwanted { // only now, or this same pull would bring them back
		p.handBack(msg, 0)
	}
	p.unwanted = nil
	return err
}

// plan keeps a pull within the consumer's limits. That on bytes also keeps the server from dropping
// the connection, as it does when more than max_pending is unread. The batch is expected to take only
// a third of it, since server 2.9 puts off, for a whole ack wait, a redelivery that does not fit.
func (p *puller) plan(room int) pullRequest {
	limits := p.source.Load()
	request := pullRequest{Batch: 1, Expires: within(pullWait, limits.MaxRequestExpires)} // of any size
	bytes := within(min(int(p.js.Conn().MaxPayload())*3/2, maxPullBytes), limits.MaxRequestMaxBytes)
	if p.largest > 0 {
		if batch := within(min(room, maxPull, bytes/3/p.largest), limits.MaxRequestBatch); batch > 1 {
			request.Batch, request.MaxBytes = batch, bytes
		}
	}
	return request
}

// receive returns when all that the server has sent for a request is here.
func (p *puller) receive(ctx context.Context, request pullRequest, arrivals <-chan *nats.Msg) error {
	timeout := time.NewTimer(request.Expires + pullPatience)
	defer timeout.Stop()
	p.largest = 0
	expected, bytesLeft := request.Batch, cmp.Or(request.MaxBytes, math.MaxInt)
	for received, atLastTimeout := 0, 0; received < expected && bytesLeft > 0; {
		select {
		case <-timeout.C:
			if received == atLastTimeout && len(arrivals) == 0 {
				return p.explainSilence()
			}
			atLastTimeout = received // the network or this process is only slow
			timeout.Reset(pullPatience)
		case msg := <-arrivals:
			p.answered = true
			if msg.Reply == "" {
				unsent, err := readNotice(msg)
				if err != nil {
					return err
				}
				expected -= unsent
				continue
			}
			received, bytesLeft, p.largest = received+1, bytesLeft-msg.Size(), max(p.largest, msg.Size())
			p.take(ctx, msg)
		}
	}
	return nil
}

// readNotice returns how much of a batch the server will not send, or why it refused the pull.
func readNotice(notice *nats.Msg) (unsent int, err error) {
	if unsent, err = strconv.Atoi(notice.Header.Get("Nats-Pending-Messages")); err != nil {
		return 0, fmt.Errorf("the server answered %s %s", notice.Header.Get("Status"), cmp.Or(notice.Header.Get("Description"), "No Responders"))
	}
	return unsent, nil
}

func (p *puller) take(ctx context.Context, msg *nats.Msg) {
	if !p.mayAck {
		p.tryAck(msg)
	}
	if ctx.Err() != nil || p.e.State() != executor.Running || p.e.Paused() {
		p.unwanted = append(p.unwanted, msg)
		return
	}
	p.hand.add(msg)
}

// tryAck stops the consumer before its first job, if it could not acknowledge it. Only a real
// message tells which subjects the server uses for that.
func (p *puller) tryAck(msg *nats.Msg) {
	p.mayAck = true
	_ = msg.InProgress()
	_ = p.js.Conn().FlushTimeout(errorWait) // a later denial is noticed too
	if err := p.denied(); err != nil {
		p.abort(err)
	}
}

// explainSilence stops the consumer if the server has never let it subscribe to its pulls.
func (p *puller) explainSilence() error {
	nc := p.js.Conn()
	if last := nc.LastError(); !p.answered && (errors.Is(last, nats.ErrMaxSubscriptionsExceeded) || denial(nc, nil, inboxes(nc)) != nil) {
		p.abort(fmt.Errorf("fetching jobs: %w", last))
	}
	return withLastError(nc, errNoAnswer)
}

// within applies a server's limit, of which zero or less means none.
func within[T int | int64 | time.Duration](value, limit T) T {
	if limit > 0 {
		return min(value, limit)
	}
	return value
}
