package grpcexec_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
	"github.com/penstock-go/penstock/policies"
)

func ExampleUnaryClientInterceptor() {
	outbound, err := executor.New(executor.WithMiddleware(policies.Retry(3)))
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	address := listener.Addr().String()

	conn, err := grpc.NewClient(address,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(grpcexec.UnaryClientInterceptor(outbound,
			grpcexec.WithIdempotent("/shop.Orders/Get"))),
		grpc.WithChainStreamInterceptor(grpcexec.StreamClientInterceptor(outbound)),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer outbound.Close()
	defer conn.Close()

	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		fmt.Println("received", method)
		return status.Error(codes.Unavailable, "restarting")
	}))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	for _, method := range []string{"/shop.Orders/Get", "/shop.Orders/Pay"} {
		fmt.Println(status.Code(conn.Invoke(context.Background(), method, &emptypb.Empty{}, &emptypb.Empty{})))
	}
	// Output:
	// received /shop.Orders/Get
	// received /shop.Orders/Get
	// received /shop.Orders/Get
	// Unavailable
	// received /shop.Orders/Pay
	// Unavailable
}
