package natsexec

import (
	"context"
	"maps"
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

// The headers that a dead letter adds to its job's.
const (
	deadSubjectHeader   = "Penstock-Dead-Subject"
	deadReasonHeader    = "Penstock-Dead-Reason"
	deadErrorHeader     = "Penstock-Dead-Error"
	deadFailuresHeader  = "Penstock-Dead-Failures"
	deadIDHeader        = "Penstock-Dead-Id"
	deadOversizedHeader = "Penstock-Dead-Oversized"
)

// sendDeadLetter returns once a copy of msg, and what r says about it, are stored.
func (q *Queue) sendDeadLetter(ctx context.Context, msg *nats.Msg, key string, r record) error {
	verdict := nats.Header{
		jetstream.MsgIDHeader: {key}, // sending it twice stores it once
		deadSubjectHeader:     {plainText(msg.Subject)},
		deadReasonHeader:      {string(r.Reason)},
		deadErrorHeader:       {r.Error},
		deadFailuresHeader:    {strconv.Itoa(r.Failures)},
	}
	if id := readHeaders(msg.Header).id; id != "" {
		verdict.Set(deadIDHeader, plainText(id))
	}
	letter := &nats.Msg{Subject: q.subject("dead"), Header: jobHeaders(msg.Header), Data: msg.Data}
	maps.Copy(letter.Header, verdict)
	if !q.fits(letter, q.dead) {
		// The job fitted by itself, so it goes by itself, and the letter says where.
		stored, err := q.put(ctx, &nats.Msg{Subject: q.subject("oversized"), Header: jobHeaders(msg.Header), Data: msg.Data})
		if err != nil {
			return err
		}
		verdict.Set(deadOversizedHeader, strconv.FormatUint(stored.Sequence, 10))
		letter.Header, letter.Data = verdict, nil
	}
	_, err := q.put(ctx, letter)
	return err
}

// headerName matches what the client agrees to send, which is less than it will receive.
var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// jobHeaders leaves out the headers that are orders to the server, such as Nats-Expected-Stream, and
// those of an earlier dead letter or requeue.
func jobHeaders(all nats.Header) nats.Header {
	own := nats.Header{}
	for name, values := range all {
		lower := strings.ToLower(name)
		added := strings.HasPrefix(lower, "nats-") || strings.HasPrefix(lower, "penstock-dead-") || strings.EqualFold(name, idHeader)
		if headerName.MatchString(name) && !added {
			own[name] = values
		}
	}
	return own
}
