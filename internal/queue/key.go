package queue

import "github.com/penstock-go/penstock/internal/container"

// A serialKey lets its items run one at a time, in the order they came, whatever their classes.
type serialKey[T Item[T]] struct {
	holder  T
	waiting container.Deque[T]
	index   int // in the turns of its first item's tenant queue, while there is no holder
}

// next returns the item whose turn it is, unless the key is held.
func (k *serialKey[T]) next() (item T) {
	if k.holder == item {
		item = k.waiting.Front()
	}
	return item
}

// Eligible reports whether item could start now, as far as its serial key goes.
func (q *Queue[T]) Eligible(item T, t *Ticket[T]) bool {
	if t == nil || t.Key == "" {
		return true
	}
	if t.key != nil {
		return t.key.next() == item
	}
	var none T
	k := q.keys.Get(t.Key)
	return k == nil || k.holder == none && k.waiting.Len() == 0
}

// AtKey returns the item that runs under key, or else the one whose turn it is.
func (q *Queue[T]) AtKey(key string) (holder, next T) {
	if k := q.keys.Get(key); k != nil {
		holder, next = k.holder, k.next()
	}
	return holder, next
}

func (q *Queue[T]) joinKey(item T, t *Ticket[T]) {
	if t.key == nil {
		t.key, _ = q.keys.Open(t.Key)
		t.keySlot = t.key.waiting.PushBack(item)
	}
}

func (q *Queue[T]) takeKey(item T, t *Ticket[T]) {
	if t.key == nil {
		t.key, _ = q.keys.Open(t.Key)
	} else {
		t.key.waiting.Remove(t.keySlot, keySlotOf)
	}
	t.key.holder = item
}

func (q *Queue[T]) leaveKey(item T, t *Ticket[T]) (next T) {
	var none T
	k := t.key
	if t.key = nil; k.holder == item {
		k.holder = none
	} else {
		k.waiting.Remove(t.keySlot, keySlotOf)
	}
	switch next = k.next(); {
	case next != none && k.index == 0:
		next.Ticket().queue.addTurn(k)
	case next == none && k.holder == none:
		q.keys.Release(t.Key)
	}
	return next
}

type oldestTurnFirst[T Item[T]] struct{}

func (oldestTurnFirst[T]) Index(k *serialKey[T]) *int { return &k.index }
func (oldestTurnFirst[T]) Before(a, b *serialKey[T]) bool {
	return a.waiting.Front().ID() < b.waiting.Front().ID()
}
