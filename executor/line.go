package executor

// A line holds jobs in the order they came, and lets any of them leave. It is a ring in which a job
// that leaves from the middle leaves a hole. The zero value is empty.
type line struct {
	len        int
	head, tail uint32 // the first slot in use, and the one after the last; they wrap around
	slots      []*job // a power of two of them, indexed by job.slot
}

// keptSlots is the size below which a line does not shrink. The default queue fits in it.
const keptSlots = 2048

func (l *line) at(slot uint32) **job { return &l.slots[slot&uint32(len(l.slots)-1)] }

func (l *line) front() *job {
	if l.len == 0 {
		return nil
	}
	return *l.at(l.head)
}

func (l *line) back() *job {
	if l.len == 0 {
		return nil
	}
	return *l.at(l.tail - 1)
}

func (l *line) pushBack(j *job) {
	if int(l.tail-l.head) == len(l.slots) {
		l.repack()
	}
	j.slot, *l.at(l.tail) = l.tail, j
	l.tail++
	l.len++
}

func (l *line) remove(j *job) {
	*l.at(j.slot) = nil
	if l.len--; l.len == 0 {
		l.head = l.tail
		return
	}
	for *l.at(l.head) == nil {
		l.head++
	}
	for *l.at(l.tail - 1) == nil {
		l.tail--
	}
	if len(l.slots) > max(keptSlots, 8*l.len) {
		l.repack()
	}
}

// repack moves the jobs, without holes, to a ring that they fill by half at most.
func (l *line) repack() {
	size := 2
	for size < 2*l.len {
		size *= 2
	}
	old := *l
	*l = line{slots: make([]*job, size)}
	for j := range old.all {
		l.pushBack(j)
	}
}

// all yields the jobs in order. The line must not change meanwhile.
func (l *line) all(yield func(*job) bool) {
	for slot := l.head; slot != l.tail; slot++ {
		if j := *l.at(slot); j != nil && !yield(j) {
			return
		}
	}
}
