package main

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// This file stands in for what protoc would generate, so that the example needs no other tool:
//
//	service Warehouse { rpc Reserve(google.protobuf.StringValue) returns (google.protobuf.StringValue); }

const reserveMethod = "/shop.Warehouse/Reserve"

func reserve(ctx context.Context, conn *grpc.ClientConn, item string) (string, error) {
	var reply wrapperspb.StringValue
	err := conn.Invoke(ctx, reserveMethod, wrapperspb.String(item), &reply)
	return reply.GetValue(), err
}

// registerWarehouse needs a server with an interceptor.
func registerWarehouse(server *grpc.Server, w *warehouse) {
	handle := func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		var item wrapperspb.StringValue
		if err := decode(&item); err != nil {
			return nil, err
		}
		return intercept(ctx, &item, &grpc.UnaryServerInfo{Server: w, FullMethod: reserveMethod},
			func(ctx context.Context, item any) (any, error) {
				return w.Reserve(ctx, item.(*wrapperspb.StringValue))
			})
	}
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "shop.Warehouse",
		Methods:     []grpc.MethodDesc{{MethodName: "Reserve", Handler: handle}},
	}, nil)
}
