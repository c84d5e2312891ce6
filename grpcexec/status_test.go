package grpcexec_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

func TestRefusalsSayWhenToRetryAndNothingElse(t *testing.T) {
	shutDown := check.NewPool(t)
	check.Must(t, shutDown.Close())
	for name, c := range map[string]struct {
		pool    *check.Pool
		code    codes.Code
		delay   time.Duration
		message string
	}{
		"saturated":  {check.NewPool(t).Saturate(), codes.Unavailable, time.Second, "service unavailable"},
		"shut down":  {shutDown, codes.Unavailable, time.Second, "service unavailable"},
		"by a layer": {check.NewPool(t, check.Refusing(status.Error(codes.NotFound, "secret"))), codes.Unavailable, time.Second, "service unavailable"},
		"rate limit": {
			check.NewPool(t, check.Refusing(executor.RetryLater(policies.ErrRateLimited, 250*time.Millisecond))),
			codes.ResourceExhausted, 250 * time.Millisecond, "too many requests",
		},
	} {
		t.Run(name, func(t *testing.T) {
			forBothMethods(t, func(t *testing.T, m method) {
				err := m.expect(t, serve(t, c.pool, unreachable(t)), c.code)
				check.Equal(t, "message", status.Convert(err).Message(), c.message)
				check.Equal(t, "RetryInfo", retryDelay(err), c.delay)
			})
		})
	}
}

func TestWithRefusalMakesTheError(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		pool := check.NewPool(t).Saturate()
		custom := grpcexec.WithRefusal(func(_ context.Context, method string, st *status.Status, err error) error {
			return status.Error(codes.Aborted, fmt.Sprint(method, " ", st.Code(), errors.Is(err, executor.ErrSaturated)))
		})
		err := m.expect(t, serve(t, pool, unreachable(t), custom), codes.Aborted)
		check.Equal(t, "message", status.Convert(err).Message(), m.name+" Unavailable true")

		silent := grpcexec.WithRefusal(func(context.Context, string, *status.Status, error) error { return nil })
		_ = m.expect(t, serve(t, pool, unreachable(t), silent), codes.Unavailable)
	})
}

func explode(context.Context, func()) error { panic("secret") }

func TestPanicBecomesInternalAndIsReportedOnceWithItsLine(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		for _, layer := range []executor.Middleware{{}, check.Forgiving()} {
			pool := check.NewPool(t, layer)
			err := m.expect(t, serve(t, pool, explode), codes.Internal)
			check.Equal(t, "message", status.Convert(err).Message(), "internal error")
			pool.Next(executor.Panicked)
			check.Equal(t, "reports", len(pool.Reports), 1)
			report, _ := errors.AsType[*executor.PanicError](<-pool.Reports)
			check.Equal(t, "the stack names the handler", strings.Contains(string(report.Stack), "grpcexec_test.explode("), true)
		}
	})
}

func TestAnotherExecutorsErrorIsNeitherLeakedNorTakenForARefusal(t *testing.T) {
	overQuota := check.NewPool(t, check.Refusing(executor.RetryLater(executor.ErrOverQuota, time.Minute)))
	for want, nested := range map[string]*check.Pool{
		"rpc error: code = Unavailable desc = service unavailable": overQuota,
		"rpc error: code = Internal desc = internal error":         check.NewPool(t),
	} {
		for _, layer := range []executor.Middleware{{}, check.Forgiving()} {
			forBothMethods(t, func(t *testing.T, m method) {
				pool := check.NewPool(t, check.Around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
					err := next(ctx, job)
					check.Equal(t, "NotStarted", executor.NotStarted(err), false)
					return err
				}), layer)
				_, err := m.call(t.Context(), serve(t, pool, func(ctx context.Context, _ func()) error {
					return nested.Do(ctx, func(ctx context.Context) error { return explode(ctx, nil) })
				}))
				check.Equal(t, "error", fmt.Sprint(err), want)
				check.Equal(t, "RetryInfo", retryDelay(err), 0)
			})
		}
	}
}

func TestTimeoutNeverGivesAnEmptySuccess(t *testing.T) {
	for name, c := range map[string]struct {
		late behaviour
		want codes.Code
	}{
		"nothing":             {returning(nil), codes.DeadlineExceeded},
		"the context's error": {untilCanceled, codes.DeadlineExceeded},
		"a plain error":       {returning(errors.New("driver: bad connection")), codes.DeadlineExceeded},
		"its own status":      {returning(status.Error(codes.Aborted, "rolled back")), codes.Aborted},
		"a late answer":       {responding, codes.OK},
	} {
		t.Run(name, func(t *testing.T) {
			forBothMethods(t, func(t *testing.T, m method) {
				_ = m.expect(t, serve(t, check.NewPool(t, policies.Timeout(time.Millisecond)), func(ctx context.Context, respond func()) error {
					<-ctx.Done()
					return c.late(ctx, respond)
				}), c.want)
			})
		})
	}
}

func TestShutdownNowEndsRunningAndQueuedCallsWithUnavailable(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		pool := check.NewPool(t).Resize(1, 1)
		conn := serve(t, pool, untilCanceled)
		first, second := m.start(t.Context(), conn), m.start(t.Context(), conn)
		pool.AwaitQueued(1)
		pool.ShutdownNow()
		a, b := check.Receive(t, first), check.Receive(t, second)
		check.Equal(t, "codes", [2]codes.Code{status.Code(a), status.Code(b)}, [2]codes.Code{codes.Unavailable, codes.Unavailable})
		check.Equal(t, "RetryInfo, for the one that never ran", retryDelay(a)+retryDelay(b), time.Second)
	})
}
