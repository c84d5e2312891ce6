package natsexec

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/nats-io/nats.go"
)

const (
	// maxUnfinished is how many runs in a row may end with their process before the job is blamed.
	maxUnfinished = 3
	// maxClearing is how long the last of them waits for the process's other jobs to end.
	maxClearing = time.Minute
)

var (
	errCrashes    = fmt.Errorf("%d runs in a row began and never reported back", maxUnfinished)
	errNotItsTurn = fmt.Errorf("%w behind another job that was running in a crash", errPostponed)
	errCrowdedOut = errors.New("a job that was running in several crashes is running alone")
)

// A quarantine finds the job that crashes a process. A crash makes suspects of all the jobs that were
// running. Suspects take turns, and the run that would condemn one has the process to itself.
type quarantine struct {
	running        atomic.Int64
	suspect, alone atomic.Bool
}

// quarantines has one for each connection, since a crash takes the jobs of all its queues.
var quarantines sync.Map

func quarantineOf(nc *nats.Conn) *quarantine {
	key := weak.Make(nc)
	q, found := quarantines.LoadOrStore(key, new(quarantine))
	if !found {
		runtime.AddCleanup(nc, quarantines.Delete, any(key))
	}
	return q.(*quarantine)
}

// lastChance reports whether a job with so many unfinished runs must run alone.
func lastChance(unfinished int) bool { return unfinished >= maxUnfinished-1 }

// enter lets a job run, or says why it must not. After nil the job must leave.
func (q *quarantine) enter(ctx context.Context, unfinished int) error {
	if unfinished > 0 && !q.suspect.CompareAndSwap(false, true) {
		return errNotItsTurn
	}
	q.running.Add(1) // before alone is read, so that of two jobs one sees the other
	if lastChance(unfinished) {
		q.alone.Store(true)
		for began := time.Now(); q.running.Load() > 1 && ctx.Err() == nil && time.Since(began) < maxClearing; {
			sleep(ctx, pollInterval)
		}
	} else if q.alone.Load() {
		q.running.Add(-1)
		return errCrowdedOut
	}
	return nil
}

func (q *quarantine) leave(unfinished int) {
	q.running.Add(-1)
	if unfinished > 0 {
		q.alone.Store(false)
		q.suspect.Store(false)
	}
}

func (r *runner) enterQuarantine(ctx context.Context) error {
	r.unfinished = r.stored.Unfinished
	if lastChance(r.unfinished) {
		r.alone.Store(true)
		r.throttle.log(ctx, r.logger, slog.LevelWarn, "a job that was running in several crashes must run alone", "job", r.message.Name)
	}
	err := r.quarantine.enter(ctx, r.unfinished)
	if errors.Is(err, errCrowdedOut) {
		r.withdraw()
	}
	r.quarantined = err == nil
	return err
}

func (r *runner) leaveQuarantine() {
	if r.quarantined {
		r.quarantined = false
		r.quarantine.leave(r.unfinished)
	}
}
