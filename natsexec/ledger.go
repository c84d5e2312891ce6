package natsexec

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// A record is what has gone wrong with a job so far. JetStream's count of deliveries cannot serve:
// it also grows whenever a healthy job is handed back.
type record struct {
	Failures int `json:"failures,omitempty"`
	// Unfinished counts the latest runs that began and never reported back.
	Unfinished int `json:"unfinished,omitempty"`
	// Reason and Error are set for a dead job whose letter could not be sent yet.
	Reason reason `json:"reason,omitempty"`
	Error  string `json:"error,omitempty"`
}

// A ledger keeps the records in a key-value bucket. A job that succeeds on its first delivery never
// touches it, and a record that is lost only gives its job more tries.
type ledger struct{ bucket jetstream.KeyValue }

func (q *Queue) openLedger(ctx context.Context) (ledger, error) {
	name := q.resource("failures")
	bucket, err := q.js.KeyValue(ctx, name)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = q.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name, TTL: 3 * maxDelay, Replicas: q.jobs.Replicas})
	}
	if err != nil {
		return ledger{}, fmt.Errorf("opening key-value bucket %s: %w", name, err)
	}
	return ledger{bucket}, nil
}

// keyOf identifies a stored message. The time tells it from one of an earlier stream of that name.
func keyOf(meta *jetstream.MsgMetadata) string {
	return fmt.Sprintf("%d-%d", meta.Sequence.Stream, meta.Timestamp.UnixNano())
}

func (l ledger) read(ctx context.Context, key string) (r record, err error) {
	entry, err := l.bucket.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return r, nil
	}
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(entry.Value(), &r)
	return r, err
}

func (l ledger) write(ctx context.Context, key string, r record) error {
	if r == (record{}) {
		return l.bucket.Delete(ctx, key)
	}
	value, err := json.Marshal(r)
	if err != nil {
		return err
	}
	_, err = l.bucket.Put(ctx, key, value)
	return err
}
