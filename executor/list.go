package executor

// A node is an item's place in one list. It lives inside the item, so linking allocates nothing.
type node[T any] struct {
	prev, next *node[T]
	item       *T
}

// A list is an intrusive doubly linked list. The zero value is empty.
type list[T any] struct {
	head, tail *node[T]
	len        int
}

func (l *list[T]) front() *T {
	if l.head == nil {
		return nil
	}
	return l.head.item
}

func (l *list[T]) back() *T {
	if l.tail == nil {
		return nil
	}
	return l.tail.item
}

func (l *list[T]) pushBack(n *node[T]) {
	n.prev = l.tail
	if l.tail == nil {
		l.head = n
	} else {
		l.tail.next = n
	}
	l.tail = n
	l.len++
}

func (l *list[T]) pushFront(n *node[T]) {
	n.next = l.head
	if l.head == nil {
		l.tail = n
	} else {
		l.head.prev = n
	}
	l.head = n
	l.len++
}

func (l *list[T]) remove(n *node[T]) {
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
	n.prev, n.next = nil, nil
	l.len--
}

// all yields the items in order. The loop body may remove the item it is given.
func (l *list[T]) all(yield func(*T) bool) {
	for n := l.head; n != nil; {
		next := n.next
		if !yield(n.item) {
			return
		}
		n = next
	}
}
