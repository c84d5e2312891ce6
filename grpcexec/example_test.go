package grpcexec_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
)

func ExampleUnaryServerInterceptor() {
	pool, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(grpcexec.UnaryServerInterceptor(pool)),
		grpc.ChainStreamInterceptor(grpcexec.StreamServerInterceptor(pool)),
	)
	checks := health.NewServer()
	grpc_health_v1.RegisterHealthServer(server, checks)

	listener, err := net.Listen("tcp", "localhost:9090")
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills the process
	graceful := grpcexec.Graceful{Health: checks}
	if err := graceful.Serve(ctx, server, listener, pool); err != nil {
		log.Fatal(err)
	}
}

func ExampleWithTenant() {
	pool, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	intercept := grpcexec.UnaryServerInterceptor(pool, grpcexec.WithTenant(func(ctx context.Context, _ string) string {
		return strings.Join(metadata.ValueFromIncomingContext(ctx, "tenant"), ",")
	}))

	// A server would make this call.
	ctx := metadata.NewIncomingContext(context.Background(), metadata.Pairs("tenant", "acme"))
	fmt.Println(intercept(ctx, nil, &grpc.UnaryServerInfo{FullMethod: "/shop.Orders/Get"}, func(ctx context.Context, _ any) (any, error) {
		job, _ := executor.JobOf(ctx)
		return job.Name + " for " + job.Tenant, nil
	}))
	// Output: /shop.Orders/Get for acme <nil>
}
