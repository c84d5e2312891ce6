package docs_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/config"
	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

// These tests follow the advice of testing.md.

func TestASlowCallTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, err := executor.New(executor.WithMiddleware(policies.Timeout(time.Minute)))
		if err != nil {
			t.Fatal(err)
		}
		defer pool.Close()

		err = pool.Do(t.Context(), func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		})
		if !errors.Is(err, policies.ErrTimeout) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAPausedPoolWithNoQueueRefuses(t *testing.T) {
	pool, err := executor.New(executor.WithQueueCapacity(0))
	check(t, err)
	defer pool.Close()
	pool.Pause()
	if err := pool.Do(t.Context(), func(context.Context) error { return nil }); !errors.Is(err, executor.ErrSaturated) {
		t.Errorf("got %v", err)
	}
}

func TestTheSettingsFileIsValid(t *testing.T) {
	_, err := config.Load("../examples/service/settings.yaml")
	check(t, err)
}

func TestTheManualsSettingsAreValid(t *testing.T) {
	for _, page := range []string{"docs/config.md", "docs/incidents.md"} {
		_, rest, _ := strings.Cut(read(t, page), "```yaml\n")
		file, _, _ := strings.Cut(rest, "```")
		if s, err := config.Parse([]byte(file)); err != nil || len(s.Jobs) == 0 {
			t.Errorf("%s: got %d jobs, %v", page, len(s.Jobs), err)
		}
	}
}
