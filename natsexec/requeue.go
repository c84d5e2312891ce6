package natsexec

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A DeadLetter is a job that has been given up.
type DeadLetter struct {
	Message
	// Sequence identifies the letter to [Queue.Requeue]. It is its number in the stream of dead letters.
	Sequence uint64
	// Time is when the job died.
	Time time.Time
	// Reason is "failures", "permanent", "unreadable" or "crashes", and Error is the job's last.
	Reason, Error string
	// Header has the job's headers, except those that begin with "Nats-".
	Header nats.Header

	subject string
	body    uint64 // the message that holds a job which did not fit in its letter
}

// DeadLetters yields the letters that are stored when the loop begins, oldest first. The loop may
// requeue them. If one cannot be read it is yielded with an error, and the others follow. After an
// error without a Sequence nothing does.
func (q *Queue) DeadLetters(ctx context.Context) iter.Seq2[DeadLetter, error] {
	return func(yield func(DeadLetter, error) bool) {
		if err := q.eachLetter(ctx, yield); err != nil {
			yield(DeadLetter{}, q.wrap(fmt.Errorf("listing dead letters: %w", err)))
		}
	}
}

func (q *Queue) eachLetter(ctx context.Context, yield func(DeadLetter, error) bool) error {
	dead, err := q.findStream(ctx, q.dead.Name)
	if err != nil {
		return err
	}
	for next, last := uint64(1), dead.CachedInfo().State.LastSeq; ; {
		raw, err := q.get(ctx, dead, next, jetstream.WithGetMsgSubject(q.subject("dead")))
		if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && raw.Sequence > last {
			return nil
		}
		if err != nil {
			return err
		}
		letter, err := q.readLetter(ctx, dead, raw)
		if err != nil {
			err = q.wrap(fmt.Errorf("dead letter %d: %w", raw.Sequence, err))
		}
		if !yield(letter, err) {
			return nil
		}
		next = raw.Sequence + 1
	}
}

func (q *Queue) readLetter(ctx context.Context, dead jetstream.Stream, raw *jetstream.RawStreamMsg) (DeadLetter, error) {
	verdict := raw.Header
	letter := DeadLetter{
		Sequence: raw.Sequence, Time: raw.Time, subject: verdict.Get(deadSubjectHeader),
		Reason: verdict.Get(deadReasonHeader), Error: verdict.Get(deadErrorHeader),
	}
	if !strings.HasPrefix(letter.subject, q.jobPrefix) {
		return letter, fmt.Errorf("its header %s names no job of this queue", deadSubjectHeader)
	}
	if letter.body, _ = strconv.ParseUint(verdict.Get(deadOversizedHeader), 10, 64); letter.body != 0 {
		var err error
		if raw, err = q.get(ctx, dead, letter.body); err != nil {
			return letter, fmt.Errorf("reading its job from message %d: %w", letter.body, err)
		}
	}
	letter.Header = jobHeaders(raw.Header)
	letter.Message = q.readMessage(letter.subject, raw.Data, readHeaders(raw.Header))
	letter.ID = verdict.Get(deadIDHeader)
	letter.Failures, _ = strconv.Atoi(verdict.Get(deadFailuresHeader))
	return letter, nil
}

// Requeue puts a dead letter's job back in the queue, with its ID and headers and no failures, and
// then removes the letter. If there is no such letter, the error matches [jetstream.ErrMsgNotFound].
//
// An interrupted Requeue loses nothing, and can be repeated. Within the stream's duplicate window
// that does not store the job twice, unless the job is within 80 bytes of the size limit.
func (q *Queue) Requeue(ctx context.Context, sequence uint64) error {
	if err := q.requeue(ctx, sequence); err != nil {
		return q.wrap(fmt.Errorf("requeueing dead letter %d: %w", sequence, err))
	}
	return nil
}

func (q *Queue) requeue(ctx context.Context, sequence uint64) error {
	if sequence == 0 {
		return jetstream.ErrMsgNotFound
	}
	dead, err := q.findStream(ctx, q.dead.Name)
	if err != nil {
		return err
	}
	raw, err := q.get(ctx, dead, sequence)
	if err != nil {
		return err
	}
	letter, err := q.readLetter(ctx, dead, raw)
	if err != nil {
		return err
	}
	if _, err := q.put(ctx, q.revive(letter)); err != nil {
		return err
	}
	if err := q.remove(ctx, dead, sequence); err != nil || letter.body == 0 {
		return err
	}
	return q.remove(ctx, dead, letter.body) // last, so that no letter is left without its job
}

// revive makes the message that runs a letter's job again. The server might drop it as a duplicate
// under the job's own ID, so that travels in another header, and the letter supplies the server's.
func (q *Queue) revive(letter DeadLetter) *nats.Msg {
	compose := func(once bool) *nats.Msg {
		header := jobHeaders(letter.Header)
		if once {
			header.Set(jetstream.MsgIDHeader, fmt.Sprintf("dead-%d-%d", letter.Sequence, letter.Time.UnixNano()))
		}
		if once || letter.ID != "" {
			header.Set(idHeader, letter.ID)
		}
		return &nats.Msg{Subject: letter.subject, Header: header, Data: letter.Data}
	}
	if msg := compose(true); q.fits(msg, q.jobs) {
		return msg
	}
	return compose(false)
}

func (q *Queue) get(ctx context.Context, stream jetstream.Stream, sequence uint64, opts ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	return request(ctx, q.js.Conn(), ending(stream.CachedInfo().Config.Name), func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return stream.GetMsg(ctx, sequence, opts...)
	})
}

func (q *Queue) remove(ctx context.Context, stream jetstream.Stream, sequence uint64) error {
	_, err := request(ctx, q.js.Conn(), ending(stream.CachedInfo().Config.Name), func(ctx context.Context) (struct{}, error) {
		return struct{}{}, stream.DeleteMsg(ctx, sequence)
	})
	if err != nil {
		return fmt.Errorf("the job is queued, but message %d of the dead letters was not removed: %w", sequence, err)
	}
	return nil
}
