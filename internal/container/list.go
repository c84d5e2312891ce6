// Package container has the collections that the engine is built on. Their zero values are empty
// and ready, any item can leave from any position, and memory is given back as they empty. None is
// safe for concurrent use.
package container

// A Node is an item's place in one [List]. It lives inside the item, so linking allocates nothing.
type Node[T any] struct {
	prev, next *Node[T]
	item       *T
}

// Linked reports whether the node is in a list.
func (n *Node[T]) Linked() bool { return n.item != nil }

// A List is an intrusive doubly linked list.
type List[T any] struct {
	head, tail *Node[T]
	len        int
}

// Len returns the number of items.
func (l *List[T]) Len() int { return l.len }

// Front returns the first item, or nil.
func (l *List[T]) Front() *T {
	if l.head == nil {
		return nil
	}
	return l.head.item
}

// Back returns the last item, or nil.
func (l *List[T]) Back() *T {
	if l.tail == nil {
		return nil
	}
	return l.tail.item
}

// PushBack links item at the end by its node n, unless n is linked already.
func (l *List[T]) PushBack(item *T, n *Node[T]) {
	if n.Linked() {
		return
	}
	n.item, n.prev = item, l.tail
	if l.tail == nil {
		l.head = n
	} else {
		l.tail.next = n
	}
	l.tail = n
	l.len++
}

// Remove unlinks n, which is in this list or in none.
func (l *List[T]) Remove(n *Node[T]) {
	if !n.Linked() {
		return
	}
	if n.prev == nil {
		l.head = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		l.tail = n.prev
	} else {
		n.next.prev = n.prev
	}
	*n = Node[T]{}
	l.len--
}

// All yields the items in order. The loop body may remove the item it is given.
func (l *List[T]) All(yield func(*T) bool) {
	for n := l.head; n != nil; {
		next := n.next
		if !yield(n.item) {
			return
		}
		n = next
	}
}
