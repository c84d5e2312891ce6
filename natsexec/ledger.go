package natsexec

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/nats-io/nats.go"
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

// maxUnsaved is how many records a process keeps in memory while the server's storage is full.
const maxUnsaved = 1 << 16

// A ledger keeps the records in a key-value bucket. A job that succeeds on its first delivery never
// touches it, and a record that is lost only gives its job more tries.
type ledger struct {
	q      *Queue
	name   string
	bucket jetstream.KeyValue

	mu      sync.Mutex
	unsaved map[string]unsavedRecord
}

// An unsavedRecord is one that the bucket would not take.
type unsavedRecord struct {
	record
	delivery uint64 // the job's latest to this process
}

func (q *Queue) openLedger(ctx context.Context) (*ledger, error) {
	l := &ledger{q: q, name: q.resource("failures"), unsaved: map[string]unsavedRecord{}}
	// CreateKeyValue asks for a duplicate window of two minutes, which a server may forbid.
	_, err := q.openStream(ctx, jetstream.StreamConfig{
		Name: "KV_" + l.name, Subjects: []string{"$KV." + l.name + ".>"}, Replicas: q.jobs.Replicas,
		MaxMsgsPerSubject: 1, MaxAge: 3 * maxDelay, AllowRollup: true, DenyDelete: true, AllowDirect: true,
	})
	if err == nil {
		l.bucket, err = q.js.KeyValue(ctx, l.name)
	}
	if err == nil {
		err = l.tryPermissions(ctx)
	}
	return l, l.wrap(err)
}

// tryPermissions fails if reading or writing would be denied. The server refuses what it writes.
func (l *ledger) tryPermissions(ctx context.Context) error {
	if _, err := l.get(ctx, "none"); isDenial(err) {
		return err
	}
	_, err := request(ctx, l.q.js.Conn(), l.name+".", func(ctx context.Context) (uint64, error) {
		return l.bucket.Update(ctx, "none", nil, math.MaxInt32)
	})
	if isDenial(err) {
		return err
	}
	return nil
}

// find fails if the bucket has been deleted.
func (l *ledger) find(ctx context.Context) error {
	_, err := l.q.findStream(ctx, "KV_"+l.name)
	return l.wrap(err)
}

func (l *ledger) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("key-value bucket %s: %w", l.name, err)
}

// keyOf identifies a stored message. The time tells it from one of an earlier stream of that name.
func keyOf(meta *nats.MsgMetadata) string {
	return fmt.Sprintf("%d-%d", meta.Sequence.Stream, meta.Timestamp.UnixNano())
}

// read returns a job's record. If that is known only from memory, unseen is how many deliveries have
// gone to other processes since.
func (l *ledger) read(ctx context.Context, meta *nats.MsgMetadata) (r record, unseen int, err error) {
	key := keyOf(meta)
	if r, err = l.get(ctx, key); err != nil {
		return r, 0, l.wrap(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	kept := l.unsaved[key]
	if r.Reason != "" || kept.Reason == "" && kept.Failures <= r.Failures {
		return r, 0, nil
	}
	l.unsaved[key] = unsavedRecord{kept.record, meta.NumDelivered}
	return kept.record, max(int(meta.NumDelivered)-int(kept.delivery)-1, 0), nil
}

func (l *ledger) get(ctx context.Context, key string) (r record, err error) {
	entry, err := request(ctx, l.q.js.Conn(), "KV_"+l.name, func(ctx context.Context) (jetstream.KeyValueEntry, error) {
		return l.bucket.Get(ctx, key)
	})
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return r, nil
	}
	if err != nil {
		return r, err
	}
	_ = json.Unmarshal(entry.Value(), &r) // one that cannot be read is as good as lost
	return r, nil
}

// write saves a job's record, or else keeps it in memory.
func (l *ledger) write(ctx context.Context, meta *nats.MsgMetadata, r record) error {
	key := keyOf(meta)
	_, err := request(ctx, l.q.js.Conn(), ending(key), func(ctx context.Context) (uint64, error) {
		if r == (record{}) {
			return 0, l.bucket.Delete(ctx, key)
		}
		value, _ := json.Marshal(r) // numbers and strings cannot fail
		return l.bucket.Put(ctx, key, value)
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.unsaved, key)
	if err != nil && r != (record{}) {
		l.evictLocked()
		l.unsaved[key] = unsavedRecord{r, meta.NumDelivered}
	}
	return l.wrap(err)
}

// evictLocked makes room at random. Some records are of jobs that other processes have finished.
func (l *ledger) evictLocked() {
	for key := range l.unsaved {
		if len(l.unsaved) < maxUnsaved {
			return
		}
		delete(l.unsaved, key)
	}
}
