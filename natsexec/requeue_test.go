package natsexec_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
)

// killAll gives up every job in the queue, in order, and returns the dead letters.
func (r *rig) killAll() []natsexec.DeadLetter {
	stop := r.consume(r.executor(executor.Single()), giveUp)
	r.until("the queue is empty", func() bool { return r.count(jobsStream) == 0 })
	stop()
	return r.letters()
}

func (r *rig) letters() (letters []natsexec.DeadLetter) {
	for letter, err := range r.q.DeadLetters(r.Context()) {
		letters = append(letters, must(letter, err))
	}
	return letters
}

func TestRequeuedJobKeepsItsIDAndHeaders(t *testing.T) {
	r := parallelRig(t)
	equal(r, "letters", len(r.letters()), 0)
	r.send("job", nats.Header{"Nats-Msg-Id": {"7"}, "Custom": {"a", "b"}, "Penstock-Tenant": {"acme"}, "traceparent": {v1Parent}}, []byte("x"))
	for range 2 { // well within the duplicate window
		l := r.killAll()[0]
		equal(r, "letter", fmt.Sprint(l.Message, " ", l.Reason, " ", l.Error, " ", l.Header),
			"{job [120] 7 0 acme 1} permanent broken map[Custom:[a b] Penstock-Tenant:[acme] traceparent:["+v1Parent+"]]")
		check(r.q.Requeue(t.Context(), l.Sequence))
		equal(r, "matches ErrMsgNotFound", errors.Is(r.q.Requeue(t.Context(), l.Sequence), jetstream.ErrMsgNotFound), true)
	}
	equal(r, "job", r.describeNext("job"), "job 7 x "+v1Trace+"  ")
}

func TestRequeuedJobWithoutAnIDGetsNoneAndStartsAfresh(t *testing.T) {
	r := parallelRig(t)
	r.publish(1)
	check(r.q.Requeue(t.Context(), r.killAll()[0].Sequence))
	handler, seen := collect()
	r.consume(r.executor(), handler)
	equal(r, "job", fmt.Sprint(receive(r, seen)), fmt.Sprint(numbered(1)[0]))
}

func TestLargestJobIsListedAndRequeuedWhole(t *testing.T) {
	r := parallelRig(t)
	body := bytes.Repeat([]byte("b"), 1<<20-len("NATS/1.0\r\nPenstock-Version: 1\r\nNats-Msg-Id: 7\r\n\r\n"))
	check(r.q.Publish(t.Context(), natsexec.Message{Name: "job", ID: "7", Data: body}))
	letters := r.killAll()
	equal(r, "letters", len(letters), 1)
	equal(r, "dead by Stats", must(r.q.Stats(t.Context())).Dead, 1)
	equal(r, "listed whole", bytes.Equal(letters[0].Data, body), true)

	check(r.q.Requeue(t.Context(), letters[0].Sequence))
	handler, seen := collect()
	r.consume(r.executor(), handler)
	m := receive(r, seen)
	equal(r, "requeued whole", bytes.Equal(m.Data, body) && m.ID == "7", true)
	r.drained(0)
}

func TestRequeueLoopEndsThoughItsJobsDieAgain(t *testing.T) {
	r := parallelRig(t)
	r.publish(20)
	r.killAll()
	r.consume(r.executor(), giveUp)
	requeued := 0
	for letter, err := range r.q.DeadLetters(t.Context()) {
		check(errors.Join(err, r.q.Requeue(t.Context(), letter.Sequence)))
		r.drained(20)
		requeued++
	}
	equal(r, "requeued", requeued, 20)
}

func TestInterruptedRequeueLosesNothingAndRepeatsNothing(t *testing.T) {
	r, user := limitedRig(t, `publish: {deny: "$JS.API.STREAM.MSG.DELETE.>"}`)
	r.q = r.open()
	r.publish(1)
	sequence := r.killAll()[0].Sequence
	stored := func() string { return fmt.Sprint(r.count(jobsStream), " queued, ", r.count(deadStream), " dead") }

	r.configure(jobsStream, func(c *jetstream.StreamConfig) { c.MaxBytes = 1 })
	r.wantError(r.q.Requeue(t.Context(), sequence), "maximum bytes")
	equal(r, "before the job is stored", stored(), "0 queued, 1 dead")

	r.configure(jobsStream, func(c *jetstream.StreamConfig) { c.MaxBytes = -1 })
	r.wantDenied(user.open().Requeue(t.Context(), sequence), "$JS.API.STREAM.MSG.DELETE."+deadStream)
	equal(r, "before the letter is removed", stored(), "1 queued, 1 dead")

	check(r.q.Requeue(t.Context(), sequence))
	equal(r, "at the end", stored(), "1 queued, 0 dead")
}

func TestUnreadableLetterHidesNoOther(t *testing.T) {
	r := parallelRig(t)
	must(r.js.Publish(t.Context(), "penstock.test.dead", []byte("not a letter")))
	r.publish(1)
	r.consume(r.executor(), giveUp)
	r.drained(2)
	var got []string
	for letter, err := range r.q.DeadLetters(t.Context()) {
		got = append(got, fmt.Sprint(letter.Sequence, " ", err != nil))
	}
	equal(r, "letters", fmt.Sprint(got), "[1 true 2 false]")
	r.wantError(r.q.Requeue(t.Context(), 1), "names no job")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, err := range r.q.DeadLetters(ctx) {
		equal(r, "matches Canceled", errors.Is(err, context.Canceled), true)
	}
}
