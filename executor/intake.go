package executor

// The intake lets submitters queue jobs without the executor's lock, which the Workers are using.
//
// It decides nothing. When placement has found that the next n plain jobs would all go to the end
// of the queue, it opens the intake with a credit of n. Workers collect the jobs in batches, and
// anything that could change placement's answer closes the intake first.
type intake struct {
	mu     mutex // taken after Executor.mu
	credit int
	jobs   []*job
}

// maxCredit bounds a batch, and with it the time that collecting holds the lock.
const maxCredit = 128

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
	in.mu.Lock()
	accepted := in.credit > 0
	if accepted {
		in.credit--
		in.jobs = append(in.jobs, j)
	}
	in.mu.Unlock()
	return accepted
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
	if e.intakeOpen {
		e.swapIntakeLocked(0)
	}
}

// collectIntakeLocked empties the intake and leaves it open if it can.
func (e *Executor) collectIntakeLocked() {
	if e.intakeOpen {
		e.swapIntakeLocked(e.vacanciesLocked())
	}
}

// swapIntakeLocked moves the intake's jobs to the queue, and in the same step gives it credit for
// the vacancies that they leave.
func (e *Executor) swapIntakeLocked(vacancies int) {
	in := &e.intake
	in.mu.Lock()
	batch := in.jobs
	in.jobs, in.credit = e.batch, min(vacancies-len(batch), maxCredit)
	e.intakeOpen = in.credit > 0
	in.mu.Unlock()
	for _, j := range batch {
		e.enqueueLocked(j)
	}
	clear(batch)
	e.batch = batch[:0]
}
