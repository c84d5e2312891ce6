package executor

import (
	"fmt"

	"github.com/penstock-go/penstock/internal/container"
)

// loans passes the permit of a task that waits to the job that it waits for, its heir, and straight
// back. A wait is examined only when something that bears on it changes, so the cost of a job does
// not grow with the number of waits.
type loans struct {
	s         *scheduler
	changed   container.List[wait] // to be examined before the lock is released
	freedKeys []string
	held      container.List[wait] // would lend, but the executor is paused
	atKey     container.Table[string, container.List[wait]]
	keyWaits  int
	searches  uint64 // for a deadlock, so far
}

type loanState struct {
	lender, heir *record
	loanFor      *wait // the lender's, if that must wait for the permit to come back
	inline       bool  // it runs on its lender's goroutine
	depth        int   // how many loans lie between this job and the one that was issued the permit

	waits    int                  // its own
	willLend container.List[wait] // those of them that lack only its permit
	waitedBy container.List[wait]
	searched uint64
}

const (
	// maxLoanDepth stops a task that resubmits itself to a full queue from passing its Worker down
	// through all its descendants, and so starving the queue.
	maxLoanDepth = 64
	maxOverdraft = 1024 // beyond one for each Worker
)

var errOverdrawn = fmt.Errorf("%w: tasks have filled the queue with jobs that they cannot make room for", ErrWouldDeadlock)

func (l *loans) recordOf(j *job) *record {
	r := l.s.records.of(j)
	r.used = true
	return r
}

// begin registers w, unless its task or its job is over.
func (l *loans) begin(w *wait) {
	if p := w.task.position; p != running && p != ending || w.job != nil && w.job.position == ended {
		return
	}
	w.signal, w.suspect = make(chan struct{}, 1), true
	l.register(w)
	l.poke(w)
}

func (l *loans) register(w *wait) {
	l.recordOf(w.task).waits++
	l.waitsOnTarget(w).PushBack(w, &w.targetNode)
}

func (l *loans) waitsOnTarget(w *wait) *container.List[wait] {
	if w.group != nil {
		return &w.group.waits
	}
	return &l.recordOf(w.job).waitedBy
}

func (l *loans) end(w *wait) {
	if !w.targetNode.Linked() {
		return
	}
	l.waitsOnTarget(w).Remove(&w.targetNode)
	l.file(w, nil)
	if key := w.key; key != "" {
		l.fileAtKey(w, "")
		l.keyFreed(key) // w may have been the one chosen to lend
	}
	if r := w.task.record; r != nil {
		switch r.waits--; { // its permit may have been kept for lending
		case r.waits > 0:
		case r.exemptAsStream():
			l.s.giveBack(l.s.takePermit(r))
		case r.parks > 0 && r.willing:
			l.s.parking.offer(r)
		}
		l.received(r) // likewise
	}
}

func (l *loans) file(w *wait, in *container.List[wait]) {
	if w.filedIn != nil {
		w.filedIn.Remove(&w.fileNode)
	}
	if w.filedIn = in; in != nil {
		in.PushBack(w, &w.fileNode)
	}
}

func (l *loans) fileAtKey(w *wait, key string) {
	if w.key != "" {
		waits := l.atKey.Get(w.key)
		if waits.Remove(&w.keyNode); waits.Len() == 0 {
			l.atKey.Release(w.key)
		}
		l.keyWaits--
	}
	if w.key = key; key != "" {
		waits, _ := l.atKey.Open(key)
		waits.PushBack(w, &w.keyNode)
		l.keyWaits++
	}
}

// These are the changes that bear on waits.

func (l *loans) poke(w *wait) {
	l.file(w, &l.changed)
	l.s.stirred = true
}

func (l *loans) pokeAll(waits *container.List[wait]) {
	for w := range waits.All {
		l.poke(w)
	}
}

func (l *loans) moved(r *record) {
	if r.used {
		l.pokeAll(&r.waitedBy)
	}
}

func (l *loans) roomFound(r *record) {
	for w := range r.waitedBy.All {
		if w.forRoom {
			l.end(w)
		}
	}
}

func (l *loans) received(r *record) {
	if w := r.willLend.Front(); w != nil && r.permit.gate != nil {
		l.poke(w)
	}
}

func (l *loans) keyFreed(key string) {
	if l.keyWaits > 0 {
		l.freedKeys, l.s.stirred = append(l.freedKeys, key), true
	}
}

func (l *loans) hasNews() bool { return l.changed.Len()+len(l.freedKeys) > 0 }

// step acts on one change. The gates have had their turn, so no free permit would do instead.
func (l *loans) step() {
	if w := l.changed.Front(); w != nil {
		l.file(w, nil)
		l.examine(w)
		return
	}
	last := len(l.freedKeys) - 1
	key := l.freedKeys[last]
	l.freedKeys = l.freedKeys[:last]
	if _, next := l.s.queue.AtKey(key); next != nil && l.atKey.Get(key) != nil {
		for w := range l.atKey.Get(key).All {
			if l.poke(w); w.task.position == running && w.task.record.permit.gate != nil {
				break
			}
		}
	}
}

