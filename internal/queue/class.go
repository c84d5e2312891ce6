package queue

import (
	"time"

	"github.com/penstock-go/penstock/internal/container"
)

// A Class orders the items that wait for the same thing: by priority, then by how few items their
// tenants have running, then by age. Call Init before use.
type Class[T Item[T]] struct {
	len, eligible, ticketed, sheddable int

	// While no item has a ticket, they are all here and the levels are empty.
	fifo container.Deque[T]

	queue    *Queue[T]
	levels   container.Table[int, level[T]]
	serving  container.Heap[level[T], servingOrder[T]]  // the levels with an eligible item
	shedding container.Heap[level[T], sheddingOrder[T]] // those with a Sheddable item
	highest  container.Heap[level[T], highestOrder[T]]
	lowest   container.Heap[level[T], lowestOrder[T]]
}

// Init makes c a class of q.
func (c *Class[T]) Init(q *Queue[T]) { c.queue = q }

// Len returns the number of items.
func (c *Class[T]) Len() int { return c.len }

// Eligible returns the number of items that do not wait for their serial key.
func (c *Class[T]) Eligible() int { return c.eligible }

// Sheddable returns the number of Sheddable items.
func (c *Class[T]) Sheddable() int { return c.sheddable }

// FIFO reports whether every item is plain, so that a new plain one belongs at the end.
func (c *Class[T]) FIFO() bool { return c.ticketed == 0 }

// Push adds item, whose ticket is t. now matters only if it is Sheddable. An item that comes from
// another class keeps its place at its key.
func (c *Class[T]) Push(item T, t *Ticket[T], now time.Duration) {
	c.len++
	if t == nil && c.ticketed == 0 {
		c.eligible++
		*item.Slot() = c.fifo.PushBack(item)
		return
	}
	if c.ticketed == 0 {
		c.leaveFIFO()
	}
	tq := c.tenantQueueFor(t)
	if d := tq.dequeOf(t); d != nil {
		*item.Slot() = d.PushBack(item)
	}
	if t != nil {
		c.countTicket(t, 1)
		t.queue, t.since, t.ageSlot = tq, now, tq.level.byAge(t).PushBack(item)
	}
	if t == nil || t.Key == "" {
		tq.countEligible(1)
	} else if c.queue.joinKey(item, t); t.key.next() == item {
		tq.addTurn(t.key)
	}
	tq.level.resize(tq, 1)
}

// Remove takes out item, whose ticket is t. It keeps its place at its key, so it must go on to
// another class, to [Queue.Start] or to [Queue.Finish].
func (c *Class[T]) Remove(item T, t *Ticket[T]) {
	c.len--
	if c.ticketed == 0 {
		c.eligible--
		c.fifo.Remove(*item.Slot(), slotOf)
		return
	}
	tq := c.tenantQueueFor(t)
	if d := tq.dequeOf(t); d != nil {
		d.Remove(*item.Slot(), slotOf)
	}
	if t == nil || t.Key == "" {
		tq.countEligible(-1)
	} else if t.key.next() == item {
		tq.turns.Set(t.key, false)
		tq.countEligible(-1)
	}
	if t != nil {
		c.countTicket(t, -1)
		tq.level.byAge(t).Remove(t.ageSlot, ageSlotOf)
		t.queue = nil
	}
	if tq.level.resize(tq, -1); c.ticketed == 0 {
		c.returnToFIFO()
	}
}

// Serve is Remove for an item whose turn has come. Its tenant goes behind its equals.
func (c *Class[T]) Serve(item T, t *Ticket[T], now time.Duration) {
	if c.ticketed > 0 {
		tq := c.tenantQueueFor(t)
		tq.servedSheddable = tq.dequeOf(t) == &tq.sheddable
		tq.goToBack()
		if tq.level.sheddableByAge.Front() == item {
			tq.level.advancedAt = now
		}
	}
	c.Remove(item, t)
}

// Next returns the item that should run next, if any is eligible.
func (c *Class[T]) Next(newestFirst bool) (item T) {
	if c.ticketed == 0 {
		return c.fifo.Front()
	}
	if l := c.serving.Top(); l != nil {
		item = l.serving.Top().next(newestFirst)
	}
	return item
}

// Highest returns the oldest item of the highest priority, eligible or not, if there is any.
func (c *Class[T]) Highest() T { return c.oldestOf(c.highest.Top()) }

// Lowest returns the oldest item of the lowest priority, eligible or not, if there is any.
func (c *Class[T]) Lowest() T { return c.oldestOf(c.lowest.Top()) }

func (c *Class[T]) oldestOf(l *level[T]) T {
	if l == nil {
		return c.fifo.Front()
	}
	return l.oldest()
}

// Items returns a copy of the items, in no useful order.
func (c *Class[T]) Items() []T {
	items := make([]T, 0, c.len)
	add := func(item T) bool {
		items = append(items, item)
		return true
	}
	c.fifo.All(add)
	for l := range c.highest.All {
		l.firmByAge.All(add)
		l.sheddableByAge.All(add)
		if tq := l.tenants.Get(""); l.priority == 0 && tq != nil {
			tq.firm.All(func(item T) bool { return item.Ticket() != nil || add(item) })
		}
	}
	return items
}

func (c *Class[T]) countTicket(t *Ticket[T], delta int) {
	if c.ticketed += delta; t.Sheddable {
		c.sheddable += delta
	}
}

func (c *Class[T]) tenantQueueFor(t *Ticket[T]) *tenantQueue[T] {
	priority, name := 0, ""
	if t != nil {
		if t.queue != nil {
			return t.queue
		}
		priority, name = t.Priority, t.Tenant
	}
	l, _ := c.levels.Open(priority)
	tq, _ := l.tenants.Open(name)
	if !tq.node.Linked() {
		l.class, l.priority = c, priority
		tq.level, tq.name, tq.tenant = l, name, c.queue.tenant(name)
		tq.tenant.queues.PushBack(tq, &tq.node)
	}
	return tq
}

// leaveFIFO moves the plain items, all at once, to the tenant queue where they belong.
func (c *Class[T]) leaveFIFO() {
	if n := c.fifo.Len(); n > 0 {
		tq := c.tenantQueueFor(nil)
		tq.firm, c.fifo, c.eligible = c.fifo, tq.firm, 0
		tq.countEligible(n)
		tq.level.resize(tq, n)
	}
}

func (c *Class[T]) returnToFIFO() {
	if n := c.len; n > 0 {
		tq := c.tenantQueueFor(nil)
		tq.firm, c.fifo = c.fifo, tq.firm
		tq.countEligible(-n)
		tq.level.resize(tq, -n)
		c.eligible = n
	}
}
