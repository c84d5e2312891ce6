package executor

import (
	"container/heap"
)

// An ordering ranks the items of one kind of heap. Each item stores its own position there,
// counted from 1, so that it can be found and removed in O(log n).
type ordering[T any] interface {
	before(a, b *T) bool
	position(*T) *int
}

// An indexedHeap yields its first item by O. The zero value is empty.
type indexedHeap[T any, O ordering[T]] struct {
	order O
	items []*T
}

func (h *indexedHeap[T, O]) top() *T {
	if len(h.items) == 0 {
		return nil
	}
	return h.items[0]
}

// set makes item a member or not, and reorders a member whose rank has changed.
func (h *indexedHeap[T, O]) set(item *T, member bool) {
	switch at := *h.order.position(item); {
	case member && at == 0:
		heap.Push(h, item)
	case member:
		heap.Fix(h, at-1)
	case at != 0:
		heap.Remove(h, at-1)
	}
}

func (h *indexedHeap[T, O]) Len() int           { return len(h.items) }
func (h *indexedHeap[T, O]) Less(a, b int) bool { return h.order.before(h.items[a], h.items[b]) }

func (h *indexedHeap[T, O]) Swap(a, b int) {
	h.items[a], h.items[b] = h.items[b], h.items[a]
	*h.order.position(h.items[a]) = a + 1
	*h.order.position(h.items[b]) = b + 1
}

func (h *indexedHeap[T, O]) Push(item any) {
	h.items = append(h.items, item.(*T))
	*h.order.position(item.(*T)) = len(h.items)
}

func (h *indexedHeap[T, O]) Pop() any {
	last := len(h.items) - 1
	item := h.items[last]
	*h.order.position(item) = 0
	h.items[last] = nil
	h.items = h.items[:last]
	if mostlyUnused(last, cap(h.items)) {
		h.items = append([]*T(nil), h.items...)
	}
	return item
}
