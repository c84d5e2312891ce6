package grpcexec_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

func TestOnlyIdempotentCallsAreRetriedAndOnlyAfterTheirCodes(t *testing.T) {
	type options = []grpcexec.Option
	idempotent, onAborted := grpcexec.WithIdempotent(unary.name), grpcexec.WithRetryCodes(codes.Aborted)
	heedless := check.Around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
		_, _ = next(ctx, job), next(ctx, job)
		return next(ctx, job)
	})
	for name, c := range map[string]struct {
		opts     options
		code     codes.Code
		attempts int32
		outcome  executor.Outcome
	}{
		"undeclared":        {nil, codes.Unavailable, 1, executor.Failed},
		"declared":          {options{idempotent, grpcexec.WithIdempotent("/other.Service/Get")}, codes.Unavailable, 3, executor.Failed},
		"without its slash": {options{grpcexec.WithIdempotent(unary.name[1:])}, codes.Unavailable, 3, executor.Failed},
		"another fault":     {options{idempotent}, codes.Internal, 1, executor.Failed},
		"no fault":          {options{idempotent}, codes.NotFound, 1, executor.Succeeded},
		"a chosen code":     {options{idempotent, onAborted}, codes.Aborted, 3, executor.Failed},
		"a code not chosen": {options{idempotent, onAborted}, codes.Unavailable, 1, executor.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			for _, retry := range []executor.Middleware{policies.Retry(3, policies.WithBackoff(0, 0)), heedless} {
				var attempts atomic.Int32
				pool := check.NewPool(t, retry)
				err := unary.expect(t, callThrough(t, pool, func(context.Context, func()) error {
					attempts.Add(1)
					return status.Error(c.code, "the server's own")
				}, c.opts...), c.code)
				check.Equal(t, "message", status.Convert(err).Message(), "the server's own")
				check.Equal(t, "attempts", attempts.Load(), c.attempts)
				check.Equal(t, "name", pool.Next(c.outcome).Name, unary.name)
			}
		})
	}
}

func TestRetryWaitsForAPenstockServerAndThenGetsItsReply(t *testing.T) {
	const delay = 3 * time.Millisecond
	refuseFirst := check.Refusing(executor.RetryLater(executor.ErrSaturated, delay))
	refuseFirst.If = func(job executor.Job) bool { return job.ID == 1 }
	var asked []time.Duration
	client := check.NewPool(t, policies.Retry(2, policies.WithBackoff(0, 0)),
		check.Around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
			err := next(ctx, job)
			after, _ := executor.RetryAfter(err)
			asked = append(asked, after)
			return err
		}))
	messages, err := unary.call(t.Context(), dial(t, listen(t, responding, interceptors(check.NewPool(t, refuseFirst))...),
		grpc.WithUnaryInterceptor(grpcexec.UnaryClientInterceptor(client.Executor, grpcexec.WithIdempotent(unary.name)))))
	check.Must(t, err)
	check.Equal(t, "messages", messages, 1)
	check.Equal(t, "waits asked of Retry", [2]time.Duration(asked), [2]time.Duration{delay, 0})
}

func TestServersAnswerSurvivesABreakerThatRefusesTheRetry(t *testing.T) {
	pool := check.NewPool(t, policies.Retry(3, policies.WithBackoff(0, 0)), check.HairTrigger())
	conn := callThrough(t, pool, returning(status.Error(codes.Unavailable, "restarting")), grpcexec.WithIdempotent(unary.name))
	check.Equal(t, "message", status.Convert(unary.expect(t, conn, codes.Unavailable)).Message(), "restarting")
	check.Equal(t, "the retry was refused", errors.Is(pool.Next(executor.Failed).Err, policies.ErrCircuitOpen), true)
}

func TestRefusedCallHasAStatusAndMatchesItsCause(t *testing.T) {
	conn := callThrough(t, check.NewPool(t).Saturate(), unreachable(t))
	err := unary.expect(t, conn, codes.Unavailable)
	check.Equal(t, "saturated and not started", errors.Is(err, executor.ErrSaturated) && executor.NotStarted(err), true)
	check.Equal(t, "RetryInfo", retryDelay(err), time.Second)
	check.Equal(t, "a health check", checkHealth(t, conn), codes.OK)

	_ = unary.expect(t, callThrough(t, check.NewPool(t, check.Refusing(policies.ErrRateLimited)), unreachable(t)), codes.ResourceExhausted)
}

func TestTimedOutCallIsRetriedOnlyIfAskedFor(t *testing.T) {
	for want, retry := range map[int]codes.Code{1: codes.Unavailable, 2: codes.DeadlineExceeded} {
		attempts := 0
		pool := check.NewPool(t, policies.Retry(2, policies.WithBackoff(0, 0)), policies.Timeout(10*time.Millisecond),
			check.Around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
				attempts++
				return next(ctx, job)
			}))
		conn := callThrough(t, pool, untilCanceled, grpcexec.WithIdempotent(unary.name), grpcexec.WithRetryCodes(retry))
		check.Equal(t, "matches ErrTimeout", errors.Is(unary.expect(t, conn, codes.DeadlineExceeded), policies.ErrTimeout), true)
		check.Equal(t, "attempts", attempts, want)
	}
}

func TestCallersCancellationDoesNotTripTheClientsBreaker(t *testing.T) {
	pool := check.NewPool(t, check.HairTrigger())
	ctx, leave := context.WithCancel(t.Context())
	var calls atomic.Int32
	conn := callThrough(t, pool, func(ctx context.Context, _ func()) error {
		if calls.Add(1) > 1 {
			return status.Error(codes.Internal, "fault")
		}
		leave()
		return untilCanceled(ctx, nil)
	})
	_, err := unary.call(ctx, conn)
	check.Equal(t, "code", status.Code(err), codes.Canceled)
	_ = unary.expect(t, conn, codes.Internal)
	check.Equal(t, "open after the fault", errors.Is(unary.expect(t, conn, codes.Unavailable), policies.ErrCircuitOpen), true)
}

func TestLayerCannotPassOffAFailedCallAsASuccess(t *testing.T) {
	pool := check.NewPool(t, check.Forgiving())
	_ = unary.expect(t, callThrough(t, pool, returning(status.Error(codes.DataLoss, "lost"))), codes.DataLoss)

	panicking := func(context.Context, string, any, any, *grpc.ClientConn, grpc.UnaryInvoker, ...grpc.CallOption) error {
		panic("boom")
	}
	conn := dial(t, listen(t, unreachable(t)), grpc.WithChainUnaryInterceptor(grpcexec.UnaryClientInterceptor(pool.Executor), panicking))
	_ = unary.expect(t, conn, codes.Internal)
}
