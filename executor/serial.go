package executor

// A serialKey exists while a job holds it or waits for it. It is guarded by Executor.mu.
type serialKey struct {
	holder  *job      // reserved or running
	waiting list[job] // blocked or queued, in the order they came
	awaited bool      // a task that could lend its Worker is waiting behind it
}

// A turn is one job's claim on its serial key.
type turn struct {
	key        *serialKey
	node       node[job]
	promotedAt int
}

// hasKeyTurn says whether j, which waits for its key, is next in line and the key is free.
func (j *job) hasKeyTurn() bool {
	key := j.details.seat.turn.key
	return key.holder == nil && key.waiting.front() == j
}

// keyAllowsLocked says whether j could start now, as far as its serial key goes.
func (e *Executor) keyAllowsLocked(j *job) bool {
	switch {
	case !j.keyed():
		return true
	case j.details.seat.turn != nil:
		return j.hasKeyTurn()
	}
	return e.keys.get(j.details.key) == nil
}

// joinKeyLocked puts j in line for its key, unless it is already.
func (e *Executor) joinKeyLocked(j *job) {
	if !j.keyed() || j.details.seat.turn != nil {
		return
	}
	key := e.keys.get(j.details.key)
	if key == nil {
		key = new(serialKey)
		e.keys.put(j.details.key, key)
	}
	t := &turn{key: key, node: node[job]{item: j}}
	j.details.seat.turn = t
	key.waiting.pushBack(&t.node)
}

func (e *Executor) takeKeyLocked(j *job) {
	if !j.keyed() {
		return
	}
	e.joinKeyLocked(j)
	t := j.details.seat.turn
	t.key.waiting.remove(&t.node)
	t.key.holder = j
}

// returnKeyLocked puts a job that held its key, but never started, back at the head of the line.
func (e *Executor) returnKeyLocked(j *job) {
	if j.keyed() {
		t := j.details.seat.turn
		t.key.holder = nil
		t.key.waiting.pushFront(&t.node)
	}
}

// leaveKeyLocked ends j's claim on its key, and makes the next job in line runnable.
func (e *Executor) leaveKeyLocked(j *job) {
	if !j.keyed() || j.details.seat.turn == nil {
		return
	}
	t := j.details.seat.turn
	j.details.seat.turn = nil
	key := t.key
	if key.holder == j {
		key.holder = nil
	} else {
		key.waiting.remove(&t.node)
	}
	if key.holder != nil {
		return
	}
	if next := key.waiting.front(); next != nil {
		e.queueOf(next).promote(next)
	} else {
		e.keys.delete(j.details.key)
	}
	if key.awaited {
		key.awaited = false
		e.stirLendersLocked()
	}
}
