package policies_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

func TestTimeoutDoesNotCountQueueTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, executor.Single(), executor.WithMiddleware(policies.Timeout(70*time.Millisecond)))
		first := r.begin(t.Context(), working(60*time.Millisecond))
		_ = r.expect(nil, working(60*time.Millisecond))
		wantIs(t, <-first, nil)
		wantEqual(t, "gauge", r.gauge("timeout.limit_seconds"), 0.07)
	})
}

func TestTimeoutCancelsTheTaskAndWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Timeout(time.Second))
		var err error
		took := timed(func() {
			err = r.expect(policies.ErrTimeout, func(ctx context.Context) error {
				child, cancel := context.WithCancel(ctx)
				defer cancel()
				<-child.Done()
				wantIs(t, context.Cause(child), policies.ErrTimeout)
				time.Sleep(time.Second)
				return errBoom
			})
		})
		wantEqual(t, "time", took, 2*time.Second)
		wantIs(t, err, context.DeadlineExceeded, errBoom)
		wantEqual(t, "text", err.Error(), "timed out after 1s: boom")
	})
}

func TestTimeoutIsSeenByATaskThatOnlyPolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := with(t, policies.Timeout(time.Second)).expect(policies.ErrTimeout, func(ctx context.Context) error {
			for ctx.Err() == nil {
				time.Sleep(300 * time.Millisecond)
			}
			wantIs(t, ctx.Err(), context.DeadlineExceeded)
			return context.Cause(ctx)
		})
		wantEqual(t, "text", err.Error(), "timed out after 1s")
	})
}

func TestTimeoutIsNotBlamedForTheCallersContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Timeout(time.Second))
		lingering := func(ctx context.Context) error { time.Sleep(time.Minute); return ctx.Err() }
		for _, err := range []error{
			r.Do(within(t, time.Millisecond), working(time.Hour)),
			r.Do(within(t, time.Second), working(time.Hour)),
			r.Do(cancelledAfter(t, time.Millisecond), lingering),
			r.Do(t.Context(), returning(context.DeadlineExceeded)),
		} {
			if err == nil || errors.Is(err, policies.ErrTimeout) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestTimeoutKeepsALateSuccessAndALatePanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Timeout(time.Second))
		_ = r.expect(nil, func(context.Context) error { time.Sleep(time.Minute); return nil })
		_ = r.expect(errBoom, func(context.Context) error { time.Sleep(time.Minute); panic(errBoom) })
		wantEqual(t, "panics", r.Stats().Panicked, 1)
	})
}

func TestTimeoutsContextHasTheEarlierDeadlineAndEndsWithTheAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := with(t, policies.Timeout(time.Minute))
		for caller, want := range map[time.Duration]time.Duration{time.Second: time.Second, time.Hour: time.Minute} {
			kept, _ := executor.Call(within(t, caller), r.Executor, func(ctx context.Context) (context.Context, error) { return ctx, nil })
			deadline, _ := kept.Deadline()
			wantEqual(t, "deadline", time.Until(deadline), want)
			<-kept.Done()
			wantIs(t, kept.Err(), context.Canceled)
			wantEqual(t, "text", fmt.Sprint(kept), "policies.Timeout context")
		}
	})
}
