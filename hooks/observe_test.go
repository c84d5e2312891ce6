package hooks_test

import (
	"context"
	"log/slog"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/hooks"
)

// lines is a writer that passes on what a logger writes.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func newLogger(level slog.Level) (*slog.Logger, lines) {
	written := make(lines, 10)
	return slog.New(slog.NewTextHandler(written, &slog.HandlerOptions{Level: level})), written
}

func captureDefaultLog(t *testing.T) lines {
	previous := slog.Default()
	t.Cleanup(func() { slog.SetDefault(previous) })
	logger, written := newLogger(slog.LevelInfo)
	slog.SetDefault(logger)
	return written
}

func wantIn(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in %q", want, text)
		}
	}
}

func TestLogWritesOneLineForEachEnding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		written := captureDefaultLog(t)
		e := start(t, hooks.Log(nil))
		_ = e.Do(t.Context(), func(context.Context) error { time.Sleep(time.Second); return nil },
			executor.Named("two\nlines"), executor.Tenant("acme"))
		wantIn(t, <-written, "level=INFO", `executor=test job_id=1 job="two\nlines" tenant=acme outcome=succeeded attempts=1 waited=0s ran=1s`)
		_ = e.Do(t.Context(), func(context.Context) error { return errBoom })
		wantIn(t, <-written, "level=ERROR", "outcome=failed", "error=boom")
		e.Pause()
		_ = e.Do(t.Context(), succeed)
		wantIn(t, <-written, "level=WARN", "outcome=rejected attempts=0", "saturated")
	})
}

func TestLogKeepsToTheLoggersLevel(t *testing.T) {
	logger, written := newLogger(slog.LevelWarn)
	if err := start(t, hooks.Log(logger)).Do(t.Context(), succeed); err != nil || len(written) != 0 {
		t.Errorf("got %v and %d lines", err, len(written))
	}
}

func goroutineProfile(t *testing.T) string {
	var profile strings.Builder
	if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
		t.Error(err)
	}
	return profile.String()
}

func TestProfileLabelsNameTheJobAndRestoreTheCallers(t *testing.T) {
	e := start(t, hooks.ProfileLabels())
	e.Prestart() // or the Worker's goroutine would inherit the caller's labels
	pprof.Do(t.Context(), pprof.Labels("request", "42"), func(ctx context.Context) {
		_ = e.Do(ctx, func(context.Context) error {
			wantIn(t, goroutineProfile(t), `{"executor":"test", "job":"resize", "request":"42"}`)
			panic("even so")
		}, executor.Named("resize"))
		after := goroutineProfile(t)
		wantIn(t, after, `{"request":"42"}`)
		if strings.Contains(after, `"job":"resize"`) {
			t.Error("the job's label outlived it")
		}
	})
}
