package executor

import (
	"fmt"

	"github.com/penstock-go/penstock/internal/container"
)

var errOwnKey = fmt.Errorf("%w: the job's serial key is held by a task that waits for it", ErrWouldDeadlock)

// breakCircle looks for a circle of waits through w and a serial key, and reports whether it has
// broken one. If there is a wait for room on the circle, that job is queued; otherwise a wait at a
// key fails.
func (l *loans) breakCircle(w *wait) bool {
	if l.keyWaits == 0 || !l.leadsOn(w) {
		return false
	}
	weakest := l.findCircle(w)
	switch {
	case weakest == nil:
		return false
	case weakest.forRoom:
		l.overdraw(weakest)
	default:
		l.fail(weakest, errOwnKey)
	}
	if w.targetNode.Linked() {
		w.suspect = true // there may be another
		l.poke(w)
	}
	return true
}

// leadsOn says whether what w waits for could be waiting in turn.
func (l *loans) leadsOn(w *wait) bool {
	j := w.job
	if j != nil && w.key != "" {
		j, _ = l.s.queue.AtKey(w.key)
	}
	return w.group != nil || w.filedIn != nil || j != nil && j.record != nil && (j.record.waits > 0 || j.record.heir != nil)
}

// findCircle goes from w's task to those who wait for it, however indirectly. If that leads back to
// w, it returns the wait on the way that is best broken.
func (l *loans) findCircle(w *wait) *wait {
	type step struct {
		task    *job
		weakest *wait
	}
	l.searches++
	for steps := []step{{w.task, weaker(nil, w)}}; len(steps) > 0; {
		at := steps[len(steps)-1]
		steps = steps[:len(steps)-1]
		r := at.task.record
		if r == nil || r.searched == l.searches {
			continue
		}
		if r.searched = l.searches; r.inline && r.lender != nil {
			steps = append(steps, step{r.lender.job, at.weakest})
		}
		for _, waits := range l.waitsOn(at.task) {
			if waits == nil {
				continue
			}
			for other := range waits.All {
				if other == w && at.weakest != nil {
					return at.weakest
				}
				steps = append(steps, step{other.task, weaker(at.weakest, other)})
			}
		}
	}
	return nil
}

// waitsOn returns the waits that cannot end before task does.
func (l *loans) waitsOn(task *job) (waits [4]*container.List[wait]) {
	waits[0] = &task.record.waitedBy
	if g := task.group(); g != nil {
		waits[1] = &g.waits
	}
	if task.keyed() && task.position == running {
		waits[2] = l.atKey.Get(task.ticket.Key)
	}
	if lender := task.record.lender; lender != nil {
		waits[3] = &lender.willLend
	}
	return waits
}

// weaker returns whichever wait is better broken. Only one at a key can be.
func weaker(weakest, w *wait) *wait {
	if w.key != "" && (weakest == nil || w.forRoom && !weakest.forRoom) {
		return w
	}
	return weakest
}
