package queue

import (
	"time"

	"github.com/penstock-go/penstock/internal/container"
)

// A level holds the waiting items of one priority in one class.
type level[T Item[T]] struct {
	class    *Class[T]
	priority int
	len      int

	tenants  container.Table[string, tenantQueue[T]]
	serving  container.Heap[tenantQueue[T], fewestRunningFirst[T]] // those with an eligible item
	shedding container.Heap[tenantQueue[T], longestFirst[T]]       // those with a Sheddable item
	turns    uint64

	firmByAge, sheddableByAge container.Deque[T] // the items that have a ticket
	advancedAt                time.Duration      // when the oldest Sheddable item was last served

	servingIndex, sheddingIndex, highestIndex, lowestIndex int
}

func (l *level[T]) byAge(t *Ticket[T]) *container.Deque[T] {
	if t.Sheddable {
		return &l.sheddableByAge
	}
	return &l.firmByAge
}

// oldest returns the item that has waited longest, eligible or not.
func (l *level[T]) oldest() T {
	item := older(l.firmByAge.Front(), l.sheddableByAge.Front())
	if tq := l.tenants.Get(""); l.priority == 0 && tq != nil {
		item = older(item, tq.firm.Front())
	}
	return item
}

// resize follows a change of delta items in tq.
func (l *level[T]) resize(tq *tenantQueue[T], delta int) {
	c := l.class
	tq.len += delta
	l.len += delta
	if sheds := tq.sheddable.Len()+tq.keyedSheddable.Len() > 0; sheds || tq.sheddingIndex != 0 {
		l.shedding.Set(tq, sheds)
		c.shedding.Set(l, l.shedding.Len() > 0)
	}
	tq.servedSheddable = tq.servedSheddable && tq.sheddable.Len() > 0
	if tq.len == 0 {
		tq.tenant.queues.Remove(&tq.node)
		c.queue.releaseTenant(tq.name, tq.tenant)
		l.tenants.Release(tq.name)
	}
	if l.len == 0 || l.len == delta {
		c.highest.Set(l, l.len > 0)
		c.lowest.Set(l, l.len > 0)
	}
	if l.len == 0 {
		c.levels.Release(l.priority)
	}
}

type (
	higher[T Item[T]] struct{}
	lower[T Item[T]]  struct{}

	servingOrder[T Item[T]]  struct{ higher[T] }
	highestOrder[T Item[T]]  struct{ higher[T] }
	sheddingOrder[T Item[T]] struct{ lower[T] }
	lowestOrder[T Item[T]]   struct{ lower[T] }
)

func (higher[T]) Before(a, b *level[T]) bool { return a.priority > b.priority }
func (lower[T]) Before(a, b *level[T]) bool  { return a.priority < b.priority }

func (servingOrder[T]) Index(l *level[T]) *int  { return &l.servingIndex }
func (highestOrder[T]) Index(l *level[T]) *int  { return &l.highestIndex }
func (sheddingOrder[T]) Index(l *level[T]) *int { return &l.sheddingIndex }
func (lowestOrder[T]) Index(l *level[T]) *int   { return &l.lowestIndex }
