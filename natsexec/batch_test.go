package natsexec_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func TestBatchIsStoredWholeWithEachJobsOwnHeaders(t *testing.T) {
	r := parallelRig(t)
	batch := numbered(5000)
	batch[1].ID, batch[2].ID, batch[3].Tenant = "twice", "twice", "acme"
	equal(r, "stored", must(r.q.PublishBatch(t.Context(), batch)), 5000)
	equal(r, "jobs", r.count(jobsStream), 4999)
	for sequence, want := range map[uint64]string{1: "0//", 2: "1/twice/", 3: "3//acme", 4999: "4999//"} {
		m := must(r.stream(jobsStream).GetMsg(t.Context(), sequence))
		equal(r, "job", string(m.Data)+"/"+m.Header.Get("Nats-Msg-Id")+"/"+m.Header.Get("Penstock-Tenant"), want)
	}
	equal(r, "stored of none", must(r.q.PublishBatch(t.Context(), nil)), 0)
}

func TestBatchWithABadJobIsNotSent(t *testing.T) {
	r := parallelRig(t)
	batch := numbered(10)
	batch[7].Data = make([]byte, 2<<20)
	stored, err := r.q.PublishBatch(t.Context(), batch)
	r.wantError(err, "batch[7]")
	equal(r, "matches ErrMaxPayload", errors.Is(err, nats.ErrMaxPayload), true)
	equal(r, "stored", stored+r.count(jobsStream), 0)
}

func TestBatchThatFillsTheQueueCanBeResumed(t *testing.T) {
	r := parallelRig(t)
	r.configure(jobsStream, func(c *jetstream.StreamConfig) { c.MaxMsgs = 30 })
	batch := numbered(100)
	for i := range batch {
		batch[i].ID = strconv.Itoa(i)
	}
	stored, err := r.q.PublishBatch(t.Context(), batch)
	r.wantError(err, "maximum messages exceeded")
	equal(r, "stored", stored, 30)

	r.configure(jobsStream, func(c *jetstream.StreamConfig) { c.MaxMsgs = -1 })
	must(r.q.PublishBatch(t.Context(), batch[stored:]))
	equal(r, "jobs", r.count(jobsStream), 100)
}

func TestBatchSlowsDownForAServerThatBuffersLittle(t *testing.T) {
	parallelRig(t).skipOnOldServer("max_buffered_msgs")
	r := bareRig(t, "jetstream { max_buffered_msgs: 10 }")
	r.q = r.open()
	r.publish(3000)
	equal(r, "jobs", r.count(jobsStream), 3000)
}

func TestBatchEndsWithItsContext(t *testing.T) {
	r := parallelRig(t)
	r.server.Stop()
	r.until("the client has noticed", r.js.Conn().IsReconnecting)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	stored, err := r.q.PublishBatch(ctx, numbered(10))
	equal(r, "stored", stored, 0)
	equal(r, "matches DeadlineExceeded", errors.Is(err, context.DeadlineExceeded), true)
}
