package grpcexec_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

func TestDeadlineThatAClientChoseCannotOpenABreaker(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		pool := check.NewPool(t, check.HairTrigger(), policies.Timeout(time.Hour))
		conn := serve(t, pool, func(ctx context.Context, respond func()) error {
			if len(metadata.ValueFromIncomingContext(ctx, "hang")) > 0 {
				return untilCanceled(ctx, nil)
			}
			return responding(ctx, respond)
		})
		_ = m.expect(t, conn, codes.OK)
		pool.Next(executor.Succeeded)
		ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(t.Context(), "hang", "yes"), 500*time.Millisecond)
		defer cancel()
		check.Equal(t, "code", status.Code(check.Receive(t, m.start(ctx, conn))), codes.DeadlineExceeded)
		pool.Next(executor.Failed).Blames(t, executor.Client)
		_ = m.expect(t, conn, codes.OK)
	})
}

// Both ends of a call cancel it at its deadline, so which error its context gets is a race.
func TestCancellationAtTheDeadlineIsSeenAsTheDeadline(t *testing.T) {
	for early, want := range map[time.Duration]error{0: context.DeadlineExceeded, time.Millisecond: context.DeadlineExceeded, 500 * time.Millisecond: context.Canceled} {
		synctest.Test(t, func(t *testing.T) {
			pool := check.NewPool(t)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			time.AfterFunc(time.Second-early, cancel)
			_, err := grpcexec.UnaryServerInterceptor(pool.Executor)(ctx, nil, &grpc.UnaryServerInfo{}, func(ctx context.Context, _ any) (any, error) {
				return nil, untilCanceled(ctx, nil)
			})
			check.Equal(t, "code", status.Code(err), status.FromContextError(want).Code())
			job := pool.Next(executor.Failed)
			check.Equal(t, fmt.Sprint(job.Err, " is ", want), errors.Is(job.Err, want), true)
			job.Blames(t, executor.Client)
		})
	}
}

func TestPushbackSaysWhetherAndWhenToRetry(t *testing.T) {
	for want, c := range map[string]struct {
		pool   *check.Pool
		behave behaviour
	}{
		"[1000]": {check.NewPool(t).Saturate(), unreachable(t)},
		"[3]":    {check.NewPool(t, check.Refusing(executor.RetryLater(executor.ErrOverQuota, 2500*time.Microsecond))), unreachable(t)},
		"[-1]":   {check.NewPool(t), returning(executor.ErrSaturated)},
		"[]":     {check.NewPool(t), returning(status.Error(codes.Unavailable, "mine"))},
	} {
		var trailer metadata.MD
		_, _ = pb.NewTestServiceClient(serve(t, c.pool, c.behave)).UnaryCall(t.Context(), &pb.SimpleRequest{}, grpc.Trailer(&trailer))
		check.Equal(t, "pushback", fmt.Sprint(trailer.Get("grpc-retry-pushback-ms")), want)
	}
}

func TestGRPCsOwnRetriesRepeatARefusalButNotAHandler(t *testing.T) {
	var admissions atomic.Int32
	pool := check.NewPool(t, executor.Middleware{Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) {
		if admissions.Add(1) == 1 {
			return ctx, executor.RetryLater(executor.ErrRejected, time.Millisecond)
		}
		return ctx, nil
	}})
	conn := dial(t, listen(t, returning(executor.ErrSaturated), interceptors(pool)...), grpc.WithDefaultServiceConfig(`{"methodConfig": [{
		"name": [{}],
		"retryPolicy": {"maxAttempts": 5, "initialBackoff": "3600s", "maxBackoff": "3600s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}
	}]}`))
	check.Equal(t, "code", status.Code(check.Receive(t, unary.start(t.Context(), conn))), codes.Unavailable)
	check.Equal(t, "attempts", admissions.Load(), 2)
}
