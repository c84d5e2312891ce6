package executor

import (
	"math/bits"
	"sync/atomic"
)

// The intake lets submitters queue jobs without the executor's lock, which the Workers are using.
//
// It decides nothing. When placement has found that the next n plain jobs would all go to the end
// of the queue, it opens the intake with a credit of n. Each job then takes one compare-and-swap,
// which checks that the intake is open, spends a credit and links the job. Workers collect the jobs
// in batches, and anything that could change placement's answer closes the intake first.
type intake struct {
	// top is the latest job, on a stack whose bottom is one of bottoms. It is nil when closed.
	top atomic.Pointer[node[job]]
}

// maxCredit bounds a batch, and with it the time that collecting holds the lock.
const maxCredit = 128

// bottoms[i] opens an intake with a credit of 2^i. They never change, so a submitter that finds
// the same one twice has not been misled by what happened in between.
var bottoms = func() (bottoms [8]node[job]) {
	for i := range bottoms {
		bottoms[i].item = &job{credit: 1 << i}
	}
	return bottoms
}()

// streams says whether j may go through the intake, and wait in the queue for a Worker that is
// still waking. Other jobs need a place of their own choosing, or a watch of their own.
func (j *job) streams() bool {
	if j.ranked || j.mode == detached {
		return !j.ranked
	}
	g := j.group()
	return g != nil && g.owner == nil
}

func (in *intake) push(j *job) bool {
	for {
		top := in.top.Load()
		if top == nil || top.item.credit == 0 {
			j.node.prev = nil
			return false
		}
		j.node.prev, j.credit = top, top.item.credit-1
		if in.top.CompareAndSwap(top, &j.node) {
			return true
		}
	}
}

// intakeAttendedLocked says whether a Worker will come for a job left in the intake: one is waking,
// or all are busy and have a queue to come back to.
func (e *Executor) intakeAttendedLocked() bool {
	return e.scout != nil || e.idle.len == 0 && e.queue.len > 0
}

// openIntakeLocked is called with the intake closed.
func (e *Executor) openIntakeLocked() {
	if e.intakeAttendedLocked() {
		e.swapIntakeLocked(e.vacanciesLocked())
	}
}

func (e *Executor) closeIntakeLocked() {
	if e.intakeCredit > 0 {
		e.swapIntakeLocked(0)
	}
}

// collectIntakeLocked empties the intake and leaves it open if it can.
func (e *Executor) collectIntakeLocked() {
	if e.intakeCredit > 0 {
		e.swapIntakeLocked(e.vacanciesLocked())
	}
}

// swapIntakeLocked moves the intake's jobs to the queue, and in the same step gives it credit for
// the vacancies that they leave.
func (e *Executor) swapIntakeLocked(vacancies int) {
	for {
		top, count := e.intake.top.Load(), 0
		if top != nil {
			count = e.intakeCredit - int(top.item.credit)
		}
		var bottom *node[job]
		credit := 0
		if vacancies > count {
			bottom = &bottoms[bits.Len(uint(min(vacancies-count, maxCredit)))-1]
			credit = int(bottom.item.credit)
		}
		if top == bottom || e.intake.top.CompareAndSwap(top, bottom) {
			e.intakeCredit = credit
			e.enqueueBatchLocked(top, count)
			return
		}
	}
}

func (e *Executor) enqueueBatchLocked(newest *node[job], count int) {
	var oldest *node[job]
	for n := newest; count > 0; n, count = n.prev, count-1 {
		n.next, oldest = oldest, n
	}
	for oldest != nil {
		n := oldest
		oldest, n.next = n.next, nil
		e.enqueueLocked(n.item)
	}
}
