package policies

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/executor"
)

const (
	fewKeys  = 1_000  // the default cap where a key has an entry only while it is failing
	manyKeys = 10_000 // and where every key has one

	overflowKey = "(overflow)"
	idlePeriod  = 5 * time.Minute

	// evictionTries bounds the work that a new key can cause in a full table.
	evictionTries = 16
	// retired is added to the users of an entry that is being forgotten.
	retired = math.MinInt64 / 2
)

// keying is the part of a table that options can change.
type keying struct {
	keyOf   func(executor.Job) string
	maxKeys int
}

// A table keeps a value for each key, up to a cap, and forgets those that stay idle for one to two
// periods. Finding a known key takes no lock and reads no clock.
type table[V any] struct {
	keying
	period time.Duration
	create func(key string) V
	atRest func(V) bool // whether the value could be replaced by a new one without harm

	byKey sync.Map // of *entry[V]; written under mu

	mu        sync.Mutex
	entries   []*entry[V] // all but the overflow
	hand      int         // where eviction looks next
	overflow  *entry[V]
	sweeper   *time.Timer // set while there are entries
	executors int
}

type entry[V any] struct {
	key     string
	value   V
	users   atomic.Int64
	touched atomic.Bool // since the last sweep
}

// peek returns the entry of the job's own key, or nil, without keeping it alive.
func (t *table[V]) peek(job executor.Job) *entry[V] { return t.find(t.keyOf(job)) }

func (t *table[V]) find(key string) *entry[V] {
	found, _ := t.byKey.Load(key)
	e, _ := found.(*entry[V])
	return e
}

// acquire returns the key's entry, which is not forgotten before it is released. Keys that find no
// room share the overflow.
func (t *table[V]) acquire(key string) *entry[V] {
	if e := t.acquireOwn(key); e != nil {
		return e
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.overflow == nil {
		t.overflow = &entry[V]{key: overflowKey, value: t.create(overflowKey)}
	}
	t.overflow.use()
	return t.overflow
}

// acquireOwn is acquire for state that one key must not share with another. It returns nil if there
// is no room.
func (t *table[V]) acquireOwn(key string) *entry[V] {
	if e := t.find(key); e != nil && e.use() {
		return e
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.find(key)
	if e == nil {
		if len(key) > executor.MaxLabelLength || len(t.entries) == t.maxKeys && !t.evictLocked() {
			return nil
		}
		e = t.addLocked(key)
	}
	e.use() // cannot fail: entries are retired under mu
	return e
}

func (e *entry[V]) use() bool {
	if e.users.Add(1) < 0 {
		e.users.Add(-1)
		return false
	}
	return true
}

func (e *entry[V]) release() {
	if !e.touched.Load() {
		e.touched.Store(true)
	}
	e.users.Add(-1)
}

func (t *table[V]) addLocked(key string) *entry[V] {
	own := strings.Clone(key) // it may be a slice of something large
	e := &entry[V]{key: own, value: t.create(own)}
	t.entries = append(t.entries, e)
	t.byKey.Store(own, e)
	if t.sweeper == nil {
		t.sweeper = time.AfterFunc(t.period, t.sweep)
	}
	return e
}

// evictLocked forgets one entry if it can, by preference one that has not been used lately.
func (t *table[V]) evictLocked() bool {
	last := len(t.entries) - 1
	for try := range evictionTries {
		t.hand = (t.hand + 1) % len(t.entries)
		e := t.entries[t.hand]
		if spared := e.touched.Swap(false) && try < evictionTries/2; !spared && t.retireLocked(e) {
			t.entries[t.hand] = t.entries[last]
			t.entries = t.entries[:last]
			return true
		}
	}
	return false
}

// retireLocked shuts users out before it looks at the value, so that none can change it unseen.
func (t *table[V]) retireLocked(e *entry[V]) bool {
	if !e.users.CompareAndSwap(0, retired) {
		return false
	}
	if !t.atRest(e.value) {
		e.users.Add(-retired)
		return false
	}
	t.byKey.Delete(e.key)
	return true
}

func (t *table[V]) sweep() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries = slices.DeleteFunc(t.entries, func(e *entry[V]) bool {
		return !e.touched.Swap(false) && t.retireLocked(e)
	})
	if len(t.entries) == 0 {
		t.entries, t.sweeper = nil, nil
	} else if t.sweeper != nil {
		t.sweeper.Reset(t.period)
	}
}

func (t *table[V]) len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.entries)
}

// all returns the entries in the order of their keys, with the overflow last.
func (t *table[V]) all() []*entry[V] {
	t.mu.Lock()
	entries, overflow := slices.Clone(t.entries), t.overflow
	t.mu.Unlock()
	slices.SortFunc(entries, func(a, b *entry[V]) int { return strings.Compare(a.key, b.key) })
	if overflow != nil {
		entries = append(entries, overflow)
	}
	return entries
}

// serving gives m the hooks that stop the table's timer when its last executor has terminated.
func (t *table[V]) serving(m executor.Middleware) executor.Middleware {
	m.Attach = func(*executor.Executor) error {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.executors++
		return nil
	}
	m.Terminated = func(context.Context, *executor.Executor) error {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.executors--; t.executors == 0 && t.sweeper != nil {
			t.sweeper.Stop()
			t.sweeper = nil
		}
		return nil
	}
	return m
}
