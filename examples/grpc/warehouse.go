package main

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
)

// serveWarehouse starts the gRPC back end.
func serveWarehouse(s *service) error {
	background, err := s.newExecutor("background", executor.Single())
	if err != nil {
		return err
	}
	calls, err := s.newExecutor("calls")
	if err != nil {
		return err
	}
	server := grpc.NewServer(
		grpc.StatsHandler(otelgrpc.NewServerHandler(
			otelgrpc.WithTracerProvider(s.TracerProvider), otelgrpc.WithMeterProvider(s.MeterProvider))),
		grpc.UnaryInterceptor(grpcexec.UnaryServerInterceptor(calls, grpcexec.WithPropagation())))
	registerWarehouse(server, &warehouse{background})
	s.serve(server.Serve, func() error {
		server.GracefulStop()
		return nil
	})
	return nil
}

type warehouse struct{ background *executor.Executor }

// Reserve answers before its two jobs have run. They outlive the call and stay in its trace, and
// the second waits for the one Worker.
func (w *warehouse) Reserve(ctx context.Context, item *wrapperspb.StringValue) (*wrapperspb.StringValue, error) {
	if err := work(20 * time.Millisecond)(ctx); err != nil {
		return nil, err
	}
	err := errors.Join(
		w.background.Execute(ctx, work(25*time.Millisecond), executor.Named("print label")),
		w.background.Execute(ctx, work(15*time.Millisecond), executor.Named("book courier")),
	)
	if err != nil {
		return nil, err
	}
	return wrapperspb.String("reserved one " + item.GetValue()), nil
}

// work stands in for something that takes d.
func work(d time.Duration) executor.Task {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
