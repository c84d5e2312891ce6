package grpcexec_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
)

// between connects a client on one pool to a server on another.
func between(t *testing.T, client, server *check.Pool, behave behaviour, clientOpts, serverOpts []grpcexec.Option) *grpc.ClientConn {
	return dial(t, listen(t, behave, interceptors(server, serverOpts...)...),
		grpc.WithUnaryInterceptor(grpcexec.UnaryClientInterceptor(client.Executor, clientOpts...)),
		grpc.WithStreamInterceptor(grpcexec.StreamClientInterceptor(client.Executor, clientOpts...)))
}

func TestLabelsCrossOnlyIfBothSidesPropagate(t *testing.T) {
	const tenant = "Zoë & Co\n"
	on := []grpcexec.Option{grpcexec.WithPropagation()}
	forBothMethods(t, func(t *testing.T, m method) {
		for name, c := range map[string]struct {
			client, server []grpcexec.Option
			want           string
		}{"both": {on, on, "-3 " + tenant}, "client only": {on, nil, "0 "}, "server only": {nil, on, "0 "}} {
			server := check.NewPool(t)
			conn := between(t, check.NewPool(t), server, responding, c.client, c.server)
			check.Must(t, check.NewPool(t).Do(t.Context(), func(ctx context.Context) error {
				_, err := m.call(metadata.AppendToOutgoingContext(ctx, "penstock-priority", "high", "penstock-tenant", "%"), conn)
				return err
			}, executor.Priority(-3), executor.Tenant(tenant)))
			job := server.Next(executor.Succeeded)
			check.Equal(t, name, fmt.Sprintf("%d %s", job.Priority, job.Tenant), c.want)
		}
	})
}

func TestRetriesDoNotMultiplyAlongAChain(t *testing.T) {
	for want, serverOpts := range map[int32][]grpcexec.Option{3: {grpcexec.WithPropagation()}, 27: nil} {
		var received atomic.Int32
		behave := behaviour(func(context.Context, func()) error {
			received.Add(1)
			return status.Error(codes.Unavailable, "busy")
		})
		for range 3 {
			conn := between(t, check.NewPool(t, retryAtOnce(3)), check.NewPool(t), behave, []grpcexec.Option{grpcexec.WithIdempotent(unary.name)}, serverOpts)
			behave = func(ctx context.Context, _ func()) error {
				_, err := unary.call(ctx, conn)
				return err
			}
		}
		check.Equal(t, "code", status.Code(behave(t.Context(), nil)), codes.Unavailable)
		check.Equal(t, "calls to the last service", received.Load(), want)
	}
}
