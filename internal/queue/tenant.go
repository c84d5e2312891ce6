package queue

import "github.com/penstock-go/penstock/internal/container"

// A tenant exists while it has items waiting or running.
type tenant[T Item[T]] struct {
	running int
	queues  container.List[tenantQueue[T]] // those that are not empty
}

// maxReordered bounds the cost of Charge for a tenant that waits at very many priorities. Its other
// queues catch up when they are next served.
const maxReordered = 8

func (q *Queue[T]) tenant(name string) *tenant[T] {
	if name == "" {
		return &q.anonymous
	}
	t, _ := q.tenants.Open(name)
	return t
}

func (q *Queue[T]) releaseTenant(name string, t *tenant[T]) {
	if name != "" && t.running == 0 && t.queues.Len() == 0 {
		q.tenants.Release(name)
	}
}

// Charge adds delta to the number of items that a tenant has running. Of the tenants that wait at
// one priority, the one with fewest goes first.
func (q *Queue[T]) Charge(name string, delta int) {
	if name == "" && q.anonymous.queues.Len() == 0 {
		q.anonymous.running += delta
		return
	}
	q.charge(name, delta)
}

func (q *Queue[T]) charge(name string, delta int) {
	t, reordered := q.tenant(name), 0
	t.running += delta
	for tq := range t.queues.All {
		if tq.reorder(); reordered == maxReordered-1 {
			break
		}
		reordered++
	}
	q.releaseTenant(name, t)
}

// A tenantQueue holds the waiting items of one tenant at one priority of one class.
type tenantQueue[T Item[T]] struct {
	level  *level[T]
	name   string
	tenant *tenant[T]
	node   container.Node[tenantQueue[T]]

	len, eligible   int
	firm, sheddable container.Deque[T]                               // items without a key
	keyedSheddable  container.Deque[T]                               // can be shed, but never go out of order
	turns           container.Heap[serialKey[T], oldestTurnFirst[T]] // keys whose next item is here
	servedSheddable bool                                             // the latest item served came from sheddable

	running                     int    // the tenant's, when this queue was last put in order
	turn                        uint64 // breaks ties: lower for a queue that has gone unserved for longer
	servingIndex, sheddingIndex int
}

// dequeOf returns nil for an item that only its key holds.
func (tq *tenantQueue[T]) dequeOf(t *Ticket[T]) *container.Deque[T] {
	switch {
	case t == nil || t.Key == "" && !t.Sheddable:
		return &tq.firm
	case t.Key == "":
		return &tq.sheddable
	case t.Sheddable:
		return &tq.keyedSheddable
	}
	return nil
}

func (tq *tenantQueue[T]) addTurn(k *serialKey[T]) {
	tq.turns.Set(k, true)
	tq.countEligible(1)
}

func (tq *tenantQueue[T]) countEligible(delta int) {
	l := tq.level
	l.class.eligible += delta
	if tq.eligible += delta; tq.eligible == delta || tq.eligible == 0 {
		tq.goToBack()
		l.class.serving.Set(l, l.serving.Len() > 0)
	}
}

func (tq *tenantQueue[T]) goToBack() {
	tq.level.turns++
	tq.turn = tq.level.turns
	tq.reorder()
}

func (tq *tenantQueue[T]) reorder() {
	tq.running = tq.tenant.running
	tq.level.serving.Set(tq, tq.eligible > 0)
}

// next returns the oldest eligible item. With newestFirst the newest Sheddable item goes in place
// of the oldest, and since the oldest stays where it is, the other items get every second turn.
func (tq *tenantQueue[T]) next(newestFirst bool) T {
	var none T
	firm := tq.firm.Front()
	if k := tq.turns.Top(); k != nil {
		firm = older(firm, k.waiting.Front())
	}
	switch oldest := older(firm, tq.sheddable.Front()); {
	case !newestFirst || oldest == firm:
		return oldest
	case firm != none && tq.servedSheddable:
		return firm
	}
	return tq.sheddable.Back()
}

func (tq *tenantQueue[T]) oldestSheddable() T {
	return older(tq.sheddable.Front(), tq.keyedSheddable.Front())
}

type fewestRunningFirst[T Item[T]] struct{}

func (fewestRunningFirst[T]) Index(tq *tenantQueue[T]) *int { return &tq.servingIndex }
func (fewestRunningFirst[T]) Before(a, b *tenantQueue[T]) bool {
	return a.running < b.running || a.running == b.running && a.turn < b.turn
}

type longestFirst[T Item[T]] struct{}

func (longestFirst[T]) Index(tq *tenantQueue[T]) *int { return &tq.sheddingIndex }
func (longestFirst[T]) Before(a, b *tenantQueue[T]) bool {
	return a.len > b.len || a.len == b.len && a.oldestSheddable().ID() < b.oldestSheddable().ID()
}
