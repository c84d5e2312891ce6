package debugexec

import (
	"slices"
	"time"
)

// A window is a ledger of the recent past. It forgets one slot at a time.
type window struct {
	length, slotLength time.Duration
	slots              []*slot
}

type slot struct {
	from, to time.Time
	ledger
}

// add records the jobs that ended between from and to.
func (w *window) add(l *ledger, from, to time.Time) {
	w.slots = slices.DeleteFunc(w.slots, func(s *slot) bool { return to.Sub(s.to) >= w.length })
	if len(w.slots) == 0 || from.Sub(w.slots[len(w.slots)-1].from) >= w.slotLength {
		w.slots = append(w.slots, &slot{from: from})
	}
	last := w.slots[len(w.slots)-1]
	last.to = to
	last.add(l)
}

// A period is all that a window holds, and how much time that covers.
type period struct {
	ledger
	length time.Duration
}

// sum must follow an add that ended at now.
func (w *window) sum(started, now time.Time) *period {
	covered := max(w.length, now.Sub(w.slots[0].from))
	p := &period{length: max(min(covered, now.Sub(started)), sampleInterval)}
	for _, s := range w.slots {
		p.add(&s.ledger)
	}
	return p
}
