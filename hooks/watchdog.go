package hooks

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// An Overdue is a job that a [Watchdog] found still running.
type Overdue struct {
	Job     executor.Job
	Elapsed time.Duration // since its first attempt started
	Stack   string        // of the goroutine that runs it
}

// Watchdog reports, once, each job that has run for limit, and lets it go on. Time in
// [executor.Park] does not count, and a stream is never overdue. It calls report on a goroutine of
// its own, with the values of the job's context. A nil report logs a warning with slog.
//
// Reading stacks stops the world, so it does that at most once a second (or once in limit, if that
// is shorter) for all overdue jobs together, and a report can be that much late. Each job pays for
// a walk of its own stack, which is how Go tells a goroutine its id.
func Watchdog(limit time.Duration, report func(context.Context, Overdue)) executor.Middleware {
	const name = "watchdog"
	if limit <= 0 {
		return invalid(name, fmt.Errorf("the limit is %v; it must be positive", limit))
	}
	if report == nil {
		report = logOverdue
	}
	w := &watchdog{limit: limit, report: report, running: make(map[jobID]*watch)}
	return executor.Middleware{Name: name, Around: w.around, Done: w.done, Gauges: w.gauges}
}

type watchdog struct {
	limit  time.Duration
	report func(context.Context, Overdue)

	mu      sync.Mutex
	running map[jobID]*watch
	overdue int         // of those
	timer   *time.Timer // set while the rest may become overdue
}

type jobID struct {
	executor *executor.Executor
	id       uint64
}

func idOf(job executor.Job) jobID { return jobID{job.Executor(), job.ID} }

type watch struct {
	ctx       context.Context
	job       executor.Job
	goroutine string
	start     time.Time
	parked    time.Duration // before the start
	overdue   bool
}

func (w *watchdog) around(next executor.Handler) executor.Handler {
	return func(ctx context.Context, job executor.Job) error {
		w.begin(&watch{ctx: ctx, job: job, goroutine: currentGoroutine()})
		return next(ctx, job)
	}
}

func (w *watchdog) begin(watched *watch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	id := idOf(watched.job)
	if w.running[id] != nil {
		return // a later attempt
	}
	watched.start, watched.parked = time.Now(), watched.job.Parked()
	w.running[id] = watched
	if w.timer == nil {
		w.timer = time.AfterFunc(w.limit, w.check)
	}
}

func (w *watchdog) done(_ context.Context, job executor.Job, _ executor.Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if watched := w.running[idOf(job)]; watched != nil && watched.overdue {
		w.overdue--
	}
	delete(w.running, idOf(job))
	if len(w.running) == w.overdue {
		w.stopTimerLocked()
	}
}

func (w *watchdog) stopTimerLocked() {
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
}

func (w *watchdog) check() {
	overdue := w.takeOverdue()
	if len(overdue) == 0 {
		return
	}
	stacks := allStacks()
	for _, watched := range w.stillRunning(overdue) {
		w.deliver(context.WithoutCancel(watched.ctx),
			Overdue{Job: watched.job, Elapsed: time.Since(watched.start), Stack: string(stacks[watched.goroutine])})
	}
}

// takeOverdue marks the jobs that have become overdue, and sets the timer for the next one.
func (w *watchdog) takeOverdue() (overdue []*watch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopTimerLocked()
	next, watching := w.limit, false
	for _, watched := range w.running {
		if watched.overdue || watched.job.Streaming() {
			continue
		}
		if left := w.limit - time.Since(watched.start) + watched.job.Parked() - watched.parked; left > 0 {
			next, watching = min(next, left), true
			continue
		}
		watched.overdue = true
		overdue = append(overdue, watched)
	}
	if w.overdue += len(overdue); watching {
		w.timer = time.AfterFunc(max(next, min(w.limit, time.Second)), w.check)
	}
	return overdue
}

// stillRunning leaves out the jobs that have ended, whose goroutines may have been seen at other work.
func (w *watchdog) stillRunning(watches []*watch) []*watch {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(watches, func(watched *watch) bool { return w.running[idOf(watched.job)] == nil })
}

// deliver keeps a panic in report from ending the program, as the executor does for other hooks.
func (w *watchdog) deliver(ctx context.Context, o Overdue) {
	defer func() {
		if value := recover(); value != nil {
			slog.ErrorContext(ctx, "penstock: the watchdog's report panicked", "panic", value, "stack", string(debug.Stack()))
		}
	}()
	w.report(ctx, o)
}

func (w *watchdog) gauges() []executor.Gauge {
	w.mu.Lock()
	defer w.mu.Unlock()
	return []executor.Gauge{{Name: "watchdog.overdue", Value: float64(w.overdue)}}
}

func logOverdue(ctx context.Context, o Overdue) {
	attrs := append(jobAttrs(o.Job), slog.Duration("elapsed", o.Elapsed), slog.String("stack", o.Stack))
	slog.LogAttrs(ctx, slog.LevelWarn, "penstock: job is overdue", attrs...)
}