func (l *loans) examine(w *wait) {
	r := w.task.record
	if r == nil {
		l.end(w)
		return
	}
	defer l.received(r)
	if !w.parked && w.awaitsAdmission() {
		w.parked = l.s.parking.park(w.task, true)
	}
	j, key := w.wanted(), ""
	if j != nil && j.waiting() {
		key = j.ticket.Key
	}
	if key != w.key {
		l.fileAtKey(w, key)
		w.suspect = w.suspect || key != ""
	}
	if w.suspect {
		if w.suspect = false; l.breakCircle(w) {
			return
		}
	}
	if key != "" {
		_, j = l.s.queue.AtKey(key)
	}
	switch {
	case w.forRoom && r.depth >= maxLoanDepth:
		l.overdraw(w)
	case j == nil:
	case l.s.paused:
		l.file(w, &l.held)
	case r.permit.gate != nil:
		l.lend(r, j, w)
	default:
		if l.file(w, &r.willLend); r.heir != nil && l.breakCircle(w) {
			return
		}
		if r.exemptAsStream() && r.heir == nil && r.owedBy == nil {
			r.owedBy = &r.route.gate
		}
		l.s.parking.recall(r)
		if r.needsLoan() {
			r.job.stall(true)
		}
		for outer := range r.waitedBy.All {
			if outer.filedIn == nil && r.needsLoan() {
				l.poke(outer)
			}
		}
	}
}

// wanted returns the job that could use the task's permit, serial keys aside.
func (w *wait) wanted() *job {
	switch j := w.job; {
	case w.group != nil:
		return w.group.firstWaiting()
	case j.waiting() || j.record.needsLoan():
		return j
	}
	return nil
}

// awaitsAdmission says that a layer has deferred the job, so there is no telling what it waits for.
func (w *wait) awaitsAdmission() bool {
	if w.group != nil {
		return w.group.deferred > 0
	}
	return w.job.position == deferred
}

// needsLoan says that a job that has no permit of its own waits for one that needs a permit.
func (r *record) needsLoan() bool {
	return r.home == nil && r.permit.gate == nil && r.heir == nil && r.willLend.Len() > 0
}

// lendAtOnce starts a nested Do on its caller's permit, if that can be had.
func (l *loans) lendAtOnce(w *wait) bool {
	r := w.task.record
	if w.task.position != running || r.permit.gate == nil || !l.s.runnable(w.job) {
		return false
	}
	l.register(w)
	l.lend(r, w.job, w)
	return true
}

func (l *loans) lend(lender *record, j *job, w *wait) {
	s, p, heir := l.s, l.s.takePermit(lender), l.recordOf(j)
	lender.heir, heir.lender, heir.depth = heir, lender, lender.depth+1
	if j.position == running || j.position == ending {
		heir.permit = p
		j.stall(false)
		l.received(heir)
		return
	}
	s.charge(lender, false)
	s.claim(j, p)
	switch {
	case j.mode == inCaller && j == w.job:
	case j.mode != inCaller && s.e.factory != nil && p.worker != nil && !s.pool.canRunOn(p.worker):
		w.inline, heir.inline = j, true // another goroutine would lack the factory's set-up
		w.notify()
		return
	default:
		heir.loanFor, w.lent = w, true
	}
	s.launch(heir)
}

// ended takes a job that has ended off its chain of loans. It returns its permit, unless that has
// gone back to its lender. A task may end before its heir, which then takes its place.
func (l *loans) ended(r *record) permit {
	for w := range r.waitedBy.All {
		l.end(w)
	}
	for w := range r.willLend.All {
		l.file(w, nil)
	}
	p, lender, heir := l.s.takePermit(r), r.lender, r.heir
	if lender != nil {
		lender.heir = heir
	}
	if heir != nil {
		if heir.lender, heir.loanFor = lender, r.loanFor; lender != nil && l.keyWaits > 0 {
			l.pokeAll(&lender.willLend) // they now depend on another job, which may close a circle
		}
		return permit{}
	}
	if w := r.loanFor; w != nil {
		w.lent = false
		w.notify()
	}
	if lender == nil || p.gate == nil {
		return p
	}
	l.s.receive(lender, p)
	return permit{}
}

// overdraw queues, beyond the capacity, a blocked job that its submitter cannot lend to.
func (l *loans) overdraw(w *wait) {
	if g := l.s.gateOf(w.job); -g.issuer.room() < l.s.limits.Max+maxOverdraft {
		g.enqueue(w.job)
	} else {
		l.fail(w, errOverdrawn)
	}
}

func (l *loans) fail(w *wait, err error) {
	l.end(w)
	w.err = err
	w.notify()
}
