package natsexec

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// repeatInterval is how often lasting trouble is logged again.
const repeatInterval = 10 * time.Second

// A throttle logs trouble that would otherwise be told once for every job.
type throttle struct {
	mu       sync.Mutex
	messages map[string]repeats // of a fixed few
}

type repeats struct {
	next    time.Time
	skipped int
}

// log writes a message unless it was written lately, and says how often it has been left out.
func (t *throttle) log(ctx context.Context, logger *slog.Logger, level slog.Level, message string, args ...any) {
	if skipped, due := t.due(message); due {
		logger.Log(ctx, level, "natsexec: "+message, append(args, "skipped", skipped)...)
	}
}

func (t *throttle) due(message string) (skipped int, due bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.messages[message]
	if time.Now().Before(r.next) {
		t.messages[message] = repeats{r.next, r.skipped + 1}
		return 0, false
	}
	t.messages[message] = repeats{next: time.Now().Add(repeatInterval)}
	return r.skipped, true
}
