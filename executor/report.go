package executor

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
)

// report hands the error handler something that no caller will see.
func (j *job) report(err error) {
	j.e.report(&hookContext{values: j.ctx, job: j}, j.view(), err)
}

func (e *Executor) report(ctx context.Context, job Job, err error) {
	defer func() {
		if value := recover(); value != nil {
			e.log.write(ctx, job, errors.Join(newPanicError(value), err))
		}
	}()
	e.handleError(ctx, job, err)
}

const (
	logWindow         = time.Second
	logLinesPerWindow = 10
)

// An errorLog is the default error handler. In a flood it logs a count instead of each line.
type errorLog struct {
	executor string

	mu          sync.Mutex
	windowStart time.Time
	lines       int
	withheld    int
	latest      error
	summary     *time.Timer
}

func (l *errorLog) write(ctx context.Context, job Job, err error) {
	if l.withhold(err) {
		return
	}
	attrs := []slog.Attr{slog.String("executor", l.executor)}
	if job.ID != 0 {
		attrs = append(attrs, slog.Uint64("job_id", job.ID))
	}
	if job.Name != "" {
		attrs = append(attrs, slog.String("job", job.Name))
	}
	attrs = append(attrs, slog.Any("error", err))
	if p, ok := errors.AsType[*PanicError](err); ok {
		attrs = append(attrs, slog.String("stack", string(p.Stack)))
	}
	slog.LogAttrs(ctx, slog.LevelError, "penstock: job error", attrs...)
}

func (l *errorLog) withhold(err error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	elapsed := time.Since(l.windowStart)
	if elapsed >= logWindow {
		l.windowStart, l.lines, elapsed = time.Now(), 0, 0
	}
	if l.lines < logLinesPerWindow {
		l.lines++
		return false
	}
	if l.withheld == 0 {
		l.summary = time.AfterFunc(logWindow-elapsed, l.flush)
	}
	l.withheld++
	l.latest = err
	return true
}

func (l *errorLog) flush() {
	l.mu.Lock()
	count, latest := l.withheld, l.latest
	if count > 0 {
		l.summary.Stop()
		l.withheld, l.latest = 0, nil
	}
	l.mu.Unlock()
	if count > 0 {
		slog.Error("penstock: more job errors", "executor", l.executor, "count", count, "latest", latest)
	}
}
