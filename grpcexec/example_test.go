package grpcexec_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
	"github.com/penstock-go/penstock/policies"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// start serves the test service on loopback.
func start(server *grpc.Server, behave behaviour) (address string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	pb.RegisterTestServiceServer(server, service{behave: behave})
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String()
}

var plaintext = grpc.WithTransportCredentials(insecure.NewCredentials())

// show prints how a unary call ends.
func show(conn *grpc.ClientConn) {
	_, err := unary.call(metadata.AppendToOutgoingContext(context.Background(), "tenant", "acme"), conn)
	fmt.Println(status.Code(err))
}

func ExampleUnaryServerInterceptor() {
	calls := must(executor.New(executor.Fixed(64)))
	streams := must(executor.New(executor.Cached(1000)))
	defer streams.Close()

	server := grpc.NewServer(
		grpc.StatsHandler(otelgrpc.NewServerHandler()),
		grpc.ChainUnaryInterceptor(grpcexec.UnaryServerInterceptor(calls)),
		grpc.ChainStreamInterceptor(grpcexec.StreamServerInterceptor(streams)),
	)

	defer server.Stop()
	conn := must(grpc.NewClient(start(server, responding), plaintext))
	defer conn.Close()
	show(conn)
	calls.Close()
	show(conn)
	// Output:
	// OK
	// Unavailable
}

func ExampleWithTenant() {
	calls := must(executor.New())
	defer calls.Close()

	byTenant := grpcexec.WithTenant(func(ctx context.Context, _ string) string {
		return strings.Join(metadata.ValueFromIncomingContext(ctx, "tenant"), ",")
	})

	server := grpc.NewServer(grpc.ChainUnaryInterceptor(grpcexec.UnaryServerInterceptor(calls, byTenant)))
	defer server.Stop()
	conn := must(grpc.NewClient(start(server, func(context.Context, func()) error {
		job := calls.RunningJobs()[0]
		fmt.Println(job.Name, "for", job.Tenant)
		return nil
	}), plaintext))
	defer conn.Close()
	show(conn)
	// Output:
	// /grpc.testing.TestService/UnaryCall for acme
	// OK
}

func ExampleUnaryClientInterceptor() {
	server := grpc.NewServer()
	var attempts atomic.Int32
	address := start(server, func(context.Context, func()) error {
		if attempts.Add(1) == 1 {
			return status.Error(codes.Unavailable, "restarting")
		}
		return nil
	})

	outbound, err := executor.New(executor.Fixed(32), executor.WithMiddleware(
		policies.Retry(3),
		policies.CircuitBreaker(gobreaker.Settings{}),
		policies.Timeout(5*time.Second),
	))
	if err != nil {
		log.Fatal(err)
	}
	defer outbound.Close()
	throughPool := grpc.WithChainUnaryInterceptor(grpcexec.UnaryClientInterceptor(outbound,
		grpcexec.WithIdempotent(pb.TestService_UnaryCall_FullMethodName),
	))

	defer server.Stop()
	conn := must(grpc.NewClient(address, plaintext, throughPool))
	defer conn.Close()
	show(conn)
	fmt.Println(attempts.Load(), "attempts")
	// Output:
	// OK
	// 2 attempts
}
