package executor

import (
	"cmp"
	"fmt"
)

var errOwnKey = fmt.Errorf("%w: the job's serial key is held by a task that waits for it", ErrWouldDeadlock)

// A link is a task on a chain of waits.
type link struct {
	task       *job
	roomSeeker *job // a job on the chain whose submitter would go on if it were queued
}

// circleLocked says whether j's serial key is held by owner, or by a task that waits for owner,
// however indirectly. If the circle can be broken by queueing a blocked job, it returns that job.
func (e *Executor) circleLocked(owner, j *job) (found bool, roomSeeker *job) {
	if !j.keyed() {
		return false, nil
	}
	key := e.keys.get(j.details.key)
	if key == nil || key.holder == nil {
		return false, nil
	}
	e.searches++
	for links := []link{{owner, j.ifRoomSeeker()}}; len(links) > 0; {
		task, seeker := links[len(links)-1].task, links[len(links)-1].roomSeeker
		links = links[:len(links)-1]
		// Tasks can wait for one another's futures in a circle.
		if task == nil || task.position != running || task.hold.searched == e.searches {
			continue
		}
		if task == key.holder {
			return true, seeker
		}
		task.hold.searched = e.searches
		links = task.appendWaiters(append(links, link{task.hold.caller, seeker}), seeker)
		if task.keyed() && task.details.seat.turn.key.awaited {
			for behind := range task.details.seat.turn.key.waiting.all {
				links = behind.appendWaiters(links, cmp.Or(seeker, behind.ifRoomSeeker()))
			}
		}
	}
	return false, nil
}

// appendWaiters appends the tasks that wait for j.
func (j *job) appendWaiters(links []link, roomSeeker *job) []link {
	if j.waiter == nil {
		return links
	}
	if j.waiter.inWait != nil {
		for task := range j.waiter.inWait.all {
			links = append(links, link{task, roomSeeker})
		}
	}
	return append(links, link{j.waiter.task, roomSeeker})
}

func (j *job) ifRoomSeeker() *job {
	if j.wantsOnlyRoom() {
		return j
	}
	return nil
}

// wantsOnlyRoom says that j's submitter waits for j to be queued, and not for it to run.
func (j *job) wantsOnlyRoom() bool { return j.position == blocked && j.mode != borrowing }

const (
	// maxLoanDepth stops a task that resubmits itself to a full queue from running all its
	// descendants on one stack, and so starving the queue.
	maxLoanDepth = 64
	maxOverdraft = 1024 // beyond one for each Worker
)

var errOverdrawn = fmt.Errorf("%w: tasks have filled the queue with jobs that they cannot make room for", ErrWouldDeadlock)

// overdrawLocked queues, beyond the capacity, a blocked job that its submitter cannot lend to.
func (e *Executor) overdrawLocked(j *job) error {
	if -e.roomLocked() >= e.limits.Max+maxOverdraft {
		return errOverdrawn
	}
	e.enqueueLocked(j)
	return nil
}
