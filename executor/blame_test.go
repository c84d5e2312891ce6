package executor_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// lateContext has reached its deadline, and not yet noticed.
type lateContext struct{ context.Context }

func (lateContext) Deadline() (time.Time, bool) { return time.Now(), true }

func TestBlamedNamesTheParty(t *testing.T) {
	ended := func(cause error) context.Context {
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(cause)
		return ctx
	}
	live, broken := t.Context(), errors.New("broken")
	for name, c := range map[string]struct {
		ctx  context.Context
		err  error
		want string
	}{
		"a late success":             {ended(nil), nil, "nobody"},
		"an error":                   {live, broken, "dependency"},
		"the task's own time limit":  {live, context.DeadlineExceeded, "dependency"},
		"a panic, whatever else":     {ended(nil), &executor.PanicError{Value: context.Canceled}, "dependency"},
		"a refusal":                  {ended(nil), executor.ErrSaturated, "nobody"},
		"a stop, seen in the cause":  {ended(executor.ErrStopped), broken, "nobody"},
		"a stop, seen in the error":  {live, executor.ErrStopped, "nobody"},
		"a cancellation":             {live, context.Canceled, "caller"},
		"an error after one":         {ended(nil), broken, "caller"},
		"an error at the deadline":   {lateContext{live}, broken, "caller"},
		"a mark, wrapped":            {ended(nil), fmt.Errorf("reading: %w", executor.Blame(executor.Client, broken)), "client"},
		"the outer one of two marks": {live, executor.Blame(executor.Nobody, executor.Blame(executor.Client, broken)), "nobody"},
		"a mark on no error":         {live, executor.Blame(executor.Client, nil), "nobody"},
	} {
		if got := executor.Blamed(c.ctx, c.err).String(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
