package grpcexec_test

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sony/gobreaker/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

// streamThrough connects a client that opens its streams on pool, and then through inner, to a plain server.
func streamThrough(t *testing.T, pool *check.Pool, behave behaviour, inner ...grpc.StreamClientInterceptor) *grpc.ClientConn {
	return dial(t, listen(t, behave), grpc.WithChainStreamInterceptor(inner...),
		grpc.WithStreamInterceptor(grpcexec.StreamClientInterceptor(pool.Executor, grpcexec.WithIdempotent(streaming.name))))
}

func TestClientStreamOutlivesItsJobAndFollowsTheCaller(t *testing.T) {
	pool, more := check.NewPool(t, policies.Timeout(time.Hour)), make(chan struct{})
	conn := streamThrough(t, pool, func(ctx context.Context, respond func()) error {
		<-more
		respond()
		return untilCanceled(ctx, nil)
	})
	ctx, leave := context.WithCancel(t.Context())
	finished := make(chan error, 2)
	stream, err := pb.NewTestServiceClient(conn).StreamingOutputCall(ctx, &pb.StreamingOutputCallRequest{}, grpc.OnFinish(func(err error) { finished <- err }))
	check.Must(t, err)
	check.Equal(t, "name", pool.Next(executor.Succeeded).Name, streaming.name)
	close(more)
	_, err = stream.Recv()
	check.Must(t, err)
	check.Equal(t, "finished early", len(finished), 0)
	leave()
	_, err = stream.Recv()
	check.Equal(t, "code", status.Code(err), codes.Canceled)
	check.Equal(t, "OnFinish's code", status.Code(check.Receive(t, finished)), codes.Canceled)
}

func TestClientStreamsOpeningIsRetriedAndItsContextEndsWithIt(t *testing.T) {
	var contexts []context.Context
	conn := streamThrough(t, check.NewPool(t, retryAtOnce(3)), responding,
		func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
			if contexts = append(contexts, ctx); len(contexts) == 1 {
				return nil, status.Error(codes.Unavailable, "connecting")
			}
			return open(ctx, desc, conn, method, opts...)
		})
	messages, err := streaming.call(t.Context(), conn)
	check.Must(t, err)
	check.Equal(t, "messages", messages, 1)
	check.Equal(t, "attempts", len(contexts), 2)
	check.Equal(t, "both contexts have ended", contexts[0].Err() != nil && contexts[1].Err() != nil, true)
}

func TestClientStreamThatIsRefusedOrSlowToOpenMatchesItsCause(t *testing.T) {
	err := streaming.expect(t, streamThrough(t, check.NewPool(t).Saturate(), unreachable(t)), codes.Unavailable)
	check.Equal(t, "saturated", errors.Is(err, executor.ErrSaturated), true)

	conn := streamThrough(t, check.NewPool(t, policies.Timeout(time.Millisecond)), unreachable(t),
		func(ctx context.Context, _ *grpc.StreamDesc, _ *grpc.ClientConn, _ string, _ grpc.Streamer, _ ...grpc.CallOption) (grpc.ClientStream, error) {
			<-ctx.Done()
			return nil, io.ErrClosedPipe
		})
	check.Equal(t, "timed out", errors.Is(streaming.expect(t, conn, codes.DeadlineExceeded), policies.ErrTimeout), true)
}

func TestServerThatFailsEveryStreamOpensItsBreaker(t *testing.T) {
	for code, wantServed := range map[codes.Code]int32{codes.Internal: 7, codes.NotFound: 10} {
		var served atomic.Int32
		conn := streamThrough(t, check.NewPool(t, policies.CircuitBreaker(gobreaker.Settings{})), func(_ context.Context, respond func()) error {
			served.Add(1)
			respond()
			return status.Error(code, "broken")
		})
		var err error
		for range 10 {
			_, err = streaming.call(t.Context(), conn)
		}
		check.Equal(t, "streams served", served.Load(), wantServed)
		check.Equal(t, "open", errors.Is(err, policies.ErrCircuitOpen), code == codes.Internal)
	}
}
