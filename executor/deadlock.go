package executor

import "fmt"

var errOwnKey = fmt.Errorf("%w: the job's serial key is held by a task that waits for it", ErrWouldDeadlock)

// holdsKeyLocked says whether j's serial key is held by owner, or by a task that waits for owner,
// however indirectly.
func (e *Executor) holdsKeyLocked(owner, j *job) bool {
	if owner == nil || !j.keyed() {
		return false
	}
	key := e.keys.get(j.details.key)
	if key == nil || key.holder == nil {
		return false
	}
	e.searches++
	for tasks := []*job{owner}; len(tasks) > 0; {
		task := tasks[len(tasks)-1]
		tasks = tasks[:len(tasks)-1]
		// Tasks can wait for one another's futures in a circle.
		if task == nil || task.position != running || task.hold.searched == e.searches {
			continue
		}
		if task == key.holder {
			return true
		}
		task.hold.searched = e.searches
		tasks = task.appendWaiters(append(tasks, task.hold.caller))
		if task.keyed() {
			tasks = task.details.seat.turn.key.appendWaiters(tasks)
		}
	}
	return false
}

// appendWaiters appends the tasks that wait for j.
func (j *job) appendWaiters(tasks []*job) []*job {
	if j.waiter == nil {
		return tasks
	}
	if j.waiter.inWait != nil {
		for task := range j.waiter.inWait.all {
			tasks = append(tasks, task)
		}
	}
	return append(tasks, j.waiter.task)
}

// appendWaiters appends the tasks that wait for the jobs in line for k.
func (k *serialKey) appendWaiters(tasks []*job) []*job {
	if k.awaited {
		for j := range k.waiting.all {
			if !j.wantsOnlyRoom() {
				tasks = j.appendWaiters(tasks)
			}
		}
	}
	return tasks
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
