package executor

// A lane holds the waiting jobs of one tenant at one priority.
type lane struct {
	len, runnable int

	firm, sheddable line                          // jobs without a serial key, oldest first
	promoted        indexedHeap[job, oldestFirst] // jobs whose turn at their key has come
	keyedSheddable  line                          // can be shed, but are never served out of order

	servedSheddable bool // the latest job served came from sheddable
	rank            *rank
	tenant          string
	turn            node[lane]
	crowdedAt       int
}

func (l *lane) lineOf(j *job) *line {
	switch {
	case !j.ranked:
		return &l.firm
	case j.keyed() && j.sheddable():
		return &l.keyedSheddable
	case j.keyed():
		return nil
	case j.sheddable():
		return &l.sheddable
	}
	return &l.firm
}

// peek returns the lane's next runnable job: the oldest, unless the queue is standing. Then the
// newest Sheddable job goes in place of the oldest, and since the oldest stays where it is, the
// other jobs get every second turn.
func (l *lane) peek(standing bool) *job {
	firm := older(l.firm.front(), l.promoted.top())
	next := older(firm, l.sheddable.front())
	switch {
	case !standing || next == firm:
		return next
	case firm != nil && l.servedSheddable:
		return firm
	}
	return l.sheddable.back()
}

func (l *lane) oldestSheddable() *job {
	return older(l.sheddable.front(), l.keyedSheddable.front())
}

type oldestFirst struct{}

func (oldestFirst) before(a, b *job) bool { return a.id < b.id }
func (oldestFirst) position(j *job) *int  { return &j.details.seat.turn.promotedAt }

type longestFirst struct{}

func (longestFirst) position(l *lane) *int { return &l.crowdedAt }

func (longestFirst) before(a, b *lane) bool {
	if a.len != b.len {
		return a.len > b.len
	}
	return a.oldestSheddable().id < b.oldestSheddable().id
}
