package container

import "slices"

// An Order ranks the items of one kind of [Heap]. Each item stores its own index there, counted
// from 1, so that it can be found in constant time.
type Order[T any] interface {
	Before(a, b *T) bool
	Index(*T) *int
}

// A Heap is an indexed binary heap.
type Heap[T any, O Order[T]] struct {
	order O
	items []*T
}

// Len returns the number of items.
func (h *Heap[T, O]) Len() int { return len(h.items) }

// Top returns the first item by O, or nil.
func (h *Heap[T, O]) Top() *T {
	if len(h.items) == 0 {
		return nil
	}
	return h.items[0]
}

// All yields the items in no useful order. The heap must not change meanwhile.
func (h *Heap[T, O]) All(yield func(*T) bool) { slices.Values(h.items)(yield) }

// Set makes item a member or not, and moves a member whose rank has changed.
func (h *Heap[T, O]) Set(item *T, member bool) {
	switch index := h.order.Index(item); {
	case member && *index == 0:
		h.items = append(h.items, item)
		h.sift(item, len(h.items))
	case member && len(h.items) > 1:
		h.sift(item, *index)
	case !member && *index != 0:
		n := len(h.items) - 1
		last := h.items[n]
		h.items[n], h.items = nil, h.items[:n]
		if last != item {
			h.sift(last, *index)
		}
		if *index = 0; mostlyUnused(n, cap(h.items)) {
			h.items = slices.Clone(h.items)
		}
	}
}

// sift puts item where it belongs, starting from the vacant index i.
func (h *Heap[T, O]) sift(item *T, i int) {
	for ; i > 1 && h.order.Before(item, h.items[i/2-1]); i /= 2 {
		h.put(h.items[i/2-1], i)
	}
	for child := 2 * i; child <= len(h.items); i, child = child, 2*child {
		if child < len(h.items) && h.order.Before(h.items[child], h.items[child-1]) {
			child++
		}
		if !h.order.Before(h.items[child-1], item) {
			break
		}
		h.put(h.items[child-1], i)
	}
	h.put(item, i)
}

func (h *Heap[T, O]) put(item *T, i int) { h.items[i-1], *h.order.Index(item) = item, i }
