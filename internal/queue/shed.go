package queue

import "time"

// Victim returns the Sheddable item, if any, that must give up its place in a full class to a
// newcomer with ticket t: the oldest of the lowest priority, from the tenant with most waiting. An
// equal gives way only to a Sheddable newcomer, and only with newestFirst.
func (c *Class[T]) Victim(t *Ticket[T], newestFirst bool) (victim T) {
	if t == nil {
		t = &Ticket[T]{}
	}
	lowest := c.shedding.Top()
	if lowest == nil || lowest.priority > t.Priority {
		return victim
	}
	longest, own := lowest.shedding.Top(), lowest.tenants.Get(t.Tenant)
	switch {
	case lowest.priority < t.Priority || own == nil || own.len < longest.len:
		return longest.oldestSheddable()
	case !t.Sheddable || !newestFirst:
		return victim
	case own.sheddingIndex != 0:
		return own.oldestSheddable()
	case own.len == longest.len:
		return longest.oldestSheddable()
	}
	return victim
}

// Overdue returns the Sheddable items that have waited maxWait, and when the next one will have; 0
// if there is none. With whileStuck an item's wait counts only from when the oldest of its priority
// was last served, so that nothing is overdue in a queue that moves in order.
func (c *Class[T]) Overdue(now, maxWait time.Duration, whileStuck bool) (overdue []T, next time.Duration) {
	for l := range c.shedding.All {
		for item := range l.sheddableByAge.All {
			since := item.Ticket().since
			if whileStuck {
				since = max(since, l.advancedAt)
			}
			if now-since < maxWait {
				if due := since + maxWait; next == 0 || due < next {
					next = due
				}
				break
			}
			overdue = append(overdue, item)
		}
	}
	return overdue, next
}

// Stale reports whether item is Sheddable, came before the given time, and belongs to the tenant
// that would be the first to give way.
func (c *Class[T]) Stale(item T, before time.Duration) bool {
	t := item.Ticket()
	return t != nil && t.Sheddable && t.since < before && c.shedding.Top().shedding.Top() == t.queue
}
