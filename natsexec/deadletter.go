package natsexec

import (
	"context"
	"maps"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A reason says why a job is dead.
type reason string

const (
	unreadable reason = "unreadable"
	permanent  reason = "permanent"
	failures   reason = "failures"
	crashes    reason = "crashes"
)

// maxHeaderSize is JetStream's limit on all the headers of a message.
const maxHeaderSize = math.MaxUint16

// sendDeadLetter returns once a copy of msg, and what r says about it, are stored.
func (q *Queue) sendDeadLetter(ctx context.Context, msg jetstream.Msg, key string, r record) error {
	verdict := nats.Header{
		jetstream.MsgIDHeader:    {key}, // sending it twice stores it once
		"Penstock-Dead-Subject":  {plainText(msg.Subject())},
		"Penstock-Dead-Reason":   {string(r.Reason)},
		"Penstock-Dead-Error":    {r.Error},
		"Penstock-Dead-Failures": {strconv.Itoa(r.Failures)},
	}
	if id := readHeaders(msg.Headers()).id; id != "" {
		verdict.Set("Penstock-Dead-Id", plainText(id))
	}
	letter := copyOf(msg, q.subject("dead"))
	maps.Copy(letter.Header, verdict)
	if size := sizeOf(letter); size > q.sizeLimit(q.dead) || size-len(letter.Data) > maxHeaderSize {
		// The job fitted by itself, so it goes by itself, and the letter says where.
		stored, err := q.js.PublishMsg(ctx, copyOf(msg, q.subject("oversized")))
		if err != nil {
			return err
		}
		verdict.Set("Penstock-Dead-Oversized", strconv.FormatUint(stored.Sequence, 10))
		letter.Header, letter.Data = verdict, nil
	}
	_, err := q.js.PublishMsg(ctx, letter)
	return err
}

// headerName matches what the client agrees to send, which is less than it will receive.
var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// copyOf leaves out the headers that are orders to the server, such as Nats-Expected-Stream, and
// those of an earlier dead letter.
func copyOf(msg jetstream.Msg, subject string) *nats.Msg {
	c := nats.NewMsg(subject)
	c.Data = msg.Data()
	for name, values := range msg.Headers() {
		lower := strings.ToLower(name)
		if headerName.MatchString(name) && !strings.HasPrefix(lower, "nats-") && !strings.HasPrefix(lower, "penstock-dead-") {
			c.Header[name] = values
		}
	}
	return c
}
