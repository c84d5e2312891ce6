package hooks

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/penstock-go/penstock/executor"
)

// Log writes one record when a job ends: at Info if it succeeded, Error if it failed or panicked,
// and Warn if it never ran. A nil logger means [slog.Default]. To log only some jobs, use [When] or
// the logger's level.
func Log(logger *slog.Logger) executor.Middleware {
	return executor.Middleware{Name: "log", Done: func(ctx context.Context, job executor.Job, r executor.Result) {
		logger, level, attempts := cmp.Or(logger, slog.Default()), slog.LevelInfo, job.Attempt
		switch r.Outcome {
		case executor.Failed, executor.Panicked:
			level = slog.LevelError
		case executor.Rejected, executor.Dropped, executor.Canceled:
			level, attempts = slog.LevelWarn, 0
		}
		if !logger.Enabled(ctx, level) {
			return
		}
		attrs := append(jobAttrs(job), slog.String("outcome", r.Outcome.String()), slog.Int("attempts", attempts),
			slog.Duration("waited", r.Waited), slog.Duration("ran", r.Ran))
		if r.Err != nil {
			attrs = append(attrs, slog.Any("error", r.Err))
		}
		logger.LogAttrs(ctx, level, "penstock: job ended", attrs...)
	}}
}

func jobAttrs(job executor.Job) []slog.Attr {
	attrs := []slog.Attr{slog.String("executor", job.Executor().Name()), slog.Uint64("job_id", job.ID)}
	if job.Name != "" {
		attrs = append(attrs, slog.String("job", job.Name))
	}
	if job.Tenant != "" {
		attrs = append(attrs, slog.String("tenant", job.Tenant))
	}
	return attrs
}
