package container

// A Slot is where an item is in a [Deque].
type Slot uint32

// A Deque holds items in the order they came. It is a ring buffer in which an item that leaves from
// the middle leaves a hole. The zero T cannot be an item.
type Deque[T comparable] struct {
	len        int
	head, tail Slot // the first in use, and the one after the last; they wrap around
	ring       []T  // its length is a power of two
}

// keptSlots is the size below which a ring does not shrink. An executor's default queue fits in it.
const keptSlots = 2048

func (d *Deque[T]) at(s Slot) *T { return &d.ring[s&Slot(len(d.ring)-1)] }

// Len returns the number of items.
func (d *Deque[T]) Len() int { return d.len }

// Front returns the oldest item, or the zero T.
func (d *Deque[T]) Front() (item T) {
	if d.len > 0 {
		item = *d.at(d.head)
	}
	return item
}

// Back returns the newest item, or the zero T.
func (d *Deque[T]) Back() (item T) {
	if d.len > 0 {
		item = *d.at(d.tail - 1)
	}
	return item
}

// PushBack adds item, and returns the slot to remove it by.
func (d *Deque[T]) PushBack(item T) Slot {
	if int(d.tail-d.head) == len(d.ring) {
		d.grow()
	}
	*d.at(d.tail) = item
	d.tail++
	d.len++
	return d.tail - 1
}

func (d *Deque[T]) grow() {
	old := *d
	d.ring = make([]T, max(2, 2*len(old.ring), min(8*len(old.ring), 16)))
	for s := d.head; s != d.tail; s++ {
		*d.at(s) = *old.at(s)
	}
}

// Remove takes out the item in slot s. If it then closes up the holes, it writes each remaining
// item's new slot where slotOf says.
func (d *Deque[T]) Remove(s Slot, slotOf func(T) *Slot) {
	var hole T
	*d.at(s) = hole
	switch d.len--; {
	case d.len == 0:
		d.head = d.tail
	case s == d.head:
		for d.head++; *d.at(d.head) == hole; d.head++ {
		}
	default:
		for *d.at(d.tail - 1) == hole {
			d.tail--
		}
	}
	if len(d.ring) > keptSlots && len(d.ring) > 8*d.len {
		d.repack(slotOf)
	}
}

func (d *Deque[T]) repack(slotOf func(T) *Slot) {
	old := *d
	*d = Deque[T]{}
	for item := range old.All {
		*slotOf(item) = d.PushBack(item)
	}
}

// All yields the items, oldest first. The deque must not change meanwhile.
func (d *Deque[T]) All(yield func(T) bool) {
	var hole T
	for s := d.head; s != d.tail; s++ {
		if item := *d.at(s); item != hole && !yield(item) {
			return
		}
	}
}
