// Package queue decides which waiting job goes next, and which gives way. It has no lock and no
// clock: its user guards it, and says what time it is.
//
//	Queue -> Class -> priority level -> tenant queue -> items
//
// A [Class] holds the items that wait for the same thing. The [Queue] holds what its classes share:
// the serial keys, and how many items each tenant has running. Adding or removing an item costs
// O(log n) at most, amortised.
package queue

import (
	"time"

	"github.com/penstock-go/penstock/internal/container"
)

// An Item is a pointer to something that can wait.
type Item[T Item[T]] interface {
	comparable
	// ID is lower for older items.
	ID() uint64
	// Slot is room in the item for the queue's own use.
	Slot() *container.Slot
	// Ticket is nil for a plain item: one whose Ticket would be empty.
	Ticket() *Ticket[T]
}

// A Ticket is what bears on an item's place. It must not change once the queue has seen it.
type Ticket[T Item[T]] struct {
	Priority    int
	Tenant, Key string
	Sheddable   bool

	ageSlot, keySlot container.Slot
	since            time.Duration   // of a Sheddable item
	queue            *tenantQueue[T] // while it waits
	key              *serialKey[T]   // from when it first waits or starts, until Finish
}

// Empty reports whether an item with this ticket is plain.
func (t *Ticket[T]) Empty() bool {
	return t.Priority == 0 && t.Tenant == "" && t.Key == "" && !t.Sheddable
}

// A Queue is what a set of classes share. The zero value is ready.
type Queue[T Item[T]] struct {
	keys      container.Table[string, serialKey[T]]
	tenants   container.Table[string, tenant[T]]
	anonymous tenant[T]
}

// Start says that item, which is in no class and whose key is free for it, is now running. It holds
// its key until Finish.
func (q *Queue[T]) Start(item T, t *Ticket[T]) {
	if t != nil && t.Key != "" {
		q.takeKey(item, t)
	}
}

// Finish ends the claim of an item that is in no class, whether it ran or not. It returns the item
// that may now run under the same key, if any.
func (q *Queue[T]) Finish(item T, t *Ticket[T]) (next T) {
	if t != nil && t.key != nil {
		return q.leaveKey(item, t)
	}
	return next
}

// older returns the earlier of two items, either of which may be missing.
func older[T Item[T]](a, b T) T {
	var none T
	if a == none || b != none && b.ID() < a.ID() {
		return b
	}
	return a
}

func slotOf[T Item[T]](item T) *container.Slot    { return item.Slot() }
func ageSlotOf[T Item[T]](item T) *container.Slot { return &item.Ticket().ageSlot }
func keySlotOf[T Item[T]](item T) *container.Slot { return &item.Ticket().keySlot }
